// DLPack arrays as hone's matrices. Errors call an array by `name`.
#pragma once

#include <nanobind/ndarray.h>

#include <span>

#include "absl/status/statusor.h"
#include "client/python/errors.h"
#include "kernels/problem/problem.h"

namespace hone::python {

using Array = nanobind::ndarray<nanobind::ro>;

// As Framework.export describes.
struct Imported {
  Array array;
  bool is_unordered = false;
};

Imported Import(nb::handle framework, nb::handle object, absl::string_view name, bool is_output);

// The type of an array of unsigned bytes or of pairs of e2m1, until a call says what they hold.
inline constexpr DType kBytePairs = DType::kS4;

// Whether an array whose own type is `held` can be an A or B of `type`.
bool CanHold(DType held, DType type);
absl::string_view HeldName(DType held);

struct View {
  Matrix matrix;
  int64_t batch = 1;
};

// As client::Problem's `device`.
absl::StatusOr<int> DeviceOf(const Array& array, absl::string_view name);

// The dimensions before the last two are batches if `batched`, else more rows. A single row or
// column lies in both orders, and then takes `usually_column_major`.
absl::StatusOr<View> ViewOf(const Array& array, absl::string_view name, bool batched,
                            bool usually_column_major);

// An epilogue's tensor has the shape of its indices, so `t[n,m]` is N by M.
absl::Status CheckOperand(const Array& array, const OperandSpec& spec);

// Scales and zero points have the shape of the blocks of their operand, and the strides of `spec`.
absl::Status CheckScales(const Array& array, const OperandSpec& spec);

// A vector of several dimensions must lie on the axis that it would broadcast along: (1, N) for
// columns, and (M, 1) or one of `row_shapes` for rows. It has passed one of the checks above.
absl::Status CheckAxis(const Array& array, const OperandSpec& spec,
                       std::span<const std::span<const int64_t>> row_shapes);

// Such as "(2, 3)".
std::string ShapeText(const Array& array);

}  // namespace hone::python
