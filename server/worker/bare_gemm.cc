#include "server/worker/bare_gemm.h"

#include "support/arithmetic.h"

namespace hone {
namespace {

constexpr int64_t kAlignBytes = 256;

class BareGemm final : public Runner {
 public:
  BareGemm(std::unique_ptr<Runner> vendors, const Matrix& product, int64_t batch)
      : vendors_(std::move(vendors)),
        product_(product),
        product_bytes_(RoundUp(product.SpanBytes(batch), kAlignBytes)) {}

  int64_t ScratchBytes(const Call& call) const override {
    return product_bytes_ + vendors_->ScratchBytes(call);
  }

  absl::Status Run(const Call& call, Stream stream) const override {
    Call bare = call;
    bare.tensors[kOperandD] = {call.scratch, product_.leading, product_.batch_stride()};
    bare.scratch += product_bytes_;
    return vendors_->Run(bare, stream);
  }

 private:
  const std::unique_ptr<Runner> vendors_;
  const Matrix product_;
  const int64_t product_bytes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> LoadBareGemm(Station& station, const Problem& problem) {
  if (problem.is_plain()) return nullptr;
  const Problem bare = BareProblem(problem, problem.a.type, problem.d.column_major);
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Runner> vendors, station.LoadFirstPick(bare));
  if (vendors == nullptr) return nullptr;
  return std::make_unique<BareGemm>(std::move(vendors), bare.d, bare.batch);
}

}  // namespace hone
