// Reads a thread's lines of both operands from a stage.
#pragma once

#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/types.cuh"
#include "kernels/families/simt/layout.cuh"

namespace hone::device {

template <typename Sum, simt::BlockLayout block>
class LineReader {
 public:
  struct Lines {
    Sum outer[block.outer.thread_lines];
    Sum inner[block.inner.thread_lines];
  };

  // `first_k` shares no bit with the `k` of any read.
  HONE_DEVICE explicit LineReader(SharedAddress stage, int first_k = 0) {
    constexpr simt::BlockLayout kBlock = block;
    constexpr int kOuterBytes = kBlock.outer.Bytes();
    outer_ = Start<block.outer>(stage, kBlock.OuterThread(ThreadIndex()), first_k);
    inner_ = Start<block.inner>(stage + kOuterBytes, kBlock.InnerThread(ThreadIndex()), first_k);
  }

  HONE_DEVICE Lines Read(int k) const {
    Lines lines;
    ReadRuns<block.outer>(outer_, k, lines.outer);
    ReadRuns<block.inner>(inner_, k, lines.inner);
    return lines;
  }

 private:
  // Hidden from the compiler, which would otherwise work out each read's address anew.
  template <simt::OperandLayout layout>
  HONE_DEVICE static SharedAddress Start(SharedAddress tile, int thread, int first_k) {
    constexpr simt::OperandLayout kLayout = layout;
    return Opaque(tile + kLayout.Offset({0, first_k}) +
                  kLayout.Offset({kLayout.LineOf(thread, 0), 0}));
  }

  template <simt::OperandLayout layout>
  HONE_DEVICE static void ReadRuns(SharedAddress start, int k, Sum* values) {
    constexpr simt::OperandLayout kLayout = layout;
    constexpr int kRun = kLayout.RunLines();
    HONE_UNROLL
    for (int first = 0; first < kLayout.thread_lines; first += kRun) {
      const auto run =
          LoadShared<Vector<Sum, kRun>>(kLayout.Moved(start, {kLayout.LineOf(0, first), k}));
      HONE_UNROLL
      for (int i = 0; i < kRun; ++i) values[first + i] = run.values[i];
    }
  }

  SharedAddress outer_;
  SharedAddress inner_;
};

}  // namespace hone::device
