// A place in a JSON file, which its errors name.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone::user {

// The document must outlive it. Null counts as missing.
class JsonField {
 public:
  explicit JsonField(const nlohmann::json& document) : value_(&document) {}

  JsonField operator[](const char* key) const;
  bool exists() const;
  bool is_list() const;

  // None if it is missing.
  absl::StatusOr<std::vector<JsonField>> Items() const;

  // A string, or a number or truth value as an expression would have it.
  absl::StatusOr<std::string> Text() const;
  absl::StatusOr<std::string> TextOr(absl::string_view fallback) const;

  // As "KernelSpecification.Arguments[2].Size: message".
  absl::Status Error(absl::string_view message) const;

  template <typename T>
  absl::StatusOr<T> Blame(absl::StatusOr<T> result) const {
    if (!result.ok()) return Error(result.status().message());
    return result;
  }

 private:
  JsonField(const nlohmann::json* value, std::string place)
      : value_(value), place_(std::move(place)) {}

  const nlohmann::json* value_;
  std::string place_;
};

}  // namespace hone::user
