#include "client/python/layers.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <limits>

#include "client/python/scratch.h"
#include "support/status.h"

namespace hone::python {
namespace {

// Those of the forward pass.
struct Sizes {
  int64_t m;
  int64_t n;
  int64_t k;

  bool AreInRange() const {
    return std::min({m, n, k}) > 0 && std::max({m, n, k}) <= std::numeric_limits<int32_t>::max();
  }
};

std::optional<int> DeviceOf(const TorchTensor& tensor) {
  if (tensor.device.device_type == nb::device::cuda::value) return tensor.device.device_id;
  if (tensor.device.device_type == nb::device::cpu::value) return client::kCpu;
  return std::nullopt;
}

int64_t Columns(const TorchTensor& tensor) { return tensor.shape[tensor.ndim - 1]; }

Sizes SizesOf(const Layer& layer, Pass pass, const TorchTensor& left, const TorchTensor& right) {
  const int64_t m = left.Elements() / std::max<int64_t>(Columns(left), 1);
  if (pass == kWeightGradient) return {m, Columns(left), Columns(right)};
  return {m, right.shape[layer.weight_is_k_by_n ? 1 : 0],
          right.shape[layer.weight_is_k_by_n ? 0 : 1]};
}

// A weight's gradient has the weight's own shape. hone/torch/_calls.py gives the same problems.
client::Problem ProblemOf(const Layer& layer, Pass pass, const Sizes& sizes, bool has_bias,
                          std::string_view dtype, int device) {
  const auto m = static_cast<int32_t>(sizes.m);
  const auto n = static_cast<int32_t>(sizes.n);
  const auto k = static_cast<int32_t>(sizes.k);
  const bool k_by_n = layer.weight_is_k_by_n;
  client::Problem problem;
  if (pass == kForward) {
    problem = {.m = m, .n = n, .k = k, .layout = k_by_n ? "rrr" : "rcr"};
    problem.epilogue = has_bias ? "bias" : "";
    problem.constant = layer.constant_weight ? "b" : "";
  } else if (pass == kInputGradient) {
    problem = {.m = m, .n = k, .k = n, .layout = k_by_n ? "rcr" : "rrr"};
  } else {
    problem = {.m = k_by_n ? k : n, .n = k_by_n ? n : k, .k = m, .layout = "crr"};
  }
  problem.a_dtype = dtype;
  problem.device = device;
  return problem;
}

}  // namespace

Layers::Layers(client::Dispatcher& dispatcher, nb::handle torch)
    : dispatcher_(dispatcher),
      exchange_(nb::tuple(torch.attr("plain_types")), torch.attr("to_dlpack")),
      framework_(torch.attr("framework")),
      allows_tf32_(torch.attr("allows_tf32")) {}

// Empty if hone has no such layers.
std::string_view Layers::TypeOf(const TorchTensor& tensor) const {
  using Code = nb::dlpack::dtype_code;
  const auto code = static_cast<Code>(tensor.dtype.code);
  if (code == Code::Bfloat) return "bf16";
  if (code != Code::Float) return "";
  if (tensor.dtype.bits != 32) return tensor.dtype.bits == 16 ? "f16" : "f64";
  return DeviceOf(tensor) != client::kCpu && allows_tf32_().is(Py_True) ? "tf32" : "f32";
}

const client::Entry* Layers::Find(const client::Problem& problem) {
  if (const client::Entry* known = dispatcher_.Known(problem)) return known;
  return Checked(WithoutGil([&] { return dispatcher_.Find(problem); }));
}

// The first call for a choice loads its kernel.
bool Layers::IsFaster(const client::Entry& entry) {
  if (!entry.is_tuned() || entry.route != nullptr) return dispatcher_.BeatsBaseline(entry);
  return WithoutGil([&] { return dispatcher_.BeatsBaseline(entry); });
}

void Layers::Count(const Layer& layer, const Use& use) {
  ++counts_[absl::string_view(layer.name.data(), layer.name.size())][use];
  if (!use.ran_choice) dispatcher_.CountFallback();
}

int Layers::Faster(const Layer& layer, nb::handle input, nb::handle weight, bool has_bias,
                   std::string_view dtype, int passes, bool ask) {
  const std::optional<TorchTensor> x = exchange_.Read(input);
  const std::optional<TorchTensor> w = exchange_.Read(weight);
  if (!x || !w || x->ndim == 0 || w->ndim != 2 || !DeviceOf(*x)) return passes;
  const Sizes sizes = SizesOf(layer, kForward, *x, *w);
  if (dtype.empty()) dtype = TypeOf(*x);
  if (dtype.empty() || !sizes.AreInRange()) return passes;

  std::array<Use, 3> slower;
  size_t count = 0;
  int faster = 0;
  for (const Pass pass : {kForward, kInputGradient, kWeightGradient}) {
    if ((passes & pass) == 0) continue;
    const client::Problem problem = ProblemOf(layer, pass, sizes, has_bias, dtype, *DeviceOf(*x));
    const client::Entry* const entry = ask ? Find(problem) : dispatcher_.Known(problem);
    if (entry == nullptr || IsFaster(*entry)) {
      faster |= pass;
    } else {
      slower.at(count++) = {entry, pass, /*ran_choice=*/false};
    }
  }
  // Otherwise Run() counts them.
  for (size_t i = 0; i < count && faster == 0; ++i) Count(layer, slower.at(i));
  return faster;
}

nb::object Layers::Run(const Layer& layer, Pass pass, nb::handle left, nb::handle right,
                       nb::handle bias, std::string_view dtype) {
  const std::optional<TorchTensor> a = exchange_.Read(left);
  const std::optional<TorchTensor> b = exchange_.Read(right);
  const std::optional<TorchTensor> vector = bias.is_none() ? std::nullopt : exchange_.Read(bias);
  if (!a || !b || (!bias.is_none() && !vector) || !DeviceOf(*a) || !a->IsContiguous() ||
      !b->IsContiguous()) {
    return nb::none();
  }
  const Sizes sizes = SizesOf(layer, pass, *a, *b);
  if (!sizes.AreInRange()) return nb::none();
  const client::Problem problem =
      ProblemOf(layer, pass, sizes, vector.has_value(), dtype, *DeviceOf(*a));
  const client::Entry* const entry = Find(problem);
  if (!IsFaster(*entry)) {
    Count(layer, {entry, pass, /*ran_choice=*/false});
    return nb::none();
  }

  nb::list shape;
  if (pass == kWeightGradient) shape.append(problem.m);
  for (int axis = 0; pass != kWeightGradient && axis + 1 < a->ndim; ++axis)
    shape.append(a->shape[axis]);
  shape.append(problem.n);
  const bool swaps = pass == kWeightGradient && layer.weight_is_k_by_n;
  client::Call call = {.a = (swaps ? b : a)->address(), .b = (swaps ? a : b)->address()};
  if (vector) call.operands[0] = {"bias", vector->address()};
  static const nb::handle kNewEmpty = nb::str("new_empty").release();
  nb::object out = left.attr(kNewEmpty)(shape);
  const std::optional<TorchTensor> d = exchange_.Read(out);
  if (!d) return nb::none();
  call.d = d->address();

  FrameworkScratch scratch(framework_, left);
  if (problem.device != client::kCpu) {
    static const nb::handle kStream = nb::str("stream").release();
    call.stream = PyLong_AsVoidPtr(framework_.attr(kStream)(problem.device).ptr());
    call.allocator = &scratch;
  }
  const absl::Status status = WithoutGil([&] { return dispatcher_.Matmul(*entry, call); });
  // No kernel takes operands that are aligned as these are.
  if (absl::IsFailedPrecondition(status))
    out = nb::none();
  else
    Check(status);
  Count(layer, {entry, pass, status.ok()});
  return out;
}

std::vector<LayerCalls> Layers::calls() const {
  std::vector<LayerCalls> all;
  for (const auto& [name, uses] : counts_) {
    for (const auto& [use, count] : uses)
      all.push_back({name, use.pass, use.entry, use.ran_choice, count});
  }
  return all;
}

}  // namespace hone::python
