#include <algorithm>
#include <map>
#include <span>

#include "kernels/reference/gpu_parameters.cuh"
#include "kernels/reference/reference.h"
#include "kernels/runtime/drivers/device_memory.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace hone {
namespace {

using reference::Faults;
using reference::Sweep;

class GpuReference final : public Reference {
 public:
  GpuReference(Driver& driver, GpuCompiler compile)
      : driver_(driver), compile_(std::move(compile)) {}
  GpuReference(const GpuReference&) = delete;
  GpuReference& operator=(const GpuReference&) = delete;

  ~GpuReference() override {
    if (faults_ != 0) driver_.Free(faults_);
    for (const auto& [source, binary] : binaries_) driver_.UnloadBinary(binary);
  }

  absl::Status Open() {
    HONE_ASSIGN_OR_RETURN(faults_, driver_.Allocate(sizeof(Faults)));
    return absl::OkStatus();
  }

  absl::Status Multiply(const reference::Product& product) override {
    const bool wide = product.a.type == reference::Type::kF64;
    HONE_ASSIGN_OR_RETURN(
        const KernelHandle kernel,
        Find(wide ? kGpuWideProductSource : kGpuProductSource, "reference_product"));
    return Launch(kernel, product.tiles(), product);
  }

  absl::Status Evaluate(const reference::Evaluation& evaluation) override {
    HONE_ASSIGN_OR_RETURN(const DeviceMemory copy,
                          DeviceMemory::Allocate(driver_, sizeof evaluation));
    HONE_RETURN_IF_ERROR(driver_.Upload(copy.address(), std::as_bytes(std::span(&evaluation, 1))));
    const auto launch = [&](const char* name, int64_t items) -> absl::Status {
      HONE_ASSIGN_OR_RETURN(const KernelHandle kernel, Find(kGpuEvaluatorSource, name));
      return Launch(kernel, DivideUp(items, reference::kThreads), copy.address());
    };
    HONE_RETURN_IF_ERROR(launch(evaluation.node_count <= reference::kFewNodes
                                    ? "reference_evaluate_few"
                                    : "reference_evaluate_many",
                                evaluation.elements() * evaluation.pieces()));
    if (evaluation.pieces() > 1)
      HONE_RETURN_IF_ERROR(launch("reference_join", evaluation.elements()));
    return driver_.Synchronize();
  }

  absl::StatusOr<Faults> Run(const Sweep& sweep) override {
    const bool checks = sweep.action != Sweep::Action::kWriteInput;
    const bool compares = sweep.action == Sweep::Action::kCompare;
    HONE_ASSIGN_OR_RETURN(
        const KernelHandle kernel,
        Find(compares ? kGpuComparisonSource : kGpuSweepSource, "reference_sweep"));
    Faults faults = reference::kNoFaults;
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(&faults, 1));
    if (checks) HONE_RETURN_IF_ERROR(driver_.Upload(faults_, bytes));
    HONE_RETURN_IF_ERROR(Launch(kernel, DivideUp(sweep.end - sweep.first, reference::kThreads),
                                reference::SweepParameter{sweep, faults_}));
    if (checks) HONE_RETURN_IF_ERROR(driver_.Download(bytes, faults_));
    return faults;
  }

 private:
  absl::StatusOr<KernelHandle> Find(absl::string_view source, const char* name) {
    if (!binaries_.contains(source)) {
      HONE_ASSIGN_OR_RETURN(const std::string binary, compile_(source));
      HONE_ASSIGN_OR_RETURN(const BinaryHandle loaded, driver_.LoadBinary(binary));
      binaries_[source] = loaded;
    }
    return driver_.FindKernel(binaries_.at(source), name, 0);
  }

  // The kernels loop over whatever a smaller grid leaves.
  template <typename Parameter>
  absl::Status Launch(KernelHandle kernel, int64_t blocks, const Parameter& parameter) {
    constexpr int64_t kMaxBlocks = 1 << 14;
    if (blocks == 0) return absl::OkStatus();
    alignas(kTensorMapAlignBytes) const Parameter aligned = parameter;
    return driver_.Launch(kernel,
                          {.blocks = std::min(blocks, kMaxBlocks), .threads = reference::kThreads},
                          std::as_bytes(std::span(&aligned, 1)), nullptr);
  }

  Driver& driver_;
  const GpuCompiler compile_;
  std::map<absl::string_view, BinaryHandle> binaries_;  // By source.
  Address faults_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reference>> MakeGpuReference(Driver& driver, GpuCompiler compile) {
  auto loaded = std::make_unique<GpuReference>(driver, std::move(compile));
  HONE_RETURN_IF_ERROR(loaded->Open());
  return loaded;
}

}  // namespace hone
