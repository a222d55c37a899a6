#include "server/worker/kernel_setup.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "kernels/runtime/plan/call.h"
#include "kernels/runtime/plan/function_launcher.h"
#include "kernels/user/kernel.h"
#include "server/worker/guarded_array.h"
#include "support/descriptor.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// Each is restored before every sample.
constexpr int64_t kMaxCopiesInPlace = 384;

absl::StatusOr<std::string> Take(const user::Kernel& kernel, const user::Argument& argument,
                                 user::Fill& fill) {
  if (fill.has_data()) return std::move(*fill.mutable_data());
  return user::BytesOf(kernel, argument, fill);
}

class KernelSetup final : public Setup {
 public:
  KernelSetup(Testbed& testbed, KernelKey key) : testbed_(testbed), key_(std::move(key)) {}

  absl::Status Fill(user::Kernel& kernel, int64_t max_bytes) {
    int64_t bytes = 0;
    for (const user::Argument& each : kernel.arguments()) bytes += user::BytesOf(each);
    HONE_RETURN_IF_ERROR(CheckMemory(bytes, max_bytes, testbed_.limits()));
    if (2 * bytes > HostMemoryBytes()) {
      return absl::FailedPreconditionError(
          absl::StrCat("the host keeps a copy of the arguments, and has no room for ",
                       WithCommas(bytes), " bytes"));
    }
    for (user::Argument& argument : *kernel.mutable_arguments()) {
      const auto position = static_cast<int>(scalars_.size());
      absl::StatusOr<std::string> contents = Take(kernel, argument, *argument.mutable_fill());
      HONE_RETURN_IF_ERROR(WithContext(contents.status(), "argument " + Quoted(argument.name())));
      scalars_.emplace_back();
      if (argument.elements() == 0) {
        std::ranges::copy(*contents, reinterpret_cast<char*>(&scalars_.back()));
      } else {
        arrays_.try_emplace(position, testbed_.driver(), argument, position, *std::move(contents));
      }
    }
    return Allocate(max_bytes);
  }

  absl::Status SetAnswers(user::Kernel& kernel, const worker::Task& task) {
    if (task.has_reference()) {
      HONE_ASSIGN_OR_RETURN(const auto reference, LauncherOf(task.reference()));
      const absl::Status status = RunOnce(*reference).status();
      if (absl::IsResourceExhausted(status)) return status;
      if (!status.ok())
        return absl::FailedPreconditionError(
            absl::StrCat("the reference config: ", status.message()));
    }
    for (user::Answer& answer : *kernel.mutable_check()->mutable_answers()) {
      GuardedArray& array = arrays_.at(answer.argument());
      if (!answer.has_values() && !task.has_reference())
        return absl::InternalError("the task lacks its reference config");
      HONE_ASSIGN_OR_RETURN(std::string values,
                            answer.has_values() ? Take(kernel, kernel.arguments(answer.argument()),
                                                       *answer.mutable_values())
                                                : array.Download());
      HONE_RETURN_IF_ERROR(array.Expect(std::move(values), answer));
    }
    is_sound_ = false;
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> VendorConfigs() override {
    return std::vector<std::string>();
  }

  absl::StatusOr<std::vector<Calls>> Load(std::span<const worker::Contender* const> contenders,
                                          bool /*for_race*/) override {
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
           .may_keep_state = true});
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
  Rotation rotation_;
  int64_t call_ = 0;
  bool is_sound_ = false;  // Whether the device holds what the arrays last uploaded.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Setup>> SetUpKernel(Testbed& testbed, const worker::Task& task) {
  HONE_ASSIGN_OR_RETURN(const SubjectKey key, KeyFromProto(task.problem()));
  user::Kernel kernel;
  const Descriptor file(open(task.kernel_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!kernel.ParseFromFileDescriptor(file.get()))
    return absl::DataLossError("the daemon's copy of the kernel cannot be read; send it again");
  auto setup = std::make_unique<KernelSetup>(testbed, *key.kernel());
  HONE_RETURN_IF_ERROR(setup->Fill(kernel, task.max_bytes()));
  HONE_RETURN_IF_ERROR(setup->SetAnswers(kernel, task));
  return setup;
}

}  // namespace hone
