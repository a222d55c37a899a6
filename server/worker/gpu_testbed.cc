#include <future>
#include <map>
#include <utility>

#include "kernels/compile/compile.h"
#include "kernels/families/cublaslt/family.h"
#include "kernels/runtime/drivers/cuda_driver.h"
#include "kernels/runtime/drivers/device_memory.h"
#include "server/worker/gpu_lock.h"
#include "server/worker/nvml.h"
#include "server/worker/testbed.h"
#include "support/status.h"
#include "support/worker_process.h"

namespace hone {
namespace {

absl::StatusOr<std::string> CompileReference(const std::string& arch, absl::string_view source) {
  worker::CompileRequest request;
  request.set_source(std::string(source));
  request.set_arch(arch);
  HONE_ASSIGN_OR_RETURN(const worker::CompileReply reply, Compile(request));
  if (!reply.binary().empty()) return reply.binary();
  return absl::InternalError("the reference does not compile: " + reply.errors());
}

class GpuTestbed final : public Testbed {
 public:
  explicit GpuTestbed(Gpu gpu)
      : gpu_(std::move(gpu)),
        // The idle gaps keep a GPU under its power cap, at which contenders can change places.
        limits_{.memory_bytes = gpu_.memory_bytes,
                .l2_bytes = gpu_.l2_bytes,
                .max_calls = 384,
                .trial_span_us = 500,
                .idle_factor = 3} {}

  // Making a context and each compile take about a second, so they all overlap.
  absl::Status Open(std::span<const absl::string_view> sources) {
    for (const absl::string_view source : sources)
      compiling_[source] = std::async(std::launch::async, CompileReference, gpu_.arch, source);
    HONE_ASSIGN_OR_RETURN(driver_, OpenGpu(gpu_));
    HONE_ASSIGN_OR_RETURN(flush_, DeviceMemory::Allocate(*driver_, 2 * gpu_.l2_bytes));
    const auto compile = [this](absl::string_view source) {
      auto started = compiling_.extract(source);
      return started ? started.mapped().get() : CompileReference(gpu_.arch, source);
    };
    HONE_ASSIGN_OR_RETURN(reference_, MakeGpuReference(*driver_, compile));
    return absl::OkStatus();
  }

  Driver& driver() override { return *driver_; }
  Reference& reference() override { return *reference_; }
  const TestbedLimits& limits() const override { return limits_; }

  absl::StatusOr<std::shared_ptr<void>> Claim() override {
    return LockGpu(gpu_.uuid, absl::ToChronoMilliseconds(kGpuLockPatience));
  }

  absl::StatusOr<std::vector<std::string>> VendorConfigs(const Problem& problem) override {
    std::vector<std::string> configs;
    if (!CublasltVersion().ok() || !CublasltFamily().Accepts(problem, {.arch = gpu_.arch}).ok()) {
      return configs;
    }
    for (const CublasltQuery& query : CublasltQueries(problem, {.arch = gpu_.arch})) {
      HONE_ASSIGN_OR_RETURN(const auto algorithms,
                            driver_->CublasltAlgorithms(problem, query.call));
      for (size_t i = 0; i < std::min(algorithms.size(), query.max_algorithms); ++i) {
        configs.push_back(ToString(CublasltConfig(algorithms[i], query.fused)));
      }
    }
    return configs;
  }

  absl::StatusOr<std::unique_ptr<Runner>> LoadFirstPick(const Problem& problem) override {
    HONE_ASSIGN_OR_RETURN(const std::vector<std::string> configs, VendorConfigs(problem));
    if (configs.empty()) return nullptr;
    const Config config = *ParseConfig(configs[0]);
    if (!CublasltFamily().Source(problem, {.arch = gpu_.arch}, config).empty()) return nullptr;
    const v1::Plan plan = CublasltFamily().Plan(problem, {.arch = gpu_.arch}, config);
    HONE_ASSIGN_OR_RETURN(std::unique_ptr<Launcher> launcher, Launcher::Load(*driver_, plan, ""));
    return std::make_unique<PlanRunner>(std::move(launcher));
  }

  // A graph holds the addresses that it was captured with, so it cannot steer clear of the copies
  // that the last contender used. The L2 is overwritten before each replay instead.
  absl::StatusOr<Stopwatch> MakeStopwatch(const Burst& burst) override {
    HONE_ASSIGN_OR_RETURN(
        const std::shared_ptr<TimedGraph> graph,
        driver_->Capture([&](Stream stream) { return burst.Enqueue(burst.warm_up_calls, stream); },
                         [&](Stream stream) { return burst.Enqueue(burst.timed_calls, stream); }));
    return [this, graph, cold = burst.cold]() -> absl::StatusOr<double> {
      if (cold) HONE_RETURN_IF_ERROR(driver_->Fill(flush_.address(), 1, flush_.bytes(), nullptr));
      return graph->Replay();
    };
  }

  void Observe(v1::Conditions& conditions) override { nvml_.Observe(conditions); }
  std::optional<double> Joules() const override { return nvml_.Joules(); }

 private:
  const Gpu gpu_;
  const TestbedLimits limits_;
  const NvmlDevice nvml_{gpu_.uuid};
  std::map<absl::string_view, std::future<absl::StatusOr<std::string>>> compiling_;  // By source.
  std::unique_ptr<CudaDriver> driver_;
  std::unique_ptr<Reference> reference_;
  DeviceMemory flush_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Testbed>> OpenGpuTestbed(
    absl::string_view id, std::span<const absl::string_view> sources) {
  HONE_ASSIGN_OR_RETURN(Gpu gpu, FindGpu(id));
  auto testbed = std::make_unique<GpuTestbed>(std::move(gpu));
  HONE_RETURN_IF_ERROR(testbed->Open(sources));
  return testbed;
}

}  // namespace hone
