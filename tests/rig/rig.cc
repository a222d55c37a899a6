#include "tests/rig/rig.h"

#include <utility>

#include "kernels/compile/compile.h"
#include "server/worker/workbench.h"

namespace hone::test {
namespace {

// It verifies, and cannot time.
class HostMemoryTestbed final : public Testbed {
 public:
  explicit HostMemoryTestbed(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  Driver& driver() override { return *driver_; }
  Reference& reference() override { return *reference_; }
  const TestbedLimits& limits() const override { return limits_; }
  absl::StatusOr<std::shared_ptr<void>> Claim() override { return std::shared_ptr<void>(); }
  absl::StatusOr<std::vector<std::string>> VendorConfigs(const Problem&) override {
    return absl::UnimplementedError("");
  }
  absl::StatusOr<Stopwatch> MakeStopwatch(const Burst&) override {
    return absl::UnimplementedError("");
  }
  void Observe(v1::Conditions&) override {}

 private:
  const std::unique_ptr<Driver> driver_;
  const std::unique_ptr<Reference> reference_ = MakeHostReference();
  const TestbedLimits limits_ = {.memory_bytes = HostMemoryBytes()};
};

// Keeps D after the first call, which the workbench makes on integers.
class Recorder final : public Runner {
 public:
  Recorder(const Runner& runner, Driver& driver, std::string& bits)
      : runner_(runner), driver_(driver), bits_(&bits) {}

  int64_t ScratchBytes(const Call& call) const override { return runner_.ScratchBytes(call); }

  absl::Status Run(const Call& call, Stream stream) const override {
    HONE_RETURN_IF_ERROR(runner_.Run(call, stream));
    if (bits_ == nullptr) return absl::OkStatus();
    return driver_.Download(std::as_writable_bytes(std::span(*std::exchange(bits_, nullptr))),
                            call.tensors[kOperandD].address);
  }

 private:
  const Runner& runner_;
  Driver& driver_;
  mutable std::string* bits_;
};

}  // namespace

std::string ToString(const Case& each) {
  return absl::StrCat(ToString(each.problem), " --config ", ToString(each.config));
}

Rig::Rig(std::unique_ptr<Testbed> testbed, Target target, Compiler compiler)
    : testbed_(std::move(testbed)), target_(std::move(target)), compiler_(std::move(compiler)) {}

Rig Rig::OnHost(std::unique_ptr<Driver> driver, Target target, Compiler compiler) {
  return {std::make_unique<HostMemoryTestbed>(std::move(driver)), std::move(target),
          std::move(compiler)};
}

Rig Rig::On(std::unique_ptr<Testbed> testbed, Target target) {
  auto compiler = [arch = target.arch](const std::string& source) -> absl::StatusOr<std::string> {
    worker::CompileRequest request;
    request.set_source(source);
    request.set_arch(arch);
    HONE_ASSIGN_OR_RETURN(const worker::CompileReply reply, Compile(request));
    if (reply.binary().empty()) return absl::InvalidArgumentError(reply.errors());
    return reply.binary();
  };
  return {std::move(testbed), std::move(target), std::move(compiler)};
}

Verdict Rig::Check(const Case& each) {
  Verdict verdict;
  const absl::Status status = Run(each, verdict);
  if (!status.ok()) verdict.fault = std::string(status.message());
  return verdict;
}

absl::StatusOr<std::string> Rig::Binary(const std::string& source) {
  if (!binaries_.contains(source)) {
    HONE_ASSIGN_OR_RETURN(binaries_[source], compiler_(source));
  }
  return binaries_.at(source);
}

absl::StatusOr<std::unique_ptr<Launcher>> Rig::Load(const Case& each) {
  const Problem& problem = each.problem;
  HONE_ASSIGN_OR_RETURN(const Config config, Complete(problem, target_, each.config));
  const Family& family = **FindFamily(config.family);
  HONE_ASSIGN_OR_RETURN(const std::string binary, Binary(family.Source(problem, target_, config)));
  Target planned = target_;
  if (each.cores > 0) planned.cores = each.cores;
  const v1::Plan plan = family.Plan(problem, planned, config);
  HONE_RETURN_IF_ERROR(CheckServes(plan, problem));
  return Launcher::Load(driver(), plan, binary);
}

absl::Status Rig::Run(const Case& each, Verdict& verdict) {
  Problem problem = each.problem;
  problem.warm_cache = true;  // One copy of the operands is enough.
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Launcher> launcher, Load(each));
  const PlanRunner runner(std::move(launcher));
  HONE_ASSIGN_OR_RETURN(const auto workbench, Workbench::Create(*testbed_, problem));
  verdict.integer_bits.resize(problem.d.SpanBytes(problem.batch));
  HONE_ASSIGN_OR_RETURN(verdict.fault,
                        workbench->FindFault(Recorder(runner, driver(), verdict.integer_bits)));
  return absl::OkStatus();
}

}  // namespace hone::test
