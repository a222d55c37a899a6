#include "server/worker/kernel_setup.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "kernels/runtime/plan/call.h"
#include "kernels/runtime/plan/function_launcher.h"
#include "kernels/user/kernel.h"
#include "kernels/user/kernel_file.h"
#include "server/worker/guarded_array.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// Each is restored before every sample.
constexpr int64_t kMaxCopiesInPlace = 384;

absl::Status Expand(const user::Kernel& kernel, const user::Argument& argument, user::Fill& fill) {
  if (fill.has_data()) return absl::OkStatus();
  absl::StatusOr<std::string> bytes = user::BytesOf(kernel, argument, fill);
  HONE_RETURN_IF_ERROR(WithContext(bytes.status(), "argument " + Quoted(argument.name())));
  fill.set_data(*std::move(bytes));
  return absl::OkStatus();
}

class KernelSetup final : public Setup {
 public:
  KernelSetup(Testbed& testbed, KernelKey key) : testbed_(testbed), key_(std::move(key)) {}

  absl::Status Fill(user::Kernel kernel, int64_t max_bytes) {
    for (user::Argument& argument : *kernel.mutable_arguments()) {
      const auto position = static_cast<int>(scalars_.size());
      std::string& contents = *argument.mutable_fill()->mutable_data();
      scalars_.emplace_back();
      if (argument.elements() == 0) {
        std::ranges::copy(contents, reinterpret_cast<char*>(&scalars_.back()));
      } else {
        arrays_.try_emplace(position, testbed_.driver(), argument, position, std::move(contents));
      }
    }
    for (user::Answer& answer : *kernel.mutable_check()->mutable_answers()) {
      if (!answer.has_values()) {
        awaited_.push_back(answer);
        continue;
      }
      HONE_RETURN_IF_ERROR(
          arrays_.at(answer.argument())
              .Expect(std::move(*answer.mutable_values()->mutable_data()), answer));
    }
    return Allocate(max_bytes);
  }

  absl::Status TakeReference(const worker::Contender& reference) override {
    if (awaited_.empty()) return absl::OkStatus();
    is_sound_ = false;
    for (const auto& [position, array] : arrays_) HONE_RETURN_IF_ERROR(array.BlankGuards());
    const absl::StatusOr<std::unique_ptr<FunctionLauncher>> launcher = LauncherOf(reference);
    const absl::Status status = launcher.ok() ? RunOnce(**launcher).status() : launcher.status();
    if (absl::IsResourceExhausted(status)) return status;
    if (!status.ok())
      return absl::FailedPreconditionError(
          absl::StrCat("the reference config: ", status.message()));
    for (const user::Answer& answer : std::exchange(awaited_, {}))
      HONE_RETURN_IF_ERROR(arrays_.at(answer.argument()).ExpectPresentValues(answer));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> VendorConfigs() override {
    return std::vector<std::string>();
  }

  absl::StatusOr<std::vector<Calls>> Load(std::span<const worker::Contender* const> contenders,
                                          bool /*for_race*/) override {
    if (!awaited_.empty()) return absl::InternalError("the task lacks its reference config");
    HONE_RETURN_IF_ERROR(Mend());
    std::vector<Calls> calls;
    for (const worker::Contender* contender : contenders) {
      HONE_ASSIGN_OR_RETURN(const std::shared_ptr<const FunctionLauncher> launcher,
                            LauncherOf(*contender));
      calls.push_back(
          {.verify = [this, launcher] { return Verify(*launcher); },
           .next = [this, launcher](Stream stream) { return Launch(*launcher, ++call_, stream); },
           .restore = [this] { return Restore(); },
           .rotation = rotation_,
           .cold = !key_.warm_cache,
           .may_keep_state = true,
           .has_quick_trials = true});
    }
    return calls;
  }

  // Verify() has noted whether the config ran, and so whether the arrays need mending.
  bool Recover() override { return true; }

 private:
  // No call may see what an earlier one left of an array that is changed in place, so a sample
  // uses each copy of it once.
  absl::Status Allocate(int64_t max_bytes) {
    int64_t copy_bytes = 0;
    bool has_in_place = false;
    for (const auto& [position, array] : arrays_) {
      copy_bytes += array.copy_bytes();
      has_in_place |= array.is_in_place();
    }
    const Rotation cold = PlanRotation(copy_bytes, copy_bytes, testbed_.limits());
    rotation_ = key_.warm_cache ? Rotation() : cold;
    if (has_in_place) {
      const int64_t copies =
          key_.warm_cache ? testbed_.limits().l2_bytes / 2 / copy_bytes : cold.copies;
      rotation_ = {std::clamp<int64_t>(copies, 2, kMaxCopiesInPlace), /*laps=*/false};
    }
    const auto copies_of = [&](const GuardedArray& array) {
      if (array.is_in_place()) return rotation_.copies;
      return key_.warm_cache ? 1 : std::min(cold.copies, rotation_.copies);
    };
    int64_t bytes = 0;
    for (const auto& [position, array] : arrays_) bytes += array.TotalBytes(copies_of(array));
    HONE_RETURN_IF_ERROR(CheckMemory(bytes, max_bytes, testbed_.limits()));
    for (auto& [position, array] : arrays_) HONE_RETURN_IF_ERROR(array.Allocate(copies_of(array)));
    return Mend();
  }

  absl::Status Mend() {
    if (is_sound_) return absl::OkStatus();
    for (auto& [position, array] : arrays_) HONE_RETURN_IF_ERROR(array.Upload());
    is_sound_ = true;
    return absl::OkStatus();
  }

  absl::Status Restore() const {
    for (const auto& [position, array] : arrays_) HONE_RETURN_IF_ERROR(array.Restore());
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<FunctionLauncher>> LauncherOf(const worker::Contender& contender) {
    HONE_RETURN_IF_ERROR(CheckServes(contender.plan(), key_));
    return FunctionLauncher::Load(testbed_.driver(), contender.plan(), contender.binary());
  }

  absl::Status Launch(const FunctionLauncher& launcher, int64_t call, Stream stream) {
    arguments_.resize(scalars_.size());
    for (size_t i = 0; i < scalars_.size(); ++i) arguments_[i] = &scalars_[i];
    for (const auto& [position, array] : arrays_) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      arguments_[position] = reinterpret_cast<const void*>(array.AddressOf(call));
    }
    return launcher.Launch(arguments_, stream);
  }

  // Returns its microseconds.
  absl::StatusOr<double> RunOnce(const FunctionLauncher& launcher) {
    for (const auto& [position, array] : arrays_) HONE_RETURN_IF_ERROR(array.Reset());
    HONE_RETURN_IF_ERROR(testbed_.driver().Synchronize());
    const auto start = std::chrono::steady_clock::now();
    HONE_RETURN_IF_ERROR(Launch(launcher, 0, nullptr));
    HONE_RETURN_IF_ERROR(testbed_.driver().Synchronize());
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
  }

  absl::StatusOr<Verdict> Verify(const FunctionLauncher& launcher) {
    HONE_ASSIGN_OR_RETURN(const double call_us, RunOnce(launcher));
    // A wrong output is often the result of a changed input, so outputs come last.
    for (const bool outputs : {false, true}) {
      for (const auto& [position, array] : arrays_) {
        if (array.is_written() != outputs) continue;
        HONE_ASSIGN_OR_RETURN(std::string fault, array.FindFault(testbed_.reference()));
        if (fault.empty()) continue;
        is_sound_ = false;
        return Verdict{std::move(fault)};
      }
    }
    return Verdict{.call_us = call_us};
  }

  Testbed& testbed_;
  const KernelKey key_;
  std::map<int, GuardedArray> arrays_;  // By position among the arguments.
  std::vector<uint64_t> scalars_;       // The same, with a zero for each array.
  std::vector<const void*> arguments_;
  std::vector<user::Answer> awaited_;  // Those that the reference config has yet to give.
  Rotation rotation_;
  int64_t call_ = 0;
  bool is_sound_ = false;  // Whether the device holds what the arrays last uploaded.
};

}  // namespace

absl::StatusOr<user::Kernel> LoadKernel(const worker::Task& task) {
  HONE_ASSIGN_OR_RETURN(user::Kernel kernel, user::ReadSerialised(task.kernel_path()));
  int64_t bytes = 0;
  for (const user::Argument& each : kernel.arguments()) bytes += user::BytesOf(each);
  if (2 * bytes > HostMemoryBytes()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the host keeps the arguments and answers, and has no room for ",
                     WithCommas(bytes), " bytes of them"));
  }
  for (user::Argument& argument : *kernel.mutable_arguments())
    HONE_RETURN_IF_ERROR(Expand(kernel, argument, *argument.mutable_fill()));
  for (user::Answer& answer : *kernel.mutable_check()->mutable_answers()) {
    if (!answer.has_values()) continue;
    HONE_RETURN_IF_ERROR(
        Expand(kernel, kernel.arguments(answer.argument()), *answer.mutable_values()));
  }
  return kernel;
}

absl::StatusOr<std::unique_ptr<Setup>> SetUpKernel(Testbed& testbed, const worker::Task& task,
                                                   user::Kernel kernel) {
  HONE_ASSIGN_OR_RETURN(const SubjectKey key, KeyFromProto(task.problem()));
  auto setup = std::make_unique<KernelSetup>(testbed, *key.kernel());
  HONE_RETURN_IF_ERROR(setup->Fill(std::move(kernel), task.max_bytes()));
  return setup;
}

}  // namespace hone
