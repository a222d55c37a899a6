// Runs the plan of a user's kernel.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/v1/plan.pb.h"
#include "kernels/runtime/drivers/driver.h"

namespace hone {

// As a Launcher, it must outlive the work that it enqueued, and the driver must outlive it.
class FunctionLauncher {
 public:
  static absl::StatusOr<std::unique_ptr<FunctionLauncher>> Load(Driver& driver, v1::Plan plan,
                                                                absl::string_view binary);
  FunctionLauncher(const FunctionLauncher&) = delete;
  FunctionLauncher& operator=(const FunctionLauncher&) = delete;
  ~FunctionLauncher();

  const v1::Plan& plan() const { return plan_; }

  absl::Status CheckCount(size_t arguments) const;

  // For each of the plan's operands, an array's address on the device, or a pointer to a scalar's
  // value. Launches share the binary's variables, so those of a plan that sets any must not
  // overlap.
  absl::Status Launch(std::span<const void* const> arguments, Stream stream) const;

 private:
  FunctionLauncher(Driver& driver, v1::Plan plan) : driver_(driver), plan_(std::move(plan)) {}

  absl::Status CheckArguments(std::span<const void* const> arguments) const;
  absl::Status CheckAlignment(std::span<const void* const> arguments) const;
  absl::Status CheckNoOverlap(std::span<const void* const> arguments) const;
  absl::Status SetVariable(const v1::VariableStep& step, const void* argument, Stream stream) const;
  absl::Status Call(const v1::FunctionStep& step, KernelHandle function,
                    std::span<const void* const> arguments, Stream stream) const;

  Driver& driver_;
  v1::Plan plan_;
  BinaryHandle binary_ = nullptr;
  std::vector<KernelHandle> functions_;  // By step.
};

}  // namespace hone
