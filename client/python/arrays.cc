#include "client/python/arrays.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_join.h"
#include "hone/client.h"
#include "support/status.h"

namespace hone::python {
namespace {

struct Axis {
  int64_t extent = 1;
  int64_t stride = 0;  // In elements.

  bool operator==(const Axis&) const = default;
};

// The fewest axes that visit the same addresses in the same order.
class Walk {
 public:
  Walk(std::initializer_list<Axis> axes) {
    for (const Axis& axis : axes) Add(axis);
  }
  Walk(const Array& array, size_t end) {
    for (size_t i = 0; i < end; ++i) Add(AxisOf(array, i));
  }

  static Axis AxisOf(const Array& array, size_t i) {
    return {array.shape_ptr()[i], array.stride(i)};
  }

  bool is_even() const { return axes_.size() <= 1; }
  Axis whole() const { return axes_.empty() ? Axis() : Axis{count_, axes_.back().stride}; }
  bool operator==(const Walk&) const = default;

 private:
  void Add(Axis axis) {
    count_ *= axis.extent;
    if (axis.extent == 1) return;
    if (!axes_.empty() && axes_.back().stride == axis.extent * axis.stride) {
      axes_.back() = {axes_.back().extent * axis.extent, axis.stride};
    } else {
      axes_.push_back(axis);
    }
  }

  absl::InlinedVector<Axis, 4> axes_;
  int64_t count_ = 1;
};

absl::StatusOr<DType> TypeOf(const Array& array, absl::string_view name) {
  struct Known {
    uint8_t code;  // A DLDataTypeCode.
    uint8_t bits;
    DType type;
  };
  static constexpr std::array<Known, 10> kTypes = {{{4, 16, DType::kBF16},
                                                    {2, 16, DType::kF16},
                                                    {2, 32, DType::kF32},
                                                    {2, 64, DType::kF64},
                                                    {10, 8, DType::kE4M3},
                                                    {12, 8, DType::kE5M2},
                                                    {0, 8, DType::kS8},
                                                    {1, 8, kBytePairs},
                                                    {14, 8, DType::kE8M0},
                                                    {0, 32, DType::kS32}}};
  const auto [code, bits, lanes] = array.dtype();
  if (code == 17 && bits == 4 && lanes == 2) return kBytePairs;  // Of e2m1.
  for (const Known& known : kTypes) {
    if (known.code == code && known.bits == bits && lanes == 1) return known.type;
  }
  return InvalidArgument(name, " has a type that hone lacks; convert it to ",
                         code <= 1 ? "int32 or int8" : "bf16, f16, f32 or f64");
}

// Zero unless `inner` is contiguous, and `outer` and `batches` step evenly past it.
int64_t LeadingOf(Axis batches, Axis outer, Axis inner) {
  const Axis step = outer.extent > 1 ? outer : batches;
  const int64_t leading = step.extent > 1 ? step.stride : inner.extent;
  const bool fits = (inner.extent == 1 || inner.stride == 1) && leading >= inner.extent &&
                    (batches.extent == 1 || batches.stride == leading * outer.extent);
  return fits ? leading : 0;
}

// Few libraries have a type for 4-bit pairs or for e8m0, so bytes stand for those.
bool Holds(DType held, const OperandSpec& spec) {
  const DType type = spec.matrix.type;
  return held == type || (held == kBytePairs && (type == DType::kU4 || type == DType::kE8M0));
}

// A matrix is refused even where it has the size, since it has most likely not been tiled.
absl::Status CheckTiledScales(const Array& array, const OperandSpec& spec) {
  HONE_ASSIGN_OR_RETURN(const DType type, TypeOf(array, spec.name));
  const int64_t bytes =
      spec.batch * spec.matrix.batch_stride() * std::min<int64_t>(spec.matrix.columns, 1);
  if ((type == spec.matrix.type || type == kBytePairs) && array.ndim() == 1 &&
      static_cast<int64_t>(array.size()) == bytes && (bytes == 0 || array.stride(0) == 1)) {
    return absl::OkStatus();
  }
  return InvalidArgument(spec.name, " must be ", bytes, " contiguous ", Name(spec.matrix.type),
                         " or uint8 in one dimension, as hone.tile_scales gives them");
}

// With the right number of elements, whether its last axes make up one vector. Those of A's rows
// may be several, as its own are.
bool HasVectorsOf(const Array& array, const OperandSpec& spec) {
  const Matrix& matrix = spec.matrix;
  int64_t length = 1;
  for (size_t axis = array.ndim(); axis > 0 && length < matrix.rows * matrix.columns; --axis) {
    if (matrix.columns > 1 && length > 1) return false;
    length *= array.shape_ptr()[axis - 1];
  }
  return array.size() == 0 || length == matrix.rows * matrix.columns;
}

Array Cast(nb::handle exported, absl::string_view name, bool is_output) {
  if (nb::ndarray<> writable; is_output && nb::try_cast(exported, writable, false)) {
    return Array(writable);
  }
  if (Array array; !is_output && nb::try_cast(exported, array, false)) return array;
  throw nb::type_error(
      absl::StrCat(name, " is not a ", is_output ? "writable " : "", "DLPack array").c_str());
}

}  // namespace

Imported Import(nb::handle framework, nb::handle object, absl::string_view name, bool is_output) {
  static const nb::handle kExport = nb::str("export").release();
  const nb::object exported = framework.attr(kExport)(object);
  if (exported.is(object) || !nb::isinstance<nb::tuple>(exported))
    return {Cast(exported, name, is_output)};
  const Array array = Cast(exported[0], name, is_output);
  const bool is_unordered = nb::cast<bool>(exported[2]);
  if (exported[1].is_none()) return {array, is_unordered};
  const nb::dlpack::dtype type = {nb::cast<uint8_t>(exported[1]), 8, 1};
  const absl::InlinedVector<size_t, 4> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  return {Array(array.data(), shape.size(), shape.data(), object, array.stride_ptr(), type,
                array.device_type(), array.device_id()),
          is_unordered};
}

bool CanHold(DType held, DType type) {
  if (type == DType::kTF32) return held == DType::kF32;
  if (type == DType::kMXFP8) return held == DType::kE4M3;
  if (ValuesInElement(type) == 2) return held == kBytePairs || held == DType::kS8;
  return held == type;
}

absl::string_view HeldName(DType held) {
  return held == kBytePairs ? "unsigned bytes" : Name(held);
}

absl::StatusOr<int> DeviceOf(const Array& array, absl::string_view name) {
  namespace device = nanobind::device;
  const int type = array.device_type();
  if (type == device::cpu::value || type == device::cuda_host::value) return client::kCpu;
  if (type == device::cuda::value || type == device::cuda_managed::value) return array.device_id();
  return InvalidArgument(name, " is on neither the CPU nor a CUDA device");
}

absl::StatusOr<View> ViewOf(const Array& array, absl::string_view name, bool batched,
                            bool usually_column_major) {
  const size_t rank = array.ndim();
  if (rank < (batched ? 2 : 1)) {
    return InvalidArgument(name, " has the shape ", ShapeText(array), ", and is no matrix");
  }
  HONE_ASSIGN_OR_RETURN(const DType type, TypeOf(array, name));
  const Walk front(array, rank - (batched ? 2 : 1));
  const Axis batches = batched ? front.whole() : Axis();
  const Axis rows = batched ? Walk::AxisOf(array, rank - 2) : front.whole();
  const Axis columns = Walk::AxisOf(array, rank - 1);

  View view = {{type, rows.extent, columns.extent, usually_column_major, 0}, batches.extent};
  Matrix& matrix = view.matrix;
  if (array.size() == 0) {
    matrix.leading = std::max<int64_t>(matrix.inner(), 1);
  } else if (front.is_even()) {
    const int64_t by_rows = LeadingOf(batches, rows, columns);
    const int64_t by_columns = LeadingOf(batches, columns, rows);
    matrix.column_major = usually_column_major ? by_columns != 0 : by_rows == 0;
    matrix.leading = matrix.column_major ? by_columns : by_rows;
  }
  if (matrix.leading == 0) {
    return InvalidArgument(name, " has the strides (",
                           absl::StrJoin(std::span(array.stride_ptr(), rank), ", "),
                           "), so it lies neither by rows nor by columns; make it contiguous");
  }
  if (std::max({rows.extent, columns.extent, matrix.leading, view.batch}) >
      std::numeric_limits<int32_t>::max()) {
    return InvalidArgument(name, " has a size or a stride above 2,147,483,647");
  }
  return view;
}

absl::Status CheckOperand(const Array& array, const OperandSpec& spec) {
  const Matrix& matrix = spec.matrix;
  HONE_ASSIGN_OR_RETURN(const DType type, TypeOf(array, spec.name));
  if (!Holds(type, spec)) {
    return InvalidArgument(spec.name, " is ", HeldName(type), ", and the problem takes ",
                           Name(matrix.type), "; convert it, or declare an epilogue's type there");
  }
  const bool is_matrix = matrix.rows > 1 && matrix.columns > 1;
  if (static_cast<int64_t>(array.size()) != spec.batch * matrix.rows * matrix.columns ||
      (is_matrix ? array.shape_ptr()[array.ndim() - 1] != matrix.inner()
                 : !HasVectorsOf(array, spec))) {
    return InvalidArgument(spec.name, " has the shape ", ShapeText(array), ", and must hold ",
                           spec.batch > 1 ? absl::StrCat(spec.batch, " x ") : "", matrix.outer(),
                           " x ", matrix.inner(), " elements");
  }
  const Walk wanted = {
      {spec.batch, matrix.batch_stride()}, {matrix.outer(), matrix.leading}, {matrix.inner(), 1}};
  if (array.size() == 0 || Walk(array, array.ndim()) == wanted) return absl::OkStatus();
  return InvalidArgument(spec.name, " must ",
                         matrix.leading == matrix.inner() ? "be contiguous" : "have out's strides");
}

absl::Status CheckScales(const Array& array, const OperandSpec& spec) {
  if (spec.is_tiled) return CheckTiledScales(array, spec);
  const Matrix& matrix = spec.matrix;
  if (matrix.rows <= 1 || matrix.columns <= 1) return CheckOperand(array, spec);
  absl::StatusOr<View> view = ViewOf(array, spec.name, true, matrix.column_major);
  if (view.ok() && Holds(view->matrix.type, spec)) view->matrix.type = matrix.type;
  if (view.ok() && view->matrix == matrix && view->batch == spec.batch) return absl::OkStatus();
  return InvalidArgument(
      spec.name, " must be ", Name(matrix.type), " of the shape (",
      spec.batch > 1 ? absl::StrCat(spec.batch, ", ") : "", matrix.rows, ", ", matrix.columns,
      "), and ", matrix.column_major ? "the transpose of a contiguous array" : "contiguous");
}

absl::Status CheckAxis(const Array& array, const OperandSpec& spec,
                       std::span<const std::span<const int64_t>> row_shapes) {
  const Matrix& matrix = spec.matrix;
  const std::span shape(array.shape_ptr(), array.ndim());
  if (shape.size() < 2 || spec.is_tiled) return absl::OkStatus();
  const auto is_of_rows = [row_shapes](std::span<const int64_t> given) {
    return std::ranges::any_of(row_shapes,
                               [&](auto each) { return std::ranges::equal(given, each); });
  };
  if (matrix.rows == 1 && matrix.columns > 1 && shape.back() != matrix.columns) {
    return InvalidArgument(spec.name, " has the shape ", ShapeText(array),
                           ", but goes along the columns; give it as (", matrix.columns,
                           ") or (1, ", matrix.columns, ")");
  }
  const bool is_column = shape.back() == 1;
  const std::span rows = shape.first(shape.size() - (is_column ? 1 : 0));
  if (matrix.columns == 1 && matrix.rows > 1 && !is_of_rows(shape) && !is_of_rows(rows) &&
      !(rows.back() == matrix.rows && (is_column || spec.batch > 1))) {
    return InvalidArgument(spec.name, " has the shape ", ShapeText(array),
                           ", but goes along the rows; give it as (", matrix.rows, ") or (",
                           matrix.rows, ", 1)");
  }
  return absl::OkStatus();
}

std::string ShapeText(const Array& array) {
  return absl::StrCat("(", absl::StrJoin(std::span(array.shape_ptr(), array.ndim()), ", "), ")");
}

}  // namespace hone::python
