#include "client/workloads/aten_call.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace hone {
namespace {

enum class Kind : uint8_t { kPlain, kAdd, kActivation, kInteger, kScaled, kGrouped, kUnread };

struct Operator {
  absl::string_view name;
  Kind kind;
  size_t arguments = 0;  // Without those of its overloads, which are an output or its type.
};

constexpr Operator kOperators[] = {{"aten::mm", Kind::kPlain, 2},
                                   {"aten::bmm", Kind::kPlain, 2},
                                   {"aten::addmm", Kind::kAdd, 5},
                                   {"aten::addmm_", Kind::kAdd, 5},
                                   {"aten::baddbmm", Kind::kAdd, 5},
                                   {"aten::baddbmm_", Kind::kAdd, 5},
                                   {"aten::_addmm_activation", Kind::kActivation, 6},
                                   {"aten::_int_mm", Kind::kInteger, 2},
                                   {"aten::_scaled_mm", Kind::kScaled, 8},
                                   {"aten::_grouped_mm", Kind::kGrouped, 5},
                                   {"aten::addbmm", Kind::kUnread},
                                   {"aten::_scaled_mm_v2", Kind::kUnread},
                                   {"aten::_scaled_grouped_mm", Kind::kUnread},
                                   {"aten::_scaled_grouped_mm_v2", Kind::kUnread},
                                   {"aten::_weight_int4pack_mm", Kind::kUnread},
                                   {"aten::_weight_int8pack_mm", Kind::kUnread}};

const Operator* Find(absl::string_view name) {
  const auto* found = std::ranges::find(kOperators, name, &Operator::name);
  return found == std::end(kOperators) ? nullptr : found;
}

std::string TypeOf(const AtenInput& tensor) {
  if (tensor.type == "signed char") return "s8";
  if (tensor.type == "unsigned char") return "uint8";
  if (tensor.type == "long" || tensor.type == "long int") return "int64";
  if (tensor.type == "int") return "s32";
  return absl::AsciiStrToLower(absl::StripPrefix(tensor.type, "c10::"));
}

// From the number of a c10::ScalarType. Empty for None.
std::string TypeNamedBy(const AtenInput& scalar) {
  const FieldValues types = {{"", ""},       {"5", "f16"},   {"6", "f32"},  {"7", "f64"},
                             {"15", "bf16"}, {"23", "e5m2"}, {"24", "e4m3"}};
  return ValueOr(types, scalar.value, "scalar_type_" + scalar.value);
}

// An older trace has no values, and then a scalar has its default of 1.
bool Equals(const AtenInput& scalar, double number) {
  double value = 1;
  return (scalar.value.empty() || absl::SimpleAtod(scalar.value, &value)) && value == number;
}

// Adds the matrix's letter to the layout, and its leading dimension to the fields.
void AddMatrix(const AtenInput& matrix, char usual, const char* leading_field, Entry& entry) {
  std::string& layout = entry.fields["layout"];
  layout += usual;
  const size_t rank = matrix.sizes.size();
  if (rank < 2 || matrix.strides.size() != rank) return;
  for (const char letter : {usual, usual == 'r' ? 'c' : 'r'}) {
    const size_t inner = rank - (letter == 'r' ? 1 : 2);
    const size_t outer = rank - (letter == 'r' ? 2 : 1);
    const int64_t leading = matrix.sizes[outer] == 1 ? matrix.sizes[inner] : matrix.strides[outer];
    if (leading < matrix.sizes[inner] || (matrix.sizes[inner] > 1 && matrix.strides[inner] != 1)) {
      continue;
    }
    layout.back() = letter;
    if (leading > 0) entry.fields[leading_field] = absl::StrCat(leading);
    const double packed = static_cast<double>(leading) * static_cast<double>(matrix.sizes[outer]);
    if (rank == 3 && matrix.sizes[0] > 1 && static_cast<double>(matrix.strides[0]) != packed) {
      entry.obstacle = "no kernel takes batches that do not lie back to back";
    }
    return;
  }
  layout.back() = 'r';  // PyTorch multiplies a contiguous copy.
}

// The arguments are the addend, A, B, beta, alpha and, for an activation, whether it is GELU.
void SetEpilogue(Kind kind, const std::vector<AtenInput>& inputs, Entry& entry) {
  const AtenInput& addend = inputs[0];
  const size_t rank = addend.sizes.size();
  const bool is_row = rank > 0 && addend.sizes.back() == inputs[2].sizes.back() &&
                      (rank == 1 || (rank == 2 && addend.sizes[0] == 1));
  const bool is_scaled = !Equals(inputs[4], 1);
  if (!is_scaled && Equals(inputs[3], 0) && kind == Kind::kAdd) return;
  const bool is_bias = is_row && !is_scaled && Equals(inputs[3], 1);
  if (kind == Kind::kAdd) {
    entry.fields["epilogue"] = is_bias ? "bias" : "linear";
    return;
  }
  entry.fields["epilogue"] =
      absl::StrCat("D = ", inputs[5].value == "True" ? "gelu_tanh" : "relu",
                   is_bias ? "(acc + bias[n])" : "(alpha * acc + beta * C[m,n])");
}

// The arguments are A, B, their scales, the bias, D's scale, D's type and whether sums are fast.
void SetScales(const std::vector<AtenInput>& inputs, Entry& entry) {
  using Sizes = std::vector<int64_t>;
  const int64_t m = inputs[0].sizes[0];
  const int64_t k = inputs[0].sizes[1];
  const int64_t n = inputs[1].sizes[1];
  const Sizes& of_a = inputs[2].sizes;
  const Sizes& of_b = inputs[3].sizes;
  const auto is_one = [](const Sizes& sizes) {
    return std::ranges::count(sizes, 1) == std::ssize(sizes);
  };
  const std::string named = TypeNamedBy(inputs[6]);
  const std::string output = named.empty() ? TypeOf(inputs[0]) : named;
  const std::string scales = TypeOf(inputs[2]);
  const std::string sum = inputs[4].type.empty() ? "acc" : "acc + bias[n]";
  entry.fields["epilogue"] = inputs[5].type.empty() ? "D = " + sum : "D = alpha * (" + sum + ")";
  if (inputs[7].value == "True") entry.fields["numerics"] = "fast";
  if (TypeOf(inputs[0]) == "float4_e2m1fn_x2") {
    entry.SetTypes(scales == "float8_e8m0fnu" ? "mxfp4" : "nvfp4", "", output);
    // The sizes and strides count pairs of values.
    for (const char* name : {"k", "lda", "ldb"}) {
      int32_t pairs = 0;
      if (absl::SimpleAtoi(ValueOr(entry.fields, name), &pairs))
        entry.fields[name] = absl::StrCat(int64_t{2} * pairs);
    }
    return;
  }
  if (scales == "float8_e8m0fnu") {
    entry.SetTypes("mxfp8", "", output);
    return;
  }
  entry.SetTypes(TypeOf(inputs[0]), TypeOf(inputs[1]), output);
  if (is_one(of_a) && is_one(of_b)) {
    entry.fields["scaling"] = "tensor";
  } else if (of_a == Sizes{m, 1} && of_b == Sizes{1, n}) {
    entry.fields["scaling"] = "row";
  } else if (of_a == Sizes{m, DivideUp(k, 128)} &&
             of_b == Sizes{DivideUp(k, 128), DivideUp(n, 128)}) {
    entry.fields["scaling"] = "block";
  } else {
    entry.obstacle = absl::StrCat("no kernel takes scales of ", absl::StrJoin(of_a, "x"), " and ",
                                  absl::StrJoin(of_b, "x"));
  }
}

}  // namespace

bool IsAtenProduct(absl::string_view name) { return Find(name) != nullptr; }

absl::StatusOr<Entry> EntryOfAtenCall(absl::string_view name, std::vector<AtenInput> inputs) {
  const Operator* const called = Find(name);
  if (called == nullptr || called->kind == Kind::kUnread)
    return InvalidArgument("hone does not read ", name);
  if (inputs.size() < called->arguments) return InvalidArgument(name, " has too few inputs");
  const Kind kind = called->kind;
  const size_t first = kind == Kind::kAdd || kind == Kind::kActivation ? 1 : 0;

  AtenInput d;
  if (inputs.size() > called->arguments && inputs.back().sizes.size() > 1) {
    d = inputs.back();
    inputs.pop_back();
  } else if (name.back() == '_') {
    d = inputs.front();
  }
  std::string output = TypeOf(d);
  if (inputs.size() > called->arguments) {  // An `out_dtype` follows the operands.
    output = TypeNamedBy(inputs[first + 2]);
    inputs.erase(inputs.begin() + static_cast<int>(first) + 2);
  }

  const AtenInput& a = inputs[first];
  const AtenInput& b = inputs[first + 1];
  const size_t rank = b.sizes.size();
  const bool has_groups = kind == Kind::kGrouped && a.sizes.size() == 2 && rank == 3;
  const auto is_size = [](int64_t size) { return size >= 0 && size <= INT32_MAX; };
  if (rank < 2 || rank > (kind == Kind::kScaled ? 2 : 3) ||
      (a.sizes.size() != rank && !has_groups) || a.sizes.back() != b.sizes[rank - 2] ||
      (kind == Kind::kGrouped && rank == 2) || !std::ranges::all_of(a.sizes, is_size) ||
      !std::ranges::all_of(b.sizes, is_size)) {
    return InvalidArgument("hone has no problem for ", name, " of ", absl::StrJoin(a.sizes, "x"),
                           " and ", absl::StrJoin(b.sizes, "x"));
  }

  Entry entry = {.fields = {{"m", absl::StrCat(a.sizes[a.sizes.size() - 2])},
                            {"n", absl::StrCat(b.sizes.back())},
                            {"k", absl::StrCat(a.sizes.back())}}};
  if (rank == 3) entry.fields[has_groups ? "groups" : "batch"] = absl::StrCat(b.sizes[0]);
  AddMatrix(a, 'r', "lda", entry);
  AddMatrix(b, 'c', "ldb", entry);
  AddMatrix(d, 'r', "ldd", entry);
  if (kind == Kind::kScaled) {
    SetScales(inputs, entry);
    return entry;
  }
  if (kind == Kind::kGrouped) output = TypeNamedBy(inputs[4]);
  if (output.empty()) output = kind == Kind::kInteger ? "s32" : TypeOf(a);
  entry.SetTypes(TypeOf(a), TypeOf(b), output);
  if (first > 0) SetEpilogue(kind, inputs, entry);
  return entry;
}

}  // namespace hone
