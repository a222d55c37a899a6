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

// A column's title or a JSON key as a name: "out_dtype" for "Out-DType".
std::string FieldName(absl::string_view title);

std::string ValueOr(const FieldValues& values, const std::string& name,
                    absl::string_view usual = "");

// Takes m, which may be a range, n, k and the optional fields. It checks only the numbers' form.
absl::Status SetFields(const FieldValues& values, v1::Problem& message);

// Takes the same fields, and checks the problem.
absl::StatusOr<Problem> ProblemFromFields(const FieldValues& values);

// The same, with m, n and k written as MxNxK.
absl::StatusOr<Problem> ProblemFromShape(absl::string_view shape, const FieldValues& values);

}  // namespace hone
