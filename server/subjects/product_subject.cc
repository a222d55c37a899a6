#include "server/subjects/product_subject.h"

#include "kernels/runtime/plan/call.h"
#include "server/subjects/warm_start.h"
#include "support/status.h"

namespace hone {
namespace {

class ProductSearch final : public Strategy {
 public:
  ProductSearch(const SearchTools& tools, const ProductSubject& subject, Scope scope,
                const v1::Job& job, const std::vector<v1::Trial>& outdated)
      : scope_(std::move(scope)), policy_(WarmStart(tools, subject, scope_, job, outdated)) {}

  std::optional<Estimate> Adopt(absl::string_view text) const override {
    return scope_.Adopt(text);
  }
  bool Contains(const Config& config) const override { return scope_.Contains(config); }
  bool HasConfigs() const override { return !scope_.seeds().empty(); }
  // A second config waits behind each compiler, so that none is ever idle.
  size_t Width(size_t compilers, size_t /*out*/, size_t /*ready*/) const override {
    return 2 * compilers;
  }
  std::optional<Estimate> Next() override { return policy_.Next(); }
  void Record(const Estimate& tried, std::optional<double> time_us) override {
    policy_.Record(tried, time_us);
  }
  bool IsWorthTrying(const Config& config) const override { return policy_.IsWorthTrying(config); }
  void Withdraw(const Config& config) override { policy_.Withdraw(config); }
  bool IsWorthWaiting() const override { return policy_.IsWorthWaiting(); }
  bool IsStopgap(const Estimate& tried) const override { return policy_.IsStopgap(tried); }

 private:
  const Scope scope_;
  SearchPolicy policy_;
};

}  // namespace

Subject::Demand ProductSubject::demand() const { return {SpanBytes(problem_), Flops(problem_)}; }

// A layer of experts has two products to tune, and each config has several kernels to compile.
double ProductSubject::default_budget_s() const { return problem_.is_moe() ? 15 : 5; }

SharedSubject ProductSubject::LowEdge() const {
  return problem_.is_range() ? SubjectOf(WithM(problem_, problem_.min_m)) : nullptr;
}

void ProductSubject::Describe(worker::Task& task) const {
  *task.mutable_problem() = ToProto(problem_);
}

absl::Status ProductSubject::Check(const Target& target, const v1::SearchOptions& options) const {
  return Scope::Check(problem_, target, options);
}

absl::StatusOr<std::unique_ptr<Strategy>> ProductSubject::Search(
    const SearchTools& tools, const v1::Job& job, const std::vector<v1::Trial>& outdated) const {
  HONE_ASSIGN_OR_RETURN(Scope scope, Scope::Of(problem_, TargetOf(tools.device), job.options()));
  return std::make_unique<ProductSearch>(tools, *this, std::move(scope), job, outdated);
}

absl::StatusOr<std::vector<Config>> ProductSubject::ConfigsIn(
    const Target& target, const v1::SearchOptions& options) const {
  HONE_ASSIGN_OR_RETURN(const Scope scope, Scope::Of(problem_, target, options));
  std::vector<Config> configs;
  for (const Estimate& seed : scope.seeds()) configs.push_back(seed.config);
  return configs;
}

absl::StatusOr<Config> ProductSubject::FirstGuess(const Target& target) const {
  return BestEstimate(problem_, target);
}

absl::StatusOr<Config> ProductSubject::Complete(const Target& target, const Config& config) const {
  return hone::Complete(problem_, target, config);
}

FamilyTraits ProductSubject::TraitsOf(absl::string_view family) const {
  return hone::TraitsOf(family);
}

absl::Status ProductSubject::CheckMayServe(const Target& target, const Config& config) const {
  return hone::CheckMayServe(**FindFamily(config.family), problem_, target);
}

std::optional<worker::CompileRequest> ProductSubject::Source(const Target& target,
                                                             const Config& config) const {
  const absl::StatusOr<const Family*> family = FindFamily(config.family);
  worker::CompileRequest request;
  if (family.ok()) request.set_source((*family)->Source(problem_, target, config));
  if (request.source().empty()) return std::nullopt;
  return request;
}

std::string ProductSubject::Objection(const worker::CompileReply& build) const {
  if (build.spill_bytes() > 0)
    return absl::StrCat("it spills ", build.spill_bytes(), " bytes of registers");
  return build.serialized() ? "the compiler had to serialise its matrix instructions" : "";
}

v1::Plan ProductSubject::Plan(const Target& target, const Config& config,
                              const worker::CompileReply& /*build*/) const {
  return (*FindFamily(config.family))->Plan(problem_, target, config);
}

bool ProductSubject::NeedsScratch(const v1::Plan& plan) const {
  return Evaluate(plan.scratch_bytes(), CallOf(problem_)) > 0;
}

}  // namespace hone
