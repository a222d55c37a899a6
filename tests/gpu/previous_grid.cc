#include "tests/gpu/previous_grid.h"

#include <array>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "kernels/runtime/drivers/device_memory.h"

namespace hone::test {
namespace {

constexpr int kAlignBytes = 256;

constexpr const char* kSource = R"(
#include "kernels/device/ptx/grid.cuh"
#include "kernels/device/ptx/memory.cuh"
namespace hone::device {
struct Previous {
  static constexpr int kThreads = 1;
  static constexpr int kBlocksPerSm = 1;
  struct Range { Vector<U32, 4>* first; Vector<U32, 4>* end; };
  struct Params { Range all; Range kept[4]; };
  HONE_DEVICE static void Run(const Params& params) {
    AllowNextGrid();
    for (auto* at = params.all.first; at < params.all.end; ++at) {
      const auto value = LoadGlobal(at);
      bool is_kept = false;
      for (const Range& kept : params.kept) is_kept |= at >= kept.first && at < kept.end;
      if (!is_kept) StoreGlobal(at, value);
    }
  }
};
HONE_KERNEL(previous, Previous)
})";

struct Range {
  Address first;
  Address end;
};

struct Params {
  Range all;
  std::array<Range, kPartsOfB.size()> kept;
};

// The groups are even, and each row of D goes to its own place.
absl::Status UploadIndices(Driver& driver, const Problem& problem, const Call& call) {
  const auto upload = [&](const char* name, const std::vector<int32_t>& values) {
    const int operand = OperandIndex(problem, name);
    if (operand == 0) return absl::OkStatus();
    return driver.Upload(call.tensors[operand].address, std::as_bytes(std::span(values)));
  };
  std::vector<int32_t> ends(problem.groups);
  for (int group = 0; group < problem.groups; ++group)
    ends[group] = static_cast<int32_t>(problem.m() * (group + 1) / problem.groups);
  HONE_RETURN_IF_ERROR(upload(kGroupEnds, ends));
  std::vector<int32_t> rows(problem.m());
  std::iota(rows.begin(), rows.end(), 0);
  return upload(kRowsOfD, rows);
}

}  // namespace

absl::Status RunAfterPreviousGrid(Rig& rig, const Case& each, bool writes_b) {
  Driver& driver = rig.driver();
  HONE_ASSIGN_OR_RETURN(const auto launcher, rig.Load(each));
  if (!launcher->plan().steps(0).kernel().overlaps_previous()) return absl::OkStatus();

  // One allocation holds the operands, and then the scratch memory.
  std::vector<int64_t> offsets = {0};
  for (const OperandSpec& operand : OperandsOf(each.problem)) {
    offsets.push_back(offsets.back() +
                      RoundUp(operand.matrix.SpanBytes(operand.batch), kAlignBytes));
  }
  Call call = CallOf(each.problem);
  const int64_t bytes = offsets.back() + RoundUp(launcher->ScratchBytes(call), kAlignBytes);
  HONE_ASSIGN_OR_RETURN(const DeviceMemory memory, DeviceMemory::Allocate(driver, bytes));
  for (size_t i = 0; i + 1 < offsets.size(); ++i)
    call.tensors[i].address = memory.address() + offsets[i];
  call.scratch = memory.address() + offsets.back();
  call.beta = 1;  // So that C is read.
  HONE_RETURN_IF_ERROR(driver.Fill(memory.address(), 0, bytes, nullptr));
  HONE_RETURN_IF_ERROR(UploadIndices(driver, each.problem, call));

  HONE_ASSIGN_OR_RETURN(const std::string binary, rig.Binary(kSource));
  HONE_ASSIGN_OR_RETURN(const BinaryHandle loaded, driver.LoadBinary(binary));
  const absl::Cleanup unload = [&] { driver.UnloadBinary(loaded); };
  HONE_ASSIGN_OR_RETURN(const KernelHandle kernel, driver.FindKernel(loaded, "previous", 0));
  Params params = {.all = {memory.address(), memory.address() + bytes}};
  const std::vector<PartOfB> parts = PartsOfB(each.problem);
  for (size_t i = 0; !writes_b && i < parts.size(); ++i) {
    params.kept.at(i) = {memory.address() + offsets[parts[i].operand],
                         memory.address() + offsets[parts[i].operand + 1]};
  }
  HONE_RETURN_IF_ERROR(driver.Launch(kernel, {.blocks = 1, .threads = 1},
                                     std::as_bytes(std::span(&params, 1)), nullptr));
  return launcher->Launch(call);
}

}  // namespace hone::test
