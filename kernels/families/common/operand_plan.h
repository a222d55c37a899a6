// What every family does alike for A and B: their scales, and their aligned copies.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "kernels/families/common/plan_draft.h"
#include "kernels/families/target.h"
#include "kernels/layout/scales.h"
#include "kernels/problem/problem.h"

namespace hone {

// What TMA and cp.async ask of addresses and strides.
inline constexpr int kCopyAlignmentBytes = 16;

// Coordinates are 32-bit, and a cluster's tile or split reaches past the end.
inline constexpr int64_t kMaxExtent = (int64_t{1} << 31) - 65536;

// For cp.async, so that the address of a row is one multiply-add.
inline constexpr int64_t kMaxLeadingBytes = UINT32_MAX;

// A tensor as a copy sees it. `inner` is its contiguous extent, and all is in elements.
struct View {
  plan::Value address;
  plan::Value inner;
  plan::Value outer;
  plan::Value batches;
  plan::Value leading;
  plan::Value batch_stride;
  int element_bytes;
};

// Of A, B, a part of B, or a matrix of the epilogue that is not read in parts.
View ViewOf(const Problem& problem, int operand);

// Whether its rows lack that alignment, so that a plan first copies A or B into scratch.
bool NeedsRepacking(const Problem& problem, const Matrix& operand);

// A or B with aligned rows. It adds the condition, or the step that makes the copy, whose kernel is
// in kernels/device/repack.cuh. A B in parts is always copied, into one matrix.
View AlignedView(PlanDraft& draft, const Problem& problem, const Target& target, int operand);

// The bytes that joining the parts of B so reads and writes. Zero if B is one matrix.
double JoiningBytes(const Problem& problem);

// Adds a device::ScaleTensors.
void AddScales(const Arguments& scales, const Problem& problem);

// Members of a Spec: the types A, B and Sum, and the constants kGrids, kGathers
// and kInterleaved.
std::string OperandsSource(const Problem& problem, DType sum_type);

std::string SourceOf(const layout::ScaleGrids& grids);
std::string SourceOf(const layout::ScaleStage& stage);

// Why a tensor-core kernel that stages its operands cannot take the problem, if it cannot.
absl::Status CheckStagedOperands(const Problem& problem);

// The conditions under which such a kernel serves a call.
void RequireStagedOperands(v1::Plan& plan, const Problem& problem);

// Why one whose stages hold scales and zero points cannot take the problem, if it cannot.
absl::Status CheckScaleStage(const Problem& problem);

// For a tile of the product. `swapped` puts B on the left.
layout::ScaleStage ScaleStageOf(const Problem& problem, bool swapped, int rows, int columns,
                                int depth);

// The conditions under which that stage serves a call.
void RequireScaleStage(v1::Plan& plan, const Problem& problem, const layout::ScaleStage& stage);

// The most of K that tensor cores may sum before the sums are scaled, or added to f32 ones that
// keep all their bits. Zero for no limit.
int MaxUnpromotedDepth(const Problem& problem);

// Whether a kernel may instead scale the weights as it widens them, and so round them to A's type.
bool MayScaleWeights(const Problem& problem);

// Whether it must, or usually does best to, where a tile has so many rows of A.
bool ShouldScaleWeights(const Problem& problem, int rows_of_a);

}  // namespace hone
