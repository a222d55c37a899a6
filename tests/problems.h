// Problems and errors in a line, for tests.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "google/protobuf/text_format.h"
#include "hone/v1/problem.pb.h"
#include "kernels/problem/problem.h"

namespace hone {

// `fields` is Protobuf's text format, such as "a_dtype: 'f16' lda: 72".
inline absl::StatusOr<Problem> TryProblem(absl::string_view shape, const std::string& fields = "") {
  v1::Problem message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(fields, &message)) << fields;
  if (const absl::Status status = ParseShape(shape, message); !status.ok()) return status;
  return ProblemFromProto(message);
}

inline Problem TestProblem(absl::string_view shape, const std::string& fields = "") {
  return TryProblem(shape, fields).value();
}

// The message of a failed result, or "OK".
inline std::string ErrorOf(const absl::Status& status) {
  return status.ok() ? "OK" : std::string(status.message());
}

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return ErrorOf(result.status());
}

}  // namespace hone
