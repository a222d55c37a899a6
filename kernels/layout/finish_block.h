// A block of the step that finishes a reduction.
#pragma once

namespace hone::layout {

inline constexpr int kFinishThreads = 512;
inline constexpr int kFinishSharedBytes = kFinishThreads * sizeof(double);

// The elements of the output that it takes.
constexpr int FinishWidth(bool is_scalar) { return is_scalar ? 1 : 32; }

}  // namespace hone::layout
