// The search of a user's kernel.
#pragma once

#include <memory>
#include <vector>

#include "hone/user/kernel.pb.h"
#include "server/search/subject.h"

namespace hone {

// What a ConfigSpace reads of the kernel, with only the values that the options' space allows.
absl::StatusOr<user::Kernel> Narrowed(const user::Kernel& kernel, const v1::SearchOptions& options);

// It begins with the best of the `outdated` trials, and gives up if its first few dozen all fail.
absl::StatusOr<std::unique_ptr<Strategy>> SearchKernel(const user::Kernel& kernel,
                                                       const v1::SearchOptions& options,
                                                       const std::vector<v1::Trial>& outdated);

}  // namespace hone
