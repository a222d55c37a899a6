#include "kernels/families/cublaslt/family.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "kernels/families/common/knob_values.h"
#include "kernels/families/cublaslt/forms.h"
#include "kernels/runtime/plan/launcher.h"
#include "kernels/runtime/plan/plan_builder.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr absl::string_view kName = "cublaslt";

absl::StatusOr<CublasltAlgorithm> AlgorithmOf(const Config& config) {
  CublasltAlgorithm algorithm;
  for (const CublasltAttribute& attribute : kCublasltAttributes) {
    const std::string* text = config.Find(attribute.name);
    const int64_t most = (int64_t{1} << (8 * attribute.bytes)) - 1;
    int64_t value = attribute.usual;
    if (text != nullptr && (!absl::SimpleAtoi(*text, &value) || value < 0 || value > most)) {
      return InvalidArgument(attribute.name, " cannot be ", Quoted(*text), "; it takes 0..", most);
    }
    algorithm[attribute.name] = value;
  }
  return algorithm;
}

// The library offered the algorithm for these very sizes, strides and alignment. Whether it can run
// others, only the library could say.
void RequireSameCall(v1::Plan& plan, const Problem& problem) {
  using plan::Equal;
  plan::Require(plan,
                Equal(plan::M(), problem.m()) * Equal(plan::N(), problem.n()) *
                    Equal(plan::K(), problem.k()) * Equal(plan::Batch(), problem.batch),
                absl::StrCat("the shape is ", problem.m(), "x", problem.n(), "x", problem.k(),
                             " and the batch is ", problem.batch));
  const std::vector<OperandSpec> operands = OperandsOf(problem);
  for (int i = 0; i < std::ssize(operands); ++i) {
    const auto& [name, matrix, batch, align_bytes, is_output, is_tiled] = operands[i];
    plan::Require(plan, Equal(plan::Leading(i), matrix.leading),
                  absl::StrCat("the leading dimension of ", name, " is ", matrix.leading));
    if (problem.batch > 1) {
      plan::Require(
          plan, Equal(plan::BatchStride(i), batch == 1 ? 0 : matrix.batch_stride()),
          absl::StrCat("the batches of ", name, batch == 1 ? " are one" : " lie back to back"));
    }
    plan::Require(plan, plan::IsMultiple(plan::AddressOf(i), align_bytes),
                  absl::StrCat(name, " is aligned to ", align_bytes, " bytes"));
  }
}

// Whether `fused` is a knob.
bool HasEpilogue(const Problem& problem) {
  return !problem.epilogue->is_plain() || !cublaslt::OwnForm(problem);
}

bool IsFused(const Config& config) { return IntKnob(config, "fused", 1) == 1; }

v1::Plan PlanOf(const Problem& problem, const Target& target, const CublasltAlgorithm& algorithm,
                bool fused) {
  PlanDraft draft(problem);
  RequireSameCall(draft.plan, problem);
  v1::CublasltStep step = fused ? *cublaslt::OwnForm(problem) : cublaslt::ProductForm(problem);
  step.mutable_attributes()->insert(algorithm.begin(), algorithm.end());
  step.set_workspace_bytes(CublasltWorkspaceBytes(target.arch));
  *draft.plan.mutable_scratch_bytes() = plan::Value(step.workspace_bytes()).formula();
  if (fused) {
    *draft.plan.add_steps()->mutable_cublaslt() = std::move(step);
  } else {
    cublaslt::AddProductAndPass(draft, problem, std::move(step));
  }
  return std::move(draft.plan);
}

class Algorithms final : public Family {
 public:
  absl::string_view name() const override { return kName; }

  FamilyTraits traits() const override { return {.library = "cuBLASLt", .serves_ranges = false}; }

  bool RunsOn(const Target& target) const override { return target.is_gpu(); }

  absl::Status Accepts(const Problem& problem, const Target& /*target*/) const override {
    if (Flops(problem) == 0) return InvalidArgument("it has no algorithm for a size of 0");
    return cublaslt::CheckProduct(problem);
  }

  std::vector<Knob> Knobs(const Problem& problem, const Target& /*target*/) const override {
    std::vector<Knob> knobs;
    knobs.reserve(kCublasltAttributes.size());
    for (const CublasltAttribute& attribute : kCublasltAttributes) {
      knobs.push_back({.name = attribute.name, .help = attribute.help});
    }
    if (HasEpilogue(problem)) {
      knobs.push_back({"fused", "use the library's own epilogue, not a pass after the product",
                       Values({0, 1})});
    }
    return knobs;
  }

  std::vector<Config> Seeds(const Problem& /*problem*/, const Target& /*target*/) const override {
    return {};
  }

  absl::StatusOr<Config> Resolve(const Problem& problem, const Target& /*target*/,
                                 const Config& config) const override {
    if (config.Find("algo") == nullptr) {
      return InvalidArgument(
          "cublaslt needs algo, which only a GPU can infer; after a tune, `hone trials` lists "
          "the algorithms");
    }
    HONE_ASSIGN_OR_RETURN(const CublasltAlgorithm algorithm, AlgorithmOf(config));
    const int64_t reduction = algorithm.at("reduction");
    if (problem.numerics != Numerics::kFast && reduction != 0 &&
        reduction != kCublasltComputeTypeReduction) {
      return InvalidArgument("reduction=", reduction,
                             " keeps partial sums in D's type, which reproducible numerics forbid; "
                             "try reduction=",
                             kCublasltComputeTypeReduction);
    }
    if (!HasEpilogue(problem)) return CublasltConfig(algorithm);
    const bool has_own = cublaslt::OwnForm(problem).has_value();
    const bool fused = IntKnob(config, "fused", has_own ? 1 : 0) == 1;
    if (fused && !has_own) return InvalidArgument("fused=1 needs an epilogue that the library has");
    return CublasltConfig(algorithm, fused);
  }

  // The attributes say nothing about speed, so configs keep the order that they were given in.
  double EstimateUs(const Problem& /*problem*/, const Target& /*target*/,
                    const Config& /*config*/) const override {
    return 0;
  }

  std::string Source(const Problem& problem, const Target& /*target*/,
                     const Config& config) const override {
    return IsFused(config) ? "" : cublaslt::PassSource(problem);
  }

  v1::Plan Plan(const Problem& problem, const Target& target, const Config& config) const override {
    return PlanOf(problem, target, *AlgorithmOf(config), IsFused(config));
  }

  std::string Explain(const Problem& problem, const Target& target,
                      const Config& config) const override {
    const auto operand = [&problem](const char* name, const Matrix& matrix) {
      return absl::StrCat(name, matrix.column_major == problem.d.column_major ? " (N)" : " (T)");
    };
    const std::string a = operand("A", problem.a);
    const std::string b = operand("B", problem.b);
    return absl::StrFormat(
        "call       cublasLtMatmul on %s, summed in %s\n"
        "workspace  %s bytes\n"
        "kernel     the library's own; only a trial shows whether it takes these attributes\n%s",
        problem.d.column_major ? a + " and " + b : b + " and " + a,
        Name(AccumulatorType(problem.a.type)), WithCommas(CublasltWorkspaceBytes(target.arch)),
        IsFused(config) ? ""
                        : "epilogue   a generated pass over the unrounded product, in scratch\n");
  }

  // The kernels change with the library, whose version is in the environment too.
  std::string SourceHash() const override {
    return HashOfSources(cublaslt::kPassHeader, /*revision=*/1);
  }
};

}  // namespace

const Family& CublasltFamily() {
  static const Algorithms family;
  return family;
}

std::vector<CublasltQuery> CublasltQueries(const Problem& problem, const Target& target) {
  std::vector<DType> types;
  std::vector<Address> min_aligned;
  for (const OperandSpec& operand : OperandsOf(problem)) {
    types.push_back(operand.matrix.type);
    min_aligned.push_back(operand.align_bytes);
  }
  const Call call = CallOf(problem, min_aligned);
  const auto query = [&](bool fused, size_t most) {
    const v1::Plan plan = PlanOf(problem, target, {}, fused);
    return CublasltQuery{CublasltCallOf(plan, types, plan.steps(0).cublaslt(), call), most,
                         HasEpilogue(problem) ? std::optional(fused) : std::nullopt};
  };
  std::vector<CublasltQuery> queries;
  if (cublaslt::OwnForm(problem)) queries.push_back(query(true, SIZE_MAX));
  if (HasEpilogue(problem)) queries.push_back(query(false, 3));
  return queries;
}

Config CublasltConfig(const CublasltAlgorithm& algorithm, std::optional<bool> fused) {
  Config config{.family = std::string(kName)};
  for (const CublasltAttribute& attribute : kCublasltAttributes) {
    config.Set(attribute.name, absl::StrCat(algorithm.at(attribute.name)));
  }
  if (fused) config.Set("fused", *fused ? "1" : "0");
  return config;
}

}  // namespace hone
