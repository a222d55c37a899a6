// The part of a T1 file that says what a kernel is called with, and what it must give.
#pragma once

#include "client/user/json_field.h"
#include "client/user/t1.h"
#include "kernels/user/expression.h"
#include "kernels/user/scope.h"

namespace hone::user {

absl::StatusOr<Value> ValueOf(const JsonField& field, const Scope& scope);

// Adds Arguments and ReferenceArguments to a kernel that has its reference config, if any.
absl::Status ReadArguments(const JsonField& specification, const Scope& scope,
                           const std::filesystem::path& folder, const T1Options& options,
                           Kernel& kernel);

}  // namespace hone::user
