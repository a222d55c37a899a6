#include "client/python/layers.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <limits>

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

// Empty if hone has no such layers.
std::string_view Layers::TypeOf(const TorchTensor& tensor) const {
  using Code = nb::dlpack::dtype_code;
  const auto code = static_cast<Code>(tensor.dtype.code);
  if (code == Code::Bfloat) return "bf16";
  if (code != Code::Float) return "";
  if (tensor.dtype.bits != 32) return tensor.dtype.bits == 16 ? "f16" : "f64";
  return tensor.Ordinal() != client::kCpu && torch_.AllowsTf32() ? "tf32" : "f32";
}

const client::Entry* Layers::Find(const client::Problem& problem) {
  if (const client::Entry* known = dispatcher_.Known(problem)) return known;
  return Checked(WithoutGil([&] { return dispatcher_.Find(problem); }));
}

// The first call for a choice loads its kernel.
bool Layers::IsFaster(const client::Entry& entry) {
  const auto beats_baseline = [&] { return dispatcher_.BeatsBaseline(entry); };
  const bool is_loaded = !entry.is_tuned() || entry.route != nullptr;
  if (!(is_loaded ? beats_baseline() : WithoutGil(beats_baseline))) return false;
  if (entry.key.problem.device != client::kCpu || entry.answer.choice.pinned()) return true;
  if (const auto known = cpu_gains_.find(&entry); known != cpu_gains_.end())
    return known->second > 1;
  const double gain = torch_.GainOnCpu(dispatcher_, entry);
  cpu_gains_[&entry] = gain;
  return gain > 1;
}

void Layers::Count(const Layer& layer, const Use& use) {
  ++counts_[absl::string_view(layer.name.data(), layer.name.size())][use];
  if (!use.ran_choice) dispatcher_.CountFallback();
}

int Layers::Faster(const Layer& layer, nb::handle input, nb::handle weight, bool has_bias,
                   std::string_view dtype, int passes, bool ask) {
  const std::optional<TorchTensor> x = torch_.Read(input);
  const std::optional<TorchTensor> w = torch_.Read(weight);
  if (!x || !w || x->ndim == 0 || w->ndim != 2 || !x->Ordinal()) return passes;
  const Sizes sizes = SizesOf(layer, kForward, *x, *w);
  if (dtype.empty()) dtype = TypeOf(*x);
  if (dtype.empty() || !sizes.AreInRange()) return passes;

  std::array<Use, 3> slower;
  size_t count = 0;
  int faster = 0;
  for (const Pass pass : {kForward, kInputGradient, kWeightGradient}) {
    if ((passes & pass) == 0) continue;
    const client::Problem problem = ProblemOf(layer, pass, sizes, has_bias, dtype, *x->Ordinal());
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

nb::object Layers::Infer(const Layer& layer, nb::handle input, nb::handle weight, nb::handle bias) {
  const std::optional<TorchTensor> x = torch_.Read(input);
  const std::optional<TorchTensor> w = torch_.Read(weight);
  if (!x || !w || x->ndim == 0 || w->ndim != 2 || !x->Ordinal()) return nb::not_implemented();
  const Sizes sizes = SizesOf(layer, kForward, *x, *w);
  const std::string_view dtype = TypeOf(*x);
  if (dtype.empty() || !sizes.AreInRange()) return nb::not_implemented();
  const client::Entry* const entry =
      dispatcher_.Known(ProblemOf(layer, kForward, sizes, !bias.is_none(), dtype, *x->Ordinal()));
  if (entry == nullptr) return nb::not_implemented();
  if (!IsFaster(*entry)) {
    Count(layer, {entry, kForward, /*ran_choice=*/false});
    return nb::none();
  }

  const std::optional<TorchTensor> vector = bias.is_none() ? std::nullopt : torch_.Read(bias);
  const auto is_alike = [&x](const TorchTensor& each) {
    return each.dtype == x->dtype && each.Ordinal() == x->Ordinal() && each.IsContiguous();
  };
  const bool has_plain_bias =
      vector && is_alike(*vector) && vector->ndim == 1 && Columns(*vector) == sizes.n;
  if (!x->IsContiguous() || Columns(*x) != sizes.k || !is_alike(*w) ||
      !(bias.is_none() || has_plain_bias) || !torch_.OnlyMultiplies(input, weight, bias)) {
    return nb::not_implemented();
  }
  return Launch(layer, kForward, *entry, {input, *x, *w, vector});
}

nb::object Layers::Run(const Layer& layer, Pass pass, nb::handle left, nb::handle right,
                       nb::handle bias, std::string_view dtype) {
  const std::optional<TorchTensor> a = torch_.Read(left);
  const std::optional<TorchTensor> b = torch_.Read(right);
  const std::optional<TorchTensor> vector = bias.is_none() ? std::nullopt : torch_.Read(bias);
  if (!a || !b || (!bias.is_none() && !vector) || !a->Ordinal() || !a->IsContiguous() ||
      !b->IsContiguous()) {
    return nb::none();
  }
  const Sizes sizes = SizesOf(layer, pass, *a, *b);
  if (!sizes.AreInRange()) return nb::none();
  const client::Problem problem =
      ProblemOf(layer, pass, sizes, vector.has_value(), dtype, *a->Ordinal());
  const client::Entry* const entry = Find(problem);
  if (!IsFaster(*entry)) {
    Count(layer, {entry, pass, /*ran_choice=*/false});
    return nb::none();
  }
  return Launch(layer, pass, *entry, {left, *a, *b, vector});
}

nb::object Layers::Launch(const Layer& layer, Pass pass, const client::Entry& entry,
                          const Factors& factors) {
  const auto& [like, left, right, bias] = factors;
  const client::Problem& problem = entry.key.problem;
  Torch::Shape shape(left.shape, left.shape + left.ndim);
  if (pass == kWeightGradient) shape = {problem.m, 0};
  shape.back() = problem.n;
  nb::object out = torch_.Empty(like, problem.device, shape);
  const std::optional<TorchTensor> d = torch_.Read(out);
  if (!d) return nb::none();

  const bool swaps = pass == kWeightGradient && layer.weight_is_k_by_n;
  client::Call call = {.a = (swaps ? right : left).address(),
                       .b = (swaps ? left : right).address(),
                       .d = d->address()};
  if (bias) call.operands[0] = {"bias", bias->address()};
  const bool is_aligned = left.IsAligned() && right.IsAligned() && (!bias || bias->IsAligned());
  const bool ran = is_aligned && torch_.Launch(dispatcher_, entry, call, like).ok();
  Count(layer, {&entry, pass, ran});
  return ran ? out : nb::none();
}

std::vector<LayerCalls> Layers::calls() const {
  std::vector<LayerCalls> all;
  for (const auto& [name, uses] : counts_) {
    for (const auto& [use, count] : uses) {
      const auto gain = cpu_gains_.find(use.entry);
      all.push_back({name, use.pass, use.entry, use.ran_choice, count,
                     gain == cpu_gains_.end() ? 0 : gain->second});
    }
  }
  return all;
}

}  // namespace hone::python
