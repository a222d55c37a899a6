#include "server/worker/workbench.h"

#include <algorithm>

#include "server/worker/fault_text.h"
#include "support/arithmetic.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

using reference::Data;
using reference::Role;
using reference::Sweep;

// Random data comes last, so that it is what is left in the inputs for timing.
constexpr std::array kAllData = {Data::kIntegers, Data::kRandom};
constexpr int kEndsPerOutput = 2 * kAllData.size();

// A NaN in every type, so that it spoils any sum that takes in an input's padding. It is not the
// outputs' NaN, or a stray copy of it would go unseen.
constexpr unsigned kInputPoison = 0x7ffa;

// 0xff makes a NaN. Since adding to a NaN can leave its bits alone, the other is a small number,
// and in no type a whole one.
uint8_t OutputPoison(Data data) { return data == Data::kRandom ? 0xff : 0x3d; }

}  // namespace

Rotation PlanRotation(const Problem& problem, int64_t copy_bytes, const StationLimits& limits) {
  const int64_t plenty_bytes = 16 * limits.l2_bytes;
  const auto touched_bytes = static_cast<int64_t>(TrafficBytes(problem));
  if (problem.warm_cache || touched_bytes == 0 || touched_bytes >= plenty_bytes) return {};
  const int64_t wanted = 1 + DivideUp(2 * limits.l2_bytes, touched_bytes);
  const int64_t most = std::clamp<int64_t>(1 + plenty_bytes / copy_bytes, 2, limits.most_calls);
  return {.copies = std::min(wanted, most), .laps = wanted <= most};
}

absl::StatusOr<std::unique_ptr<Workbench>> Workbench::Create(Station& station,
                                                             const Problem& problem) {
  std::unique_ptr<Workbench> workbench(new Workbench(station, problem));
  HONE_RETURN_IF_ERROR(workbench->Allocate());
  HONE_RETURN_IF_ERROR(workbench->ComputeBounds());
  return workbench;
}

Workbench::Workbench(Station& station, const Problem& problem)
    : station_(station), problem_(problem), scratch_(station.driver()) {
  inputs_.push_back({Operand("A", problem.a, problem), Role::kLeft});
  inputs_.push_back({Operand("B", problem.b, problem), Role::kRight});
  outputs_.push_back({Operand("D", problem.d, problem)});
}

absl::Status Workbench::Allocate() {
  std::vector<Operand*> operands;
  int64_t total_bytes = 0;
  for (Input& input : inputs_) operands.push_back(&input.operand);
  for (Output& output : outputs_) {
    operands.push_back(&output.operand);
    total_bytes += kEndsPerOutput * EndBytes(output);
  }
  int64_t copy_bytes = 0;
  for (const Operand* operand : operands) copy_bytes += operand->copy_bytes();
  rotation_ = PlanRotation(problem_, copy_bytes, station_.limits());
  for (const Operand* operand : operands) total_bytes += operand->TotalBytes(rotation_.copies);
  if (total_bytes > station_.limits().memory_bytes) {
    return absl::FailedPreconditionError(absl::StrCat(
        "verifying and timing it takes ", WithCommas(total_bytes), " bytes, and the device has ",
        WithCommas(station_.limits().memory_bytes), "; use a smaller problem"));
  }
  Driver& driver = station_.driver();
  for (Operand* operand : operands)
    HONE_RETURN_IF_ERROR(operand->Allocate(driver, rotation_.copies));
  for (Output& output : outputs_) {
    HONE_ASSIGN_OR_RETURN(output.bounds,
                          DeviceMemory::Allocate(driver, kEndsPerOutput * EndBytes(output)));
  }
  // The outputs' too, so that no sample pays for a page's first use.
  int seed = static_cast<int>(inputs_.size());
  for (const Operand* operand : operands) {
    Sweep spares = operand->Spares();
    spares.data = Data::kRandom;
    spares.seed = seed++;
    HONE_RETURN_IF_ERROR(station_.reference().Run(spares).status());
  }
  return scratch_.Resize(0);
}

absl::Status Workbench::ComputeBounds() {
  for (const Data data : kAllData) {
    HONE_RETURN_IF_ERROR(WriteInputs(data));
    HONE_RETURN_IF_ERROR(station_.reference().Multiply(
        {.a = SweepOf(kOperandA, Sweep::Action::kCheckInput, data).view,
         .b = SweepOf(kOperandB, Sweep::Action::kCheckInput, data).view,
         .tolerance = data == Data::kIntegers ? 0 : Tolerance(problem_),
         .d = BoundsOf(outputs_.front(), data)}));
  }
  return station_.driver().Synchronize();
}

int64_t Workbench::EndBytes(const Output& output) const {
  const Matrix& matrix = output.operand.matrix();
  return PackedAs(matrix.type, matrix).SpanBytes(problem_.batch);
}

reference::Bounds Workbench::BoundsOf(const Output& output, Data data) const {
  const Matrix packed = PackedAs(output.operand.matrix().type, output.operand.matrix());
  const Address low = output.bounds.address() + 2 * EndBytes(output) * static_cast<int>(data);
  return {.low = ViewOf(packed, problem_.batch, low),
          .high = ViewOf(packed, problem_.batch, low + EndBytes(output))};
}

Sweep Workbench::SweepOf(size_t input, Sweep::Action action, Data data) const {
  Sweep sweep = inputs_[input].operand.Guarded(action);
  sweep.poison = kInputPoison;
  sweep.data = data;
  sweep.role = inputs_[input].role;
  sweep.seed = static_cast<int>(input);
  return sweep;
}

absl::Status Workbench::WriteInputs(Data data) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Sweep sweep = SweepOf(i, Sweep::Action::kWriteInput, data);
    HONE_RETURN_IF_ERROR(station_.reference().Run(sweep).status());
  }
  return absl::OkStatus();
}

absl::Status Workbench::ReserveScratch(const Runner& runner) {
  const int64_t bytes = runner.ScratchBytes(CallOn(0));
  if (bytes < 0 || bytes > station_.limits().memory_bytes) {
    return InvalidArgument("the device cannot give it ", WithCommas(bytes), " bytes of scratch");
  }
  return scratch_.Resize(bytes);
}

absl::StatusOr<std::string> Workbench::FindFault(const Runner& runner) {
  HONE_RETURN_IF_ERROR(ReserveScratch(runner));
  for (const Data data : kAllData) {
    HONE_ASSIGN_OR_RETURN(const std::string fault, FindFaultOn(runner, data));
    if (fault.empty()) continue;
    return absl::StrCat(data == Data::kIntegers ? "on integers: " : "on random data: ", fault);
  }
  return std::string();
}

absl::StatusOr<std::string> Workbench::FindFaultOn(const Runner& runner, Data data) {
  const uint8_t poison = OutputPoison(data);
  HONE_RETURN_IF_ERROR(WriteInputs(data));
  HONE_RETURN_IF_ERROR(scratch_.Poison(poison));
  for (const Output& output : outputs_) {
    HONE_RETURN_IF_ERROR(output.operand.PoisonGuarded(station_.driver(), poison));
  }
  HONE_RETURN_IF_ERROR(runner.Run(CallOn(0), nullptr));
  HONE_RETURN_IF_ERROR(station_.driver().Synchronize());

  // A wrong output is often the result of one of the other faults, so it is looked for last.
  HONE_ASSIGN_OR_RETURN(std::string fault, scratch_.FindOverrun());
  for (size_t i = 0; i < inputs_.size() && fault.empty(); ++i) {
    HONE_ASSIGN_OR_RETURN(fault,
                          Check(inputs_[i].operand, SweepOf(i, Sweep::Action::kCheckInput, data)));
  }
  for (size_t i = 0; i < outputs_.size() && fault.empty(); ++i) {
    Sweep sweep = outputs_[i].operand.Guarded(Sweep::Action::kCheckOutput);
    sweep.poison = poison * 0x101U;
    sweep.bounds = BoundsOf(outputs_[i], data);
    HONE_ASSIGN_OR_RETURN(fault, Check(outputs_[i].operand, sweep));
  }
  return fault;
}

absl::StatusOr<std::string> Workbench::Check(const Operand& operand, const Sweep& sweep) {
  HONE_ASSIGN_OR_RETURN(const reference::Faults faults, station_.reference().Run(sweep));
  if (faults.count == 0) return std::string();
  return DescribeFaults(station_.driver(), operand, sweep, faults);
}

Call Workbench::NextCall() {
  next_copy_ = (next_copy_ + 1) % rotation_.copies;
  return CallOn(next_copy_);
}

Call Workbench::CallOn(int64_t copy) const {
  Call call =
      CallOf(problem_, inputs_[kOperandA].operand.AddressOf(copy),
             inputs_[kOperandB].operand.AddressOf(copy), outputs_.front().operand.AddressOf(copy));
  call.scratch = scratch_.address();
  return call;
}

}  // namespace hone
