#include "tests/gpu_model/machine/tensor_memory.h"

#include <algorithm>
#include <bit>

#include "tests/gpu_model/machine/state.h"

namespace hone::gpu_model {
namespace {

// The ISA's pipelined pairs, and what a warp has waited for itself.
bool FollowsAnyway(const Thread& thread, const Access& access, const Access& earlier,
                   bool both_write) {
  for (const AsyncQueue* own : {&thread.warp->tensor_loads, &thread.warp->tensor_stores}) {
    if (earlier.actor == own->actor && earlier.time <= own->completed) return true;
  }
  return earlier.actor == access.actor && access.path == Path::kTensorMma &&
         (earlier.path == Path::kTensorCopy || both_write);
}

void CheckOrder(const Thread& thread, const Access& access, bool writes, const Access& earlier,
                bool wrote, int column) {
  if (earlier.actor == 0 || FollowsAnyway(thread, access, earlier, writes && wrote)) return;
  const auto report = [&](absl::string_view kind, absl::string_view lack) {
    Fail(kind, access.origin, writes ? "writes" : "reads", " column ", column,
         " of tensor memory by ", Name(access.path), ", with no ", lack, " the ",
         Name(earlier.path), " of ", ToString(earlier.origin));
  };
  const Progress known = thread.clock.Of(earlier.actor);
  if (known.executed < earlier.time) {
    report(writes ? kOverwrite : kEarlyRead,
           earlier.path <= Path::kTensorCopy ? "awaited commit after" : "wait and barrier after");
  }
  if (access.path == Path::kTensorFree) return;
  if (known.fenced < earlier.time) report(kMissingTensorFence, "fence::before_thread_sync after");
  if (thread.tensor_clock.Of(earlier.actor).executed < earlier.time)
    report(kMissingTensorFence, "fence::after_thread_sync since it learnt of");
}

}  // namespace

uint32_t TensorMemory::Allocate(const Origin& origin, int blocks, int columns) {
  if (blocks_ != 0) Fail(kUndefined, origin, "allocates tensor memory after giving up the permit");
  if (columns < 32 || columns > kColumns || !std::has_single_bit(static_cast<unsigned>(columns)))
    Fail(kUndefined, origin, "allocates ", columns, " columns; use a power of two from 32 to 512");
  allocation_ = origin;
  blocks_ = blocks;
  first_column_ = kColumns - columns;
  cells_.resize(size_t{kLanes} * kColumns);
  histories_.resize(size_t{kLanes / kBandLanes} * kColumns);
  return first_column_;
}

void TensorMemory::Free(const Origin& origin, uint32_t address, int columns) {
  if (static_cast<int>(address) != first_column_ || columns != kColumns - first_column_)
    Fail(kUndefined, origin, "frees ", columns, " columns from ", address,
         ", which it does not hold");
  first_column_ = kColumns;
}

void TensorMemory::CheckFreed() const {
  if (first_column_ == kColumns) return;
  Fail(kNotFreed, allocation_, "allocates ", kColumns - first_column_,
       " columns, which its block still holds when it exits");
}

void TensorMemory::CheckGroup(const Origin& origin, int blocks) const {
  if (blocks != blocks_)
    Fail(kUndefined, origin, "names cta_group::", blocks,
         " in a block that has allocated nothing with that");
}

void TensorMemory::CheckIdle(const Thread& thread, const Origin& origin) const {
  const Access access = {.origin = origin, .path = Path::kTensorFree};
  for (int i = 0; i < std::ssize(histories_); ++i) {
    CheckOrder(thread, access, true, histories_[i].write, true, i % kColumns);
    for (const Access& read : histories_[i].reads)
      CheckOrder(thread, access, true, read, false, i % kColumns);
  }
}

template <typename Visit>
void TensorMemory::ForEach(const Access& access, const Cells& cells, Visit visit) {
  if (cells.lane % kBandLanes != 0 || cells.lane + cells.lanes > kLanes ||
      cells.column < first_column_ || cells.column + cells.columns > kColumns) {
    Fail(kOutOfBounds, access.origin, "uses ", cells.columns, " columns from ", cells.column,
         " at lane ", cells.lane, " of tensor memory, of which the block holds the last ",
         kColumns - first_column_);
  }
  for (int lane = cells.lane; lane < cells.lane + cells.lanes; lane += kBandLanes) {
    for (int column = cells.column; column < cells.column + cells.columns; ++column)
      visit(histories_[lane / kBandLanes * kColumns + column], lane, column);
  }
}

void TensorMemory::Read(const Thread& thread, const Access& access, const Cells& cells) {
  ForEach(access, cells, [&](History& history, int lane, int column) {
    if (history.write.actor == 0) {
      Fail(kNeverWritten, access.origin, "reads column ", column, " at lane ", lane,
           " of tensor memory by ", Name(access.path), ", before anything wrote it");
    }
    // An instruction that adds to its sums is checked as it writes them.
    if (history.write.path != Path::kTensorMma || access.path != Path::kTensorMma)
      CheckOrder(thread, access, false, history.write, true, column);
    std::erase_if(history.reads, [&](const Access& read) { return read.actor == access.actor; });
    history.reads.push_back(access);
  });
}

void TensorMemory::Write(const Thread& thread, const Access& access, const Cells& cells) {
  ForEach(access, cells, [&](History& history, int /*lane*/, int column) {
    for (const Access& read : history.reads) {
      if (read.actor != access.actor || read.time != access.time)
        CheckOrder(thread, access, true, read, false, column);
    }
    // A read was itself checked against the write, and so stands for it.
    if (history.reads.empty() || access.path == Path::kTensorMma)
      CheckOrder(thread, access, true, history.write, true, column);
    history.reads.clear();
    history.write = access;
  });
}

}  // namespace hone::gpu_model
