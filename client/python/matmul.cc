#include "client/python/matmul.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/python/arrays.h"
#include "client/python/scratch.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::python {
namespace {

using Shape = absl::InlinedVector<int64_t, 4>;

std::string_view TypeName(DType type) { return {Name(type).data(), Name(type).size()}; }

std::string_view LayoutOf(bool a_by_columns, bool b_by_columns, bool d_by_columns) {
  static constexpr std::array kLayouts = {"rrr", "rrc", "rcr", "rcc", "crr", "crc", "ccr", "ccc"};
  return kLayouts[(a_by_columns ? 4 : 0) + (b_by_columns ? 2 : 0) + (d_by_columns ? 1 : 0)];
}

// A product's arrays, which stay alive as long as it does.
class Binding {
 public:
  explicit Binding(const Product& product) : product_(product) {
    Keep(kOperandA, product.a, "a", false);
    problem_.device = Checked(DeviceOf(a(), "a"));
    Hold(kOperandB, product.b, "b", false);
    if (!product.out.is_none()) Hold(kOperandD, product.out, "out", true);
    Check(SetProblem());
  }

  const client::Problem& problem() const { return problem_; }
  bool has_no_batches() const { return problem_.batch == 0; }

  nb::object BindOutput(const client::Entry& entry, client::Call& call) {
    Shape shape(a().shape_ptr(), a().shape_ptr() + a().ndim());
    if (entry.problem.gathers) shape = {entry.problem.m(), 0};
    shape.back() = entry.problem.d.columns;
    nb::object out = nb::borrow(product_.out);
    if (out.is_none()) {
      static const nb::handle kEmpty = nb::str("empty").release();
      static const nb::handle kZeros = nb::str("zeros").release();
      nb::list sizes;
      for (const int64_t size : shape) sizes.append(size);
      // The groups may end before M, and the rows' indices may leave rows out.
      const nb::handle make = entry.problem.is_grouped() ? kZeros : kEmpty;
      out = product_.framework.attr(make)(product_.a, sizes, TypeName(entry.problem.d.type));
      Hold(kOperandD, out, "out", true);
    } else if (!std::ranges::equal(shape, std::span(d().shape_ptr(), d().ndim()))) {
      Check(InvalidArgument("out has the shape ", ShapeText(d()), ", and the result (",
                            absl::StrJoin(shape, ", "), ")"));
    }
    call.a = a().data();
    call.b = b().data();
    call.d = const_cast<void*>(d().data());
    return out;
  }

  void BindOperands(const client::Entry& entry, client::Call& call) {
    const std::span named = std::span(entry.operands).subspan(kOperandD + 1);
    for (const auto [key, value] : nb::borrow<nb::dict>(product_.named)) {
      const auto name = nb::cast<std::string_view>(key);
      if (name == "alpha" || name == "beta") {
        (name == "alpha" ? call.alpha : call.beta) = nb::cast<double>(nb::float_(value));
        continue;
      }
      const auto spec = std::ranges::find(named, name, &OperandSpec::name);
      if (spec == named.end()) {
        Check(InvalidArgument("the problem has no operand ", Quoted(std::string(name))));
      }
      const size_t place = spec - named.begin();
      const Array& array = Hold(kOperandD + 1 + place, value, spec->name, spec->is_output);
      const bool of_epilogue = place + 1 < entry.problem.epilogue->tensors.size();
      Check(of_epilogue ? CheckOperand(array, *spec) : CheckScales(array, *spec));
      // Indices have no axis, and `t[n,m]` has the other one by design.
      const bool has_axis = of_epilogue
                                ? !entry.problem.epilogue->tensors[place + 1].port.column_major
                                : spec->matrix.type != DType::kS32;
      if (has_axis) Check(CheckAxis(array, *spec, RowShapes()));
      if (spec->is_output) written_.push_back(value);
      call.operands[place] = {spec->name, array.data()};
    }
  }

  // Tells their libraries of the caller's arrays that the product writes.
  void NoteWrites() const {
    static const nb::handle kWrote = nb::str("wrote").release();
    if (!product_.out.is_none()) product_.framework.attr(kWrote)(product_.out);
    for (const nb::handle array : written_) product_.framework.attr(kWrote)(array);
  }

  bool has_unordered_array() const { return has_unordered_array_; }

 private:
  const Array& a() const { return arrays_[kOperandA]; }
  const Array& b() const { return arrays_[kOperandB]; }
  const Array& d() const { return arrays_[kOperandD]; }

  const Array& Keep(size_t index, nb::handle object, absl::string_view name, bool is_output) {
    Imported imported = Import(product_.framework, object, name, is_output);
    has_unordered_array_ |= imported.is_unordered;
    return arrays_[index] = std::move(imported.array);
  }

  // The shapes in which the call itself has the product's rows.
  std::array<std::span<const int64_t>, 2> RowShapes() const {
    return {std::span(a().shape_ptr(), a().ndim() - 1), gathered_shape_};
  }

  const Array& Hold(size_t index, nb::handle object, absl::string_view name, bool is_output) {
    const Array& array = Keep(index, object, name, is_output);
    if (Checked(DeviceOf(array, name)) != problem_.device) {
      Check(InvalidArgument(name, " and a are on different devices"));
    }
    return array;
  }

  // Null if the call has no such argument.
  nb::handle Named(const char* name) const {
    return nb::len(product_.named) == 0 ? nullptr
                                        : PyDict_GetItemString(product_.named.ptr(), name);
  }

  // No array's type says tf32, s4 or a block-scaled type.
  absl::Status SetTypes(Matrix& left, Matrix& right) const {
    const absl::string_view given(product_.dtype.data(), product_.dtype.size());
    if (given.empty()) {
      if (left.type == kBytePairs)
        return InvalidArgument(
            "a holds unsigned or packed bytes; convert it to int8, or give dtype=\"mxfp4\" or "
            "\"nvfp4\"");
      if (right.type != kBytePairs) return absl::OkStatus();
      if (!IsWeightOf(left.type, DType::kS4))
        return InvalidArgument("b is unsigned; convert it to a's type");
      return InvalidArgument("b is unsigned; for packed 4-bit weights give dtype=\"",
                             Name(left.type), ",s4\"");
    }
    const std::vector<absl::string_view> names = absl::StrSplit(given, absl::MaxSplits(',', 1));
    for (Matrix* matrix : {&left, &right}) {
      HONE_ASSIGN_OR_RETURN(const DType type,
                            ParseDType(matrix == &left ? names.front() : names.back()));
      if (!CanHold(matrix->type, type)) {
        return InvalidArgument("dtype says ", Name(type), ", and ", matrix == &left ? "a" : "b",
                               " holds ", HeldName(matrix->type));
      }
      matrix->type = type;
    }
    return absl::OkStatus();
  }

  // Scales of any other type are refused later, by their own name.
  std::string_view ScaleType(DType a, DType b) const {
    const nb::handle scales = IsWeightOf(a, b) ? Named(kScaleOfB) : nullptr;
    if (!scales) return "";
    const Array array = Import(product_.framework, scales, kScaleOfB, false).array;
    return array.dtype() == this->a().dtype() ? TypeName(a) : "";
  }

  void SetRows(const View& left, const View& right) {
    problem_.groups = static_cast<int32_t>(right.batch);
    problem_.spread = product_.spread;
    if (Named(kRowsOfD)) problem_.scatter = "on";
    if (const nb::handle rows = Named(kRowsOfA)) {
      const auto rows_of_a = static_cast<int32_t>(left.matrix.rows);
      problem_.gather = rows_of_a == 0 ? client::kGatherFromNothing : rows_of_a;
      const Array indices = Import(product_.framework, rows, kRowsOfA, false).array;
      gathered_shape_.assign(indices.shape_ptr(), indices.shape_ptr() + indices.ndim());
      problem_.m = static_cast<int32_t>(indices.size());
    }
  }

  absl::Status SetProblem() {
    const bool grouped = Named(kGroupEnds).is_valid();
    const bool batched = b().ndim() > 2 && !grouped;
    HONE_ASSIGN_OR_RETURN(View left, ViewOf(a(), "a", batched, false));
    HONE_ASSIGN_OR_RETURN(View right, ViewOf(b(), "b", true, true));
    HONE_RETURN_IF_ERROR(SetTypes(left.matrix, right.matrix));
    const int a_values = ValuesInElement(left.matrix.type);
    const int values = ValuesInElement(right.matrix.type);
    if (left.matrix.columns * a_values != right.matrix.rows * values ||
        (batched && !std::ranges::equal(std::span(a().shape_ptr(), a().ndim() - 2),
                                        std::span(b().shape_ptr(), b().ndim() - 2)))) {
      return InvalidArgument(
          "a and b have the shapes ", ShapeText(a()), " and ", ShapeText(b()), "; give (..., M, K",
          a_values == 2 ? "/2" : "", ") and (K", values == 2 ? "/2" : "",
          ", N), or the same batches to both, or offsets with a b for each group");
    }
    problem_ = {.m = static_cast<int32_t>(left.matrix.rows),
                .n = static_cast<int32_t>(right.matrix.columns),
                .k = static_cast<int32_t>(left.matrix.columns * a_values),
                .batch = static_cast<int32_t>(left.batch),
                .a_dtype = TypeName(left.matrix.type),
                .b_dtype = TypeName(right.matrix.type),
                .lda = static_cast<int32_t>(left.matrix.leading * a_values),
                .ldb = static_cast<int32_t>(right.matrix.leading * values),
                .epilogue = product_.epilogue,
                .numerics = product_.numerics,
                .constant = product_.constant,
                .scaling = product_.scaling,
                .zero_points = Named(kZeroOfB) ? "on" : "",
                .interleaved = product_.interleaved,
                .objective = product_.objective,
                .device = problem_.device,
                .scale_dtype = ScaleType(left.matrix.type, right.matrix.type),
                .quantise = product_.quantise};
    if (grouped) SetRows(left, right);
    View result;
    if (d().is_valid()) {
      HONE_ASSIGN_OR_RETURN(result, ViewOf(d(), "out", batched, false));
      problem_.out_dtype = TypeName(result.matrix.type);
      problem_.ldd = static_cast<int32_t>(result.matrix.leading);
    }
    problem_.layout =
        LayoutOf(left.matrix.column_major, right.matrix.column_major, result.matrix.column_major);
    return absl::OkStatus();
  }

  const Product& product_;
  std::array<Array, kMaxOperands> arrays_;
  absl::InlinedVector<nb::handle, 2> written_;
  Shape gathered_shape_;
  bool has_unordered_array_ = false;
  client::Problem problem_;
};

}  // namespace

client::Problem ProblemOf(const Product& product) {
  client::Problem problem = Binding(product).problem();
  if (problem.gather == client::kGatherFromNothing) problem.gather = 1;
  return problem;
}

nb::object Matmul(client::Dispatcher& dispatcher, const Product& product) {
  Binding binding(product);
  const client::Problem& problem = binding.problem();
  const client::Entry* entry = dispatcher.Known(problem);
  if (entry == nullptr) entry = Checked(WithoutGil([&] { return dispatcher.Find(problem); }));
  client::Call call;
  nb::object out = binding.BindOutput(*entry, call);
  if (binding.has_no_batches()) {
    for (const epilogue::Tensor& tensor : entry->problem.epilogue->tensors) {
      if (tensor.is_output() && tensor.port.tensor != 0 && !tensor.port.per_batch)
        Check(InvalidArgument(tensor.name, " would be a result of no batch; give at least one"));
    }
    return out;
  }
  binding.BindOperands(*entry, call);

  FrameworkScratch scratch(product.framework, product.a);
  if (problem.device != client::kCpu) {
    static const nb::handle kStream = nb::str("stream").release();
    static const nb::handle kAllocates = nb::str("allocates").release();
    call.stream = PyLong_AsVoidPtr(product.framework.attr(kStream)(problem.device).ptr());
    if (product.framework.attr(kAllocates).is(Py_True)) call.allocator = &scratch;
  }
  Check(WithoutGil([&] { return dispatcher.Matmul(*entry, call); }));
  binding.NoteWrites();
  // DLPack can order a consumer after a producer, but not the producer's next work after ours.
  if (binding.has_unordered_array())
    Check(WithoutGil([&] { return dispatcher.Await(problem.device, call.stream); }));
  return out;
}

}  // namespace hone::python
