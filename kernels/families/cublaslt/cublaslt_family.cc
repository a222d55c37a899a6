#include "kernels/families/cublaslt/cublaslt_family.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "kernels/launch/plan_builder.h"
#include "support/sha256.h"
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
  for (const auto& [operand, matrix] :
       {std::pair(kOperandA, problem.a), std::pair(kOperandB, problem.b),
        std::pair(kOperandD, problem.d)}) {
    const std::string name = plan.operands(operand).name();
    plan::Require(plan, Equal(plan::Leading(operand), matrix.leading),
                  absl::StrCat("the leading dimension of ", name, " is ", matrix.leading));
    if (problem.batch > 1) {
      plan::Require(plan, Equal(plan::BatchStride(operand), matrix.batch_stride()),
                    absl::StrCat("the batches of ", name, " lie back to back"));
    }
    plan::Require(plan, plan::IsMultiple(plan::AddressOf(operand), problem.align_bytes),
                  absl::StrCat(name, " is aligned to ", problem.align_bytes, " bytes"));
  }
}

class Algorithms final : public Family {
 public:
  absl::string_view name() const override { return kName; }

  bool RunsOn(const Target& target) const override { return target.is_gpu(); }

  absl::Status Accepts(const Problem& problem, const Target& /*target*/) const override {
    if (Flops(problem) == 0) return InvalidArgument("it has no algorithm for a size of 0");
    if (problem.d.type != problem.a.type && problem.d.type != AccumulatorType(problem.a.type)) {
      return InvalidArgument("it does not store a product of ", Name(problem.a.type), " as ",
                             Name(problem.d.type));
    }
    return absl::OkStatus();
  }

  std::vector<Knob> Knobs(const Problem& /*problem*/, const Target& /*target*/) const override {
    std::vector<Knob> knobs;
    knobs.reserve(kCublasltAttributes.size());
    for (const CublasltAttribute& attribute : kCublasltAttributes) {
      knobs.push_back({.name = attribute.name, .help = attribute.help});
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
    if (problem.numerics == Numerics::kReproducible && reduction != 0 &&
        reduction != kCublasltComputeTypeReduction) {
      return InvalidArgument("reduction=", reduction,
                             " keeps partial sums in D's type, which reproducible numerics forbid; "
                             "try reduction=",
                             kCublasltComputeTypeReduction);
    }
    return CublasltConfig(algorithm);
  }

  // The attributes say nothing about speed, so configs keep the order that they were given in.
  double EstimateUs(const Problem& /*problem*/, const Target& /*target*/,
                    const Config& /*config*/) const override {
    return 0;
  }

  std::string Source(const Problem& /*problem*/, const Target& /*target*/,
                     const Config& /*config*/) const override {
    return "";
  }

  v1::Plan Plan(const Problem& problem, const Target& target, const Config& config) const override {
    v1::Plan plan = plan::Start(problem);
    RequireSameCall(plan, problem);
    *plan.mutable_scratch_bytes() = plan::Value(CublasltWorkspaceBytes(target.arch)).formula();
    const CublasltAlgorithm algorithm = *AlgorithmOf(config);
    plan.add_steps()->mutable_cublaslt()->mutable_attributes()->insert(algorithm.begin(),
                                                                       algorithm.end());
    return plan;
  }

  std::string Explain(const Problem& problem, const Target& target,
                      const Config& /*config*/) const override {
    const auto operand = [&problem](const char* name, const Matrix& matrix) {
      return absl::StrCat(name, matrix.column_major == problem.d.column_major ? " (N)" : " (T)");
    };
    const std::string a = operand("A", problem.a);
    const std::string b = operand("B", problem.b);
    return absl::StrFormat(
        "call       cublasLtMatmul on %s, summed in %s\n"
        "workspace  %s bytes\n"
        "kernel     the library's own; only a trial shows whether it takes these attributes\n",
        problem.d.column_major ? a + " and " + b : b + " and " + a,
        Name(AccumulatorType(problem.a.type)), WithCommas(CublasltWorkspaceBytes(target.arch)));
  }

  // The kernels change with the library, whose version is in the environment too.
  std::string SourceHash() const override { return Sha256Hex("cublaslt, revision 1"); }
};

}  // namespace

const Family& CublasltFamily() {
  static const Algorithms family;
  return family;
}

Config CublasltConfig(const CublasltAlgorithm& algorithm) {
  Config config{.family = std::string(kName)};
  for (const CublasltAttribute& attribute : kCublasltAttributes) {
    config.Set(attribute.name, absl::StrCat(algorithm.at(attribute.name)));
  }
  return config;
}

}  // namespace hone
