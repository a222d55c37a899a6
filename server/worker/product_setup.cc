#include "server/worker/product_setup.h"

#include <utility>

#include "kernels/families/registry.h"
#include "server/worker/bare_gemm.h"
#include "server/worker/openblas.h"
#include "server/worker/workbench.h"
#include "support/status.h"

namespace hone {
namespace {

class ProductSetup final : public Setup {
 public:
  ProductSetup(Testbed& testbed, bool is_on_cpu, std::unique_ptr<Workbench> workbench)
      : testbed_(testbed), is_on_cpu_(is_on_cpu), workbench_(std::move(workbench)) {}

  absl::StatusOr<std::vector<std::string>> VendorConfigs() override {
    return testbed_.VendorConfigs(workbench_->problem());
  }

  absl::StatusOr<std::vector<Calls>> Load(std::span<const worker::Contender* const> contenders,
                                          bool for_race) override {
    std::vector<std::unique_ptr<Runner>> runners;
    for (const worker::Contender* contender : contenders) {
      HONE_ASSIGN_OR_RETURN(runners.emplace_back(), RunnerOf(*contender));
    }
    if (for_race) {
      HONE_ASSIGN_OR_RETURN(std::unique_ptr<Runner> bare, LoadBareGemm(testbed_, *workbench_));
      if (bare != nullptr) runners.push_back(std::move(bare));
    }
    // All of them before any is timed, since a graph keeps the scratch's address.
    std::vector<Calls> calls;
    for (std::unique_ptr<Runner>& runner : runners) {
      HONE_RETURN_IF_ERROR(workbench_->ReserveScratch(*runner));
      calls.push_back(workbench_->CallsOf(std::move(runner)));
    }
    return calls;
  }

  // The reference's bounds lie on the device too.
  bool Recover() override { return false; }

 private:
  absl::StatusOr<std::unique_ptr<Runner>> RunnerOf(const worker::Contender& contender) {
    const Problem& problem = workbench_->problem();
    if (is_on_cpu_ && contender.config() == kOpenblasFamily) return LoadOpenblas(problem);
    HONE_RETURN_IF_ERROR(CheckServes(contender.plan(), problem));
    HONE_ASSIGN_OR_RETURN(std::unique_ptr<Launcher> launcher,
                          Launcher::Load(testbed_.driver(), contender.plan(), contender.binary()));
    return std::make_unique<PlanRunner>(std::move(launcher));
  }

  Testbed& testbed_;
  const bool is_on_cpu_;
  const std::unique_ptr<Workbench> workbench_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Setup>> SetUpProduct(Testbed& testbed, const worker::Task& task) {
  HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemFromProto(task.problem()));
  HONE_ASSIGN_OR_RETURN(auto workbench, Workbench::Create(testbed, problem, task.max_bytes()));
  return std::make_unique<ProductSetup>(testbed, task.device() == kCpuId, std::move(workbench));
}

}  // namespace hone
