#include <unistd.h>

#include <chrono>

#include "kernels/families/registry.h"
#include "kernels/runtime/drivers/host_driver.h"
#include "server/worker/openblas.h"
#include "server/worker/testbed.h"
#include "support/status.h"

namespace hone {
namespace {

// Nothing is flushed: every call, whichever contender makes it, takes the copy of the operands that
// has gone unused for longest.
absl::StatusOr<double> TimeBurst(const Burst& burst) {
  HONE_RETURN_IF_ERROR(burst.Enqueue(burst.warm_up_calls, nullptr));
  const auto start = std::chrono::steady_clock::now();
  HONE_RETURN_IF_ERROR(burst.Enqueue(burst.timed_calls, nullptr));
  const auto end = std::chrono::steady_clock::now();
  return std::chrono::duration<double, std::micro>(end - start).count();
}

bool OpenblasMultiplies(const Problem& problem) {
  return OpenblasVersion().ok() && problem.is_plain() && IsWideFloat(problem.b.type) &&
         !problem.is_grouped() && !problem.has_parts();
}

class CpuTestbed final : public Testbed {
 public:
  Driver& driver() override { return *driver_; }
  Reference& reference() override { return *reference_; }
  const TestbedLimits& limits() const override { return limits_; }

  // A CPU is shared with compilers and everything else, so a lock would promise nothing.
  absl::StatusOr<std::shared_ptr<void>> Claim() override { return std::shared_ptr<void>(); }

  absl::StatusOr<std::vector<std::string>> VendorConfigs(const Problem& problem) override {
    if (!OpenblasMultiplies(problem)) return std::vector<std::string>();
    return std::vector<std::string>{std::string(kOpenblasFamily)};
  }

  absl::StatusOr<std::unique_ptr<Runner>> LoadFirstPick(const Problem& problem) override {
    if (!OpenblasMultiplies(problem)) return nullptr;
    return LoadOpenblas(problem);
  }

  absl::StatusOr<Stopwatch> MakeStopwatch(const Burst& burst) override {
    return [burst] { return TimeBurst(burst); };
  }

  void Observe(v1::Conditions& /*conditions*/) override {}

 private:
  std::unique_ptr<Driver> driver_ = MakeHostDriver();
  std::unique_ptr<Reference> reference_ = MakeHostReference();
  // The gap outlasts the spinning of idle threads, OpenBLAS's and our own, so that neither pool
  // takes cores from the other's sample.
  TestbedLimits limits_{.memory_bytes = HostMemoryBytes(),
                        .l2_bytes = HostL2Bytes(),
                        .max_calls = 1 << 16,
                        .trial_span_us = 2000,
                        .idle_factor = 0,
                        .min_idle_us = 1500};
};

}  // namespace

std::unique_ptr<Testbed> OpenCpuTestbed() { return std::make_unique<CpuTestbed>(); }

int64_t HostMemoryBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace hone
