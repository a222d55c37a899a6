#include "server/worker/bare_gemm.h"

#include "hone/v1/problem.pb.h"
#include "support/arithmetic.h"

namespace hone {
namespace {

constexpr int64_t kAlignBytes = 256;

// Whether the vendor's product needs another B than the problem has.
bool NeedsOwnWeights(const Problem& problem) {
  return IsWeightOf(problem.a.type, problem.b.type) || problem.has_parts();
}

absl::StatusOr<Problem> BareProblem(const Problem& problem) {
  v1::Problem message = ToProto(problem);
  message.clear_epilogue();
  message.clear_out_dtype();
  message.clear_ldd();
  message.clear_parts();
  if (IsWeightOf(problem.a.type, problem.b.type)) {
    message.clear_b_dtype();
    message.clear_ldb();
    message.clear_scaling();
    message.clear_scale_dtype();
    message.clear_quantise();
    message.clear_zero_points();
    message.clear_interleaved();
  }
  return ProblemFromProto(message);
}

class BareGemm final : public Runner {
 public:
  BareGemm(std::unique_ptr<Runner> vendors, const Problem& problem, const Problem& bare)
      : vendors_(std::move(vendors)),
        call_(CallOf(bare)),
        product_bytes_(RoundUp(bare.d.SpanBytes(bare.batch), kAlignBytes)) {
    for (const OperandSpec& operand : OperandsOf(bare))
      sources_.push_back(OperandIndex(problem, operand.name));
  }

  // False if they would take more than `max_bytes`.
  absl::StatusOr<bool> MakeWeights(Testbed& testbed, const Problem& bare, int64_t max_bytes) {
    Operand& weights = weights_.emplace(OperandsOf(bare)[kOperandB]);
    copies_ =
        PlanRotation(bare, std::max<int64_t>(weights.copy_bytes(), 1), testbed.limits()).copies;
    if (weights.TotalBytes(1 + copies_) > max_bytes) return false;
    HONE_RETURN_IF_ERROR(weights.Allocate(testbed.driver(), 1 + copies_));
    reference::Sweep spares = weights.Spares();
    spares.data = reference::Data::kRandom;
    HONE_RETURN_IF_ERROR(testbed.reference().Run(spares).status());
    return true;
  }

  int64_t ScratchBytes(const Call& /*call*/) const override {
    return product_bytes_ + vendors_->ScratchBytes(call_);
  }

  absl::Status Run(const Call& call, Stream stream) const override {
    Call bare = call_;
    for (size_t i = 0; i < sources_.size(); ++i)
      bare.tensors[i].address = call.tensors[sources_[i]].address;
    if (weights_) bare.tensors[kOperandB].address = weights_->AddressOf(1 + calls_++ % copies_);
    bare.tensors[kOperandD].address = call.scratch;
    bare.scratch = call.scratch + product_bytes_;
    return vendors_->Run(bare, stream);
  }

 private:
  const std::unique_ptr<Runner> vendors_;
  const Call call_;
  const int64_t product_bytes_;
  std::vector<int> sources_;  // For each of its operands, the problem's.
  std::optional<Operand> weights_;
  int64_t copies_ = 1;
  mutable int64_t calls_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> LoadBareGemm(Testbed& testbed, const Workbench& workbench) {
  const Problem& problem = workbench.problem();
  const bool is_bare = problem.epilogue->text.empty() && SizeBytes(problem.d.type) > 1;
  if (problem.is_moe() || (is_bare && !NeedsOwnWeights(problem))) return nullptr;
  const absl::StatusOr<Problem> bare = BareProblem(problem);
  if (!bare.ok()) return nullptr;
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Runner> vendors, testbed.LoadFirstPick(*bare));
  if (vendors == nullptr) return nullptr;
  auto runner = std::make_unique<BareGemm>(std::move(vendors), problem, *bare);
  if (!NeedsOwnWeights(problem)) return runner;
  HONE_ASSIGN_OR_RETURN(const bool fits,
                        runner->MakeWeights(testbed, *bare, workbench.spare_bytes()));
  return fits ? std::move(runner) : nullptr;
}

}  // namespace hone
