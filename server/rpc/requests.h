// Checks that several RPCs share. Every error names its field.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/v1/device.pb.h"
#include "hone/v1/problem.pb.h"
#include "server/jobs/limits.h"
#include "support/status.h"

namespace hone {

absl::Status CheckProblemCount(int count, int most);

// Where there are several problems, says which one the error is of.
absl::Status AtProblem(const absl::Status& error,
                       const google::protobuf::RepeatedPtrField<v1::Problem>& messages, int index);

// What `read` makes of each.
template <typename Value, typename Read>
absl::StatusOr<std::vector<Value>> ReadEach(
    const google::protobuf::RepeatedPtrField<v1::Problem>& messages, int most, Read read) {
  HONE_RETURN_IF_ERROR(CheckProblemCount(messages.size(), most));
  std::vector<Value> values;
  for (const v1::Problem& message : messages) {
    absl::StatusOr<Value> value = read(message);
    if (!value.ok()) return AtProblem(value.status(), messages, static_cast<int>(values.size()));
    values.push_back(*std::move(value));
  }
  return values;
}

// Each problem's job has its own copy of the options.
absl::Status CheckOptionsSize(size_t bytes, int problems, const Limits& limits);

// A page of a list whose items have rising ids. Its token is the last id of the page before.
struct Page {
  int64_t after_id = 0;
  size_t size = 0;

  static absl::StatusOr<Page> Of(int32_t page_size, const std::string& page_token);

  // `items` are the first `size` + 1 after `after_id`. Drops the last of those, and returns the
  // token that leads to it.
  template <typename Item, typename IdOf>
  std::string Trim(std::vector<Item>& items, IdOf id_of) const {
    if (items.size() <= size) return "";
    items.resize(size);
    return std::to_string(std::invoke(id_of, items.back()));
  }
};

}  // namespace hone
