// The arithmetic of the matrix instructions.
#pragma once

#include <array>

#include "kernels/problem/dtype_enum.cuh"

namespace hone::gpu_model {

inline constexpr int kWarpRows = 16;

// One instruction's part of a row of the left operand, or of a column of the right one.
using Line = std::array<double, 32>;

// The values in a line.
constexpr int DepthOf(DType type) { return type == DType::kF64 ? 8 : 32 / SizeBytes(type); }

// Decodes `bytes` into `values`.
void ReadValues(DType type, const void* from, int bytes, double* values);

// Decodes a lane's registers of a left operand, or of a right one, which has half as many lines.
void ReadFragment(DType type, const void* registers, int lane, int line_count, Line* lines);

// Adds a lane's part of the product of 16 rows and `columns` columns to its registers `sums`, or
// replaces them.
void AddProducts(DType type, const Line* left, const Line* right, int columns, int lane,
                 bool accumulate, void* sums);

}  // namespace hone::gpu_model
