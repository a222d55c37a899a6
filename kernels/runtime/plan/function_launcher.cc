#include "kernels/runtime/plan/function_launcher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/runtime/plan/call.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {

absl::StatusOr<std::unique_ptr<FunctionLauncher>> FunctionLauncher::Load(Driver& driver,
                                                                         v1::Plan plan,
                                                                         absl::string_view binary) {
  HONE_RETURN_IF_ERROR(CheckPlan(plan));
  if (plan.kernel().empty()) return absl::FailedPreconditionError("the plan is for a product");
  std::unique_ptr<FunctionLauncher> launcher(new FunctionLauncher(driver, std::move(plan)));
  HONE_ASSIGN_OR_RETURN(launcher->binary_, driver.LoadBinary(binary));
  for (const v1::Step& step : launcher->plan_.steps()) {
    KernelHandle& function = launcher->functions_.emplace_back();
    if (!step.has_function()) continue;
    HONE_ASSIGN_OR_RETURN(function, driver.FindKernel(launcher->binary_, step.function().name(),
                                                      step.function().shared_bytes()));
  }
  return launcher;
}

FunctionLauncher::~FunctionLauncher() {
  if (binary_ != nullptr) driver_.UnloadBinary(binary_);
}

absl::Status FunctionLauncher::Launch(std::span<const void* const> arguments, Stream stream) const {
  HONE_RETURN_IF_ERROR(CheckArguments(arguments));
  for (int i = 0; i < plan_.steps_size(); ++i) {
    const v1::Step& step = plan_.steps(i);
    HONE_RETURN_IF_ERROR(
        step.has_function()
            ? Call(step.function(), functions_[i], arguments, stream)
            : SetVariable(step.variable(), arguments[step.variable().operand()], stream));
  }
  return absl::OkStatus();
}

absl::Status FunctionLauncher::CheckCount(size_t arguments) const {
  if (std::cmp_equal(arguments, plan_.operands_size())) return absl::OkStatus();
  return InvalidArgument("the kernel takes ", Counted(plan_.operands_size(), "argument"), ", not ",
                         arguments);
}

absl::Status FunctionLauncher::CheckArguments(std::span<const void* const> arguments) const {
  HONE_RETURN_IF_ERROR(CheckCount(arguments.size()));
  for (int i = 0; i < plan_.operands_size(); ++i) {
    const v1::Operand& operand = plan_.operands(i);
    if (arguments[i] == nullptr) return InvalidArgument(Quoted(operand.name()), " is null");
    if (!operand.is_scalar() || operand.value().empty()) continue;
    const absl::string_view given(static_cast<const char*>(arguments[i]), operand.bytes());
    if (given == operand.value()) continue;
    return InvalidArgument(Quoted(operand.name()), " is not the value that ", plan_.kernel(),
                           " was verified with; tune it for this one");
  }
  HONE_RETURN_IF_ERROR(CheckAlignment(arguments));
  return CheckNoOverlap(arguments);
}

// An array that is only copied to a variable may lie anywhere.
absl::Status FunctionLauncher::CheckAlignment(std::span<const void* const> arguments) const {
  const int64_t bytes = driver_.ArrayAlignBytes();
  for (const v1::Step& step : plan_.steps()) {
    for (const int position : step.function().operands()) {
      const v1::Operand& operand = plan_.operands(position);
      if (operand.is_scalar() || reinterpret_cast<Address>(arguments[position]) % bytes == 0)
        continue;
      return InvalidArgument(Quoted(operand.name()), " must start at a multiple of ", bytes,
                             " bytes, as it did when the config was verified");
    }
  }
  return absl::OkStatus();
}

// A config is verified on arrays that lie apart, and may order its reads and writes in any way.
absl::Status FunctionLauncher::CheckNoOverlap(std::span<const void* const> arguments) const {
  for (int i = 0; i < plan_.operands_size(); ++i) {
    const v1::Operand& written = plan_.operands(i);
    for (int j = 0; written.is_written() && j < plan_.operands_size(); ++j) {
      const v1::Operand& other = plan_.operands(j);
      const auto first = reinterpret_cast<Address>(arguments[i]);
      const auto second = reinterpret_cast<Address>(arguments[j]);
      if (i == j || other.is_scalar() || first + written.bytes() <= second ||
          second + other.bytes() <= first) {
        continue;
      }
      return InvalidArgument(Quoted(written.name()), " is written, and overlaps ",
                             Quoted(other.name()));
    }
  }
  return absl::OkStatus();
}

absl::Status FunctionLauncher::SetVariable(const v1::VariableStep& step, const void* argument,
                                           Stream stream) const {
  const v1::Operand& operand = plan_.operands(step.operand());
  HONE_ASSIGN_OR_RETURN(const DeviceVariable variable,
                        driver_.FindVariable(binary_, step.name(), stream));
  if (operand.is_scalar() ? operand.bytes() != variable.bytes : operand.bytes() > variable.bytes) {
    return InvalidArgument(Quoted(operand.name()), " has ", Counted(operand.bytes(), "byte"),
                           ", and its variable ", WithCommas(variable.bytes));
  }
  if (!operand.is_scalar()) {
    return driver_.Copy(variable.address, reinterpret_cast<Address>(argument), operand.bytes(),
                        stream);
  }
  // A graph would keep a copy's source, which is gone by then. It keeps a fill's value.
  for (int64_t i = 0; i < operand.bytes(); ++i) {
    HONE_RETURN_IF_ERROR(
        driver_.Fill(variable.address + i, static_cast<const uint8_t*>(argument)[i], 1, stream));
  }
  return absl::OkStatus();
}

absl::Status FunctionLauncher::Call(const v1::FunctionStep& step, KernelHandle function,
                                    std::span<const void* const> arguments, Stream stream) const {
  FunctionGrid grid = {.shared_bytes = static_cast<unsigned>(step.shared_bytes())};
  std::ranges::copy(step.blocks(), grid.blocks.begin());
  std::ranges::copy(step.threads(), grid.threads.begin());
  std::array<const void*, kMaxArguments> parameters;
  size_t count = 0;
  for (const int position : step.operands()) {
    parameters[count++] = plan_.operands(position).is_scalar()
                              ? arguments[position]
                              : static_cast<const void*>(&arguments[position]);
  }
  return driver_.LaunchFunction(function, grid, {parameters.data(), count}, stream);
}

}  // namespace hone
