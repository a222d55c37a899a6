// The search of a user's kernel.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hone/user/kernel.pb.h"
#include "server/search/subject.h"

namespace hone {

// What a ConfigSpace reads of the kernel, with only the values that the options' space allows.
absl::StatusOr<user::Kernel> Narrowed(const user::Kernel& kernel, const v1::SearchOptions& options);

// It begins with the first few `hints` that are its configs, and gives up if all fail for long.
absl::StatusOr<std::unique_ptr<Strategy>> SearchKernel(const user::Kernel& kernel,
                                                       const v1::Job& job,
                                                       const std::vector<std::string>& hints);

}  // namespace hone
