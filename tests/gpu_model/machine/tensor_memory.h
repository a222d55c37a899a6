// A block's tensor memory, with who last used each part of it.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/gpu_model/machine/access_history.h"

namespace hone::gpu_model {

struct Cells {
  int lane = 0;  // Both are multiples of 16.
  int lanes = 0;
  int column = 0;
  int columns = 0;

  static Cells At(uint32_t address, int lanes, int columns) {
    return {static_cast<int>(address >> 16), lanes, static_cast<int>(address & 0xffff), columns};
  }
};

class TensorMemory {
 public:
  static constexpr int kLanes = 128;
  static constexpr int kColumns = 512;

  // A block allocates once. The columns are the last ones, so that no kernel can count on zero.
  uint32_t Allocate(const Origin& origin, int blocks, int columns);
  void Free(const Origin& origin, uint32_t address, int columns);
  void CheckFreed() const;

  // Every instruction of a kernel must be for one block, or every one for two.
  void CheckGroup(const Origin& origin, int blocks) const;
  // That `thread` is sure that every access so far is over.
  void CheckIdle(const Thread& thread, const Origin& origin) const;

  // Each checks the access against earlier ones, and records it.
  void Read(const Thread& thread, const Access& access, const Cells& cells);
  void Write(const Thread& thread, const Access& access, const Cells& cells);

  uint32_t& Cell(int lane, int column) { return cells_[lane * kColumns + column]; }

 private:
  static constexpr int kBandLanes = 16;

  // Of one column of a band.
  struct History {
    Access write;  // With no actor, there was none.
    std::vector<Access> reads;
  };

  template <typename Visit>
  void ForEach(const Access& access, const Cells& cells, Visit visit);

  Origin allocation_;
  int blocks_ = 0;
  int first_column_ = kColumns;
  std::vector<uint32_t> cells_;
  std::vector<History> histories_;
};

}  // namespace hone::gpu_model
