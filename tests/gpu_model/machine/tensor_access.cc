// What warps do with tensor memory.
#include <cstring>

#include "kernels/device/ptx/tensor_memory.cuh"
#include "tests/gpu_model/machine/addressing.h"
#include "tests/gpu_model/machine/collective.h"

namespace hone::gpu_model {
namespace {

using layout::AccessShape;

struct Place {
  int lane;
  int column;
};

// The ISA's figures, for register `r` of thread `t`.
Place PlaceOf(const CellOperands& operands, int t, int r) {
  switch (operands.shape) {
    case AccessShape::k32x32:
      return {t, r};
    case AccessShape::k16x64:
      return {t >> 2 | (t & 1) << 3, (t >> 1 & 1) | r << 1};
    case AccessShape::k16x128:
      return {t >> 2 | (r & 1) << 3, (t & 3) | r >> 1 << 2};
    case AccessShape::k16x256:
      return {t >> 2 | (r & 2) << 2, (r & 1) | (t & 3) << 1 | r >> 2 << 3};
    default:
      return {t & 15, r + (t >> 4) * operands.repeats};
  }
}

Cells CellsOf(const Thread& thread, const CellOperands& operands, const Origin& origin) {
  const int registers = operands.repeats * (operands.shape == AccessShape::k16x256   ? 4
                                            : operands.shape == AccessShape::k16x128 ? 2
                                                                                     : 1);
  if (operands.count != registers)
    Fail(kUndefined, origin, "gives ", operands.count, " registers to a shape that has ",
         registers);
  const int lanes = operands.shape == AccessShape::k32x32 ? 32 : 16;
  const Cells cells = Cells::At(operands.address, lanes, registers * kWarpLanes / lanes);
  const int own = thread.index / kWarpLanes % kWarpgroupWarps * kWarpLanes;
  if (cells.lane < own || cells.lane + lanes > own + kWarpLanes) {
    Fail(kOtherLanes, origin, "uses ", lanes, " lanes of tensor memory from ", cells.lane,
         "; its warp reaches the 32 from ", own);
  }
  return cells;
}

void WaitFor(AsyncQueue Warp::* member, const char* instruction, Site site) {
  Collective(instruction, Lanes::kAllInNoOrder, site, nullptr, [member](Warp& warp) {
    AsyncQueue& queue = warp.*member;
    if (std::exchange(queue.completed, queue.issued) < queue.issued)
      Acquire(warp, Clock::Executed(queue.actor, queue.issued));
  });
}

}  // namespace

void AllocateColumns(int blocks, device::SharedAddress to, int columns, Site site) {
  Collective("tcgen05.alloc", Lanes::kAll, site, nullptr, [&](Warp& warp) {
    Thread& first = warp.threads[0];
    BlockOfGroup(first, site, blocks, blocks - 1);
    const uint32_t address = first.block->tensor_memory.Allocate(first.At(site), blocks, columns);
    std::memcpy(WriteShared(first, to, sizeof address, sizeof address, site), &address,
                sizeof address);
  });
}

void FreeColumns(int blocks, device::U32 address, int columns, Site site) {
  Collective("tcgen05.dealloc", Lanes::kAll, site, nullptr, [&](Warp& warp) {
    const Thread& first = warp.threads[0];
    first.block->tensor_memory.CheckGroup(first.At(site), blocks);
    for (int rank = 0; rank < blocks; ++rank)
      BlockOfGroup(first, site, blocks, rank).tensor_memory.CheckIdle(first, first.At(site));
    first.block->tensor_memory.Free(first.At(site), address, columns);
  });
}

// The values move at once, but the cells stay in use until the wait.
void MoveCells(CellOperands operands, Site site) {
  Collective(operands.stores ? "tcgen05.st" : "tcgen05.ld", Lanes::kAllInNoOrder, site, &operands,
             [&](Warp& warp) {
               const Thread& first = warp.threads[0];
               AsyncQueue& queue = operands.stores ? warp.tensor_stores : warp.tensor_loads;
               if (queue.actor == 0) queue.actor = first.grid->NewActor();
               const Access access = {first.At(site), queue.actor, ++queue.issued,
                                      operands.stores ? Path::kTensorStore : Path::kTensorLoad};
               const Cells cells = CellsOf(first, operands, access.origin);
               TensorMemory& memory = first.block->tensor_memory;
               (memory.*(operands.stores ? &TensorMemory::Write : &TensorMemory::Read))(
                   first, access, cells);
               for (int t = 0; t < kWarpLanes; ++t) {
                 const auto& own = OperandsOf<CellOperands>(warp, t);
                 if (own.address != operands.address)
                   Fail(kUndefined, warp.threads[t].At(site),
                        "gives another address than the rest of its warp");
                 for (int r = 0; r < own.count; ++r) {
                   const Place place = PlaceOf(own, t, r);
                   uint32_t& cell =
                       memory.Cell(cells.lane + place.lane, cells.column + place.column);
                   (own.stores ? cell : own.registers[r]) = own.stores ? own.registers[r] : cell;
                 }
               }
             });
}

}  // namespace hone::gpu_model

namespace hone::device {

using gpu_model::Clock;
using gpu_model::Scheduler;
using gpu_model::Thread;
using gpu_model::Warp;

void TensorFenceBeforeSync() {
  Thread& thread = Scheduler::Current();
  for (gpu_model::AsyncQueue* queue : {&thread.warp->tensor_loads, &thread.warp->tensor_stores}) {
    if (queue->issued != 0) thread.clock.Join(Clock(queue->actor, {.fenced = queue->issued}));
  }
}

void TensorFenceAfterSync() {
  Thread& thread = Scheduler::Current();
  thread.tensor_clock = thread.clock;
}

void TensorWaitLoads(gpu_model::Site site) {
  gpu_model::WaitFor(&Warp::tensor_loads, "tcgen05.wait::ld", site);
}
void TensorWaitStores(gpu_model::Site site) {
  gpu_model::WaitFor(&Warp::tensor_stores, "tcgen05.wait::st", site);
}

}  // namespace hone::device
