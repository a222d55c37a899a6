// A device, opened for measuring: all that differs between a GPU and the CPU.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <optional>
#include <span>
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hone/v1/device.pb.h"
#include "kernels/problem/problem.h"
#include "kernels/reference/reference.h"
#include "kernels/runtime/drivers/driver.h"
#include "server/worker/runner.h"
#include "support/status.h"

namespace hone {

inline constexpr absl::string_view kCpuId = "cpu";

struct TestbedLimits {
  int64_t memory_bytes = 0;
  int64_t l2_bytes = 0;
  int64_t max_calls = 0;     // In one sample, warm-up included.
  double trial_span_us = 0;  // How long a sample's timed calls should last. Twice that in a race.
  double idle_factor = 0;    // The gap after a sample, as a multiple of the sample's length.
  double min_idle_us = 0;
};

// The calls that make up one sample.
struct Burst {
  // Enqueues one call, on the next copy of the operands.
  std::function<absl::Status(Stream)> call;
  int64_t warm_up_calls = 0;
  int64_t timed_calls = 1;
  bool cold = true;

  absl::Status Enqueue(int64_t calls, Stream stream) const {
    for (int64_t i = 0; i < calls; ++i) HONE_RETURN_IF_ERROR(call(stream));
    return absl::OkStatus();
  }
};

// Runs a burst, and returns the microseconds that its timed calls took together.
using Stopwatch = std::function<absl::StatusOr<double>()>;

class Testbed {
 public:
  virtual ~Testbed() = default;

  virtual Driver& driver() = 0;
  virtual Reference& reference() = 0;
  virtual const TestbedLimits& limits() const = 0;

  // Keeps other workers off the device for as long as the result is held. RESOURCE_EXHAUSTED if
  // one of them does not let go soon.
  virtual absl::StatusOr<std::shared_ptr<void>> Claim() = 0;

  // See PrepareReply.
  virtual absl::StatusOr<std::vector<std::string>> VendorConfigs(const Problem& problem) = 0;

  // The first of those, if it needs nothing compiled. Else null.
  virtual absl::StatusOr<std::unique_ptr<Runner>> LoadFirstPick(const Problem& /*problem*/) {
    return nullptr;
  }

  virtual absl::StatusOr<Stopwatch> MakeStopwatch(const Burst& burst) = 0;

  // Folds the device's present state into the worst seen so far.
  virtual void Observe(v1::Conditions& conditions) = 0;

  // The device's energy counter, if it has one. Another thread may read it during a burst.
  virtual std::optional<double> Joules() const { return std::nullopt; }
};

std::unique_ptr<Testbed> OpenCpuTestbed();

// `id` is an ordinal or a UUID. It starts to compile these sources of the reference at once.
absl::StatusOr<std::unique_ptr<Testbed>> OpenGpuTestbed(
    absl::string_view id, std::span<const absl::string_view> sources = {});

// The host's memory.
int64_t HostMemoryBytes();

}  // namespace hone
