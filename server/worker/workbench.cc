#include "server/worker/workbench.h"

#include <algorithm>

#include "kernels/problem/moe.h"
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

Role RoleOf(const Problem& problem, int slot, const OperandSpec& spec) {
  if (spec.is_tiled) return Role::kBlockScales;
  if (problem.is_moe() && spec.name == kDown) return Role::kRight;
  const bool scales_weights =
      spec.name == kScaleOfB || (problem.is_moe() && spec.name == kScaleOfDown);
  if (scales_weights && problem.grids().b.Exists()) {
    if (IsBlockScaled(problem.b.type)) return Role::kBlockScales;
    if (problem.scaling.type != DType::kF32)
      return problem.b.type == DType::kS8 ? Role::kWeightScales : Role::kFineWeightScales;
  }
  if (slot == kOperandA) return Role::kLeft;
  if (std::ranges::count(PartsOfB(problem), slot, &PartOfB::operand) > 0) return Role::kRight;
  const std::vector<epilogue::Tensor>& tensors = problem.epilogue->tensors;
  const size_t tensor = slot - kOperandD;
  return tensor < tensors.size() && tensors[tensor].port.IsRowSum() ? Role::kRowTerms
                                                                    : Role::kOfEpilogue;
}

}  // namespace

Rotation PlanRotation(const Problem& problem, int64_t copy_bytes, const TestbedLimits& limits) {
  if (problem.warm_cache) return {};
  return PlanRotation(static_cast<int64_t>(TrafficBytes(problem)), copy_bytes, limits);
}

absl::StatusOr<std::unique_ptr<Workbench>> Workbench::Create(Testbed& testbed,
                                                             const Problem& problem,
                                                             int64_t max_bytes) {
  std::unique_ptr<Workbench> workbench(new Workbench(testbed, problem));
  HONE_RETURN_IF_ERROR(workbench->Allocate(max_bytes));
  HONE_RETURN_IF_ERROR(workbench->ComputeBounds());
  return workbench;
}

Workbench::Workbench(Testbed& testbed, const Problem& problem)
    : testbed_(testbed), problem_(problem), call_(CallOf(problem)), scratch_(testbed.driver()) {
  for (const OperandSpec& spec : OperandsOf(problem)) {
    const auto slot = static_cast<int>(slots_.size());
    const bool has_tokens = problem.is_moe() && slot == kOperandA;
    slots_.push_back({Operand(spec), spec.is_output, RoleOf(problem, slot, spec),
                      has_tokens ? MoeOracle::HalvingsOfA(problem) : 0});
  }
}

absl::Status Workbench::Allocate(int64_t max_bytes) {
  const auto bounds_bytes = [](const Slot& slot) {
    return slot.is_output
               ? kEndsPerOutput * PackedBytes(slot.operand.matrix(), slot.operand.batch())
               : 0;
  };
  int64_t copy_bytes = 0;
  for (const Slot& slot : slots_) copy_bytes += slot.operand.copy_bytes();
  rotation_ = PlanRotation(problem_, copy_bytes, testbed_.limits());
  int64_t total_bytes =
      problem_.is_moe() ? MoeOracle::Bytes(problem_) : AccumulatorBoundsBytes(problem_);
  for (const Slot& slot : slots_)
    total_bytes += slot.operand.TotalBytes(rotation_.copies) + bounds_bytes(slot);
  HONE_RETURN_IF_ERROR(CheckMemory(total_bytes, max_bytes, testbed_.limits()));
  max_scratch_bytes_ = max_bytes > 0 ? max_bytes - total_bytes : testbed_.limits().memory_bytes;
  Driver& driver = testbed_.driver();
  int seed = static_cast<int>(slots_.size());
  for (Slot& slot : slots_) {
    HONE_RETURN_IF_ERROR(slot.operand.Allocate(driver, rotation_.copies));
    if (slot.is_output) {
      HONE_ASSIGN_OR_RETURN(slot.bounds, DeviceMemory::Allocate(driver, bounds_bytes(slot)));
    }
    // The outputs' too, so that no sample pays for a page's first use.
    Sweep spares = slot.operand.Spares();
    spares.data = Data::kRandom;
    spares.role = slot.role;
    spares.seed = seed++;
    spares.halvings = slot.halvings;
    HONE_RETURN_IF_ERROR(testbed_.reference().Run(spares).status());
  }
  if (problem_.is_moe()) {
    HONE_ASSIGN_OR_RETURN(moe_, MoeOracle::Create(testbed_, problem_));
  } else {
    HONE_ASSIGN_OR_RETURN(indices_[0], IndexTables::Upload(driver, AwkwardRouting(problem_)));
    HONE_ASSIGN_OR_RETURN(indices_[1], IndexTables::Upload(driver, StatedRouting(problem_)));
  }
  return scratch_.Resize(0);
}

absl::Status Workbench::ComputeBounds() {
  HONE_ASSIGN_OR_RETURN(
      const DeviceMemory acc,
      DeviceMemory::Allocate(testbed_.driver(), moe_ ? 0 : AccumulatorBoundsBytes(problem_)));
  for (const Data data : kAllData) {
    HONE_RETURN_IF_ERROR(WriteInputs(data));
    const std::vector<reference::Bounds> operands = AllBounds(data);
    HONE_RETURN_IF_ERROR(moe_ ? moe_->BoundHidden({data, operands})
                              : hone::ComputeBounds(testbed_, problem_, {data, operands},
                                                    indices_.at(static_cast<size_t>(data)),
                                                    ToleranceOn(data, problem_), acc.address()));
  }
  return testbed_.driver().Synchronize();
}

Address Workbench::IndicesOf(size_t slot, Data data) const {
  const std::string& name = slots_[slot].operand.name();
  if (moe_) return name == kTopkIds ? moe_->IdsOf(data) : 0;
  return indices_.at(static_cast<size_t>(data)).AddressOf(name);
}

// An input is its own bounds.
reference::Bounds Workbench::BoundsOf(size_t slot, Data data) const {
  const Operand& operand = slots_[slot].operand;
  const reference::View own = ViewOf(operand.matrix(), operand.batch(), operand.AddressOf(0));
  if (!slots_[slot].is_output) return {own, own};
  const int64_t offset =
      2 * PackedBytes(operand.matrix(), operand.batch()) * static_cast<int>(data);
  return BoundsAt(slots_[slot].bounds.address() + offset, operand.matrix(), operand.batch());
}

std::vector<reference::Bounds> Workbench::AllBounds(Data data) const {
  std::vector<reference::Bounds> all;
  all.reserve(slots_.size());
  for (size_t i = 0; i < slots_.size(); ++i) all.push_back(BoundsOf(i, data));
  return all;
}

Sweep Workbench::SweepOf(size_t slot, Sweep::Action action, Data data) const {
  Sweep sweep = slots_[slot].operand.Guarded(action);
  sweep.poison = slots_[slot].is_output ? OutputPoison(data) * 0x101U : kInputPoison;
  sweep.data = data;
  sweep.role = slots_[slot].role;
  sweep.seed = static_cast<int>(slot);
  sweep.halvings = slots_[slot].halvings;
  if (sweep.role == Role::kBlockScales && IsBlockScaled(problem_.a.type)) {
    sweep.lines = slots_[slot].operand.name() == kScaleOfA ? problem_.a.rows : problem_.n();
    sweep.blocks = DivideUp(problem_.k(), problem_.grids().a.depth);
  }
  sweep.bounds = BoundsOf(slot, data);
  const std::vector<epilogue::Tensor>& tensors = problem_.epilogue->tensors;
  if (const size_t i = slot - kOperandD;
      i < tensors.size() && tensors[i].is_output() && tensors[i].port.HasRows())
    sweep.row_groups = indices_.at(static_cast<size_t>(data)).origins().groups;
  if (const Address indices = IndicesOf(slot, data)) {
    sweep.role = Role::kIndices;
    sweep.bounds.low.address = indices;
  }
  return sweep;
}

absl::Status Workbench::WriteInputs(Data data) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].is_output) continue;
    const Sweep sweep = SweepOf(i, Sweep::Action::kWriteInput, data);
    HONE_RETURN_IF_ERROR(testbed_.reference().Run(sweep).status());
  }
  return absl::OkStatus();
}

absl::Status Workbench::ReserveScratch(const Runner& runner) {
  const int64_t bytes = runner.ScratchBytes(CallOn(0));
  if (bytes < 0 || bytes > testbed_.limits().memory_bytes) {
    return InvalidArgument("the device cannot give it ", WithCommas(bytes), " bytes of scratch");
  }
  if (bytes > max_scratch_bytes_) {
    return InvalidArgument("its ", WithCommas(bytes),
                           " bytes of scratch are more than honed's --max-device-mib leaves");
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
  for (const Slot& slot : slots_) {
    if (slot.is_output) HONE_RETURN_IF_ERROR(slot.operand.PoisonGuarded(testbed_.driver(), poison));
  }
  if (problem_.constant_b) HONE_RETURN_IF_ERROR(testbed_.driver().Synchronize());
  HONE_RETURN_IF_ERROR(runner.Run(CallOn(0, data), nullptr));
  HONE_RETURN_IF_ERROR(testbed_.driver().Synchronize());

  // A wrong output is often the result of one of the other faults, so it is looked for last.
  HONE_ASSIGN_OR_RETURN(std::string fault, scratch_.FindOverrun());
  if (!fault.empty()) return fault;
  HONE_ASSIGN_OR_RETURN(fault, CheckAll(/*outputs=*/false, data));
  if (fault.empty() && moe_) {
    HONE_ASSIGN_OR_RETURN(fault,
                          moe_->CheckHiddenAndBoundD({data, AllBounds(data)}, scratch_.address()));
  }
  return fault.empty() ? CheckAll(/*outputs=*/true, data) : fault;
}

absl::StatusOr<std::string> Workbench::CheckAll(bool outputs, Data data) {
  const auto action = outputs ? Sweep::Action::kCheckOutput : Sweep::Action::kCheckInput;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].is_output != outputs) continue;
    const Sweep sweep = SweepOf(i, action, data);
    HONE_ASSIGN_OR_RETURN(const reference::Faults faults, testbed_.reference().Run(sweep));
    if (faults.count > 0)
      return DescribeFaults(testbed_.driver(), slots_[i].operand, sweep, faults);
  }
  return std::string();
}

Call Workbench::NextCall() {
  next_copy_ = (next_copy_ + 1) % rotation_.copies;
  return CallOn(next_copy_);
}

Calls Workbench::CallsOf(std::shared_ptr<const Runner> runner) {
  return {.verify = [this, runner]() -> absl::StatusOr<Verdict> {
            HONE_ASSIGN_OR_RETURN(std::string fault, FindFault(*runner));
            return Verdict{std::move(fault)};
          },
          .next = [this, runner = std::move(runner)](
                      Stream stream) { return runner->Run(NextCall(), stream); },
          .rotation = rotation_,
          .cold = !problem_.warm_cache};
}

Call Workbench::CallOn(int64_t copy, Data data) const {
  Call call = call_;
  for (size_t i = 0; i < slots_.size(); ++i) {
    // Only the first copy of indices has any meaning.
    call.tensors[i].address = slots_[i].operand.AddressOf(IndicesOf(i, data) == 0 ? copy : 0);
  }
  call.scratch = scratch_.address();
  call.alpha = TestCall{data}.alpha();
  call.beta = TestCall{data}.beta();
  return call;
}

}  // namespace hone
