#pragma once

#include <string>

#include "kernels/families/sm90/settings.h"

namespace hone::sm90 {

inline constexpr const char* kKernelHeader = "kernels/families/sm90/kernel.cuh";
inline constexpr const char* kKernelName = "hone_sm90";

inline constexpr const char* kFoldTailKernelName = "hone_fold_tail";
inline constexpr const char* kFinishTailKernelName = "hone_finish_tail";
inline constexpr int kFoldTailThreads = 128;

// An instantiation of the kernel's template.
std::string Source(const Problem& problem, const Target& target, const layout::Sm90Block& block);

}  // namespace hone::sm90
