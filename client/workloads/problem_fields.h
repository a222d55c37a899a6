// A problem's fields by name: the flags of the command line, and the columns of a workload.
#pragma once

#include <map>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/problem/problem.h"

namespace hone {

struct ProblemField {
  const char* name;  // As a column. Its flag has '-' for '_'.
  const char* value_name;
  const char* help;
  bool is_size = false;
};

// Every field but m, n and k.
std::span<const ProblemField> OptionalProblemFields();

// Texts by field name. A field that is absent takes its default.
using FieldValues = std::map<std::string, std::string>;

// Takes m, n, k and the optional fields.
absl::StatusOr<Problem> ProblemFromFields(const FieldValues& values);

// The same, with m, n and k written as MxNxK.
absl::StatusOr<Problem> ProblemFromShape(absl::string_view shape, const FieldValues& values);

}  // namespace hone
