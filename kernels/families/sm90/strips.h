// The layout that an epilogue gets in an sm90 block.
#pragma once

#include "kernels/families/sm90/settings.h"

namespace hone::sm90 {

struct StripKnobs {
  int chunk_columns = layout::kGroupColumns;
  int store_buffers = 0;
  int load_buffers = 0;
  bool atomic = false;
};

// A ring takes the tensors that TMA can move in its chunks. If there are none, it has no buffers,
// except that D is always in the ring of stores that is asked for. The rest are moved directly.
layout::StripLayout LayOutStrips(const Problem& problem, const layout::Sm90Block& block,
                                 const StripKnobs& knobs);

// The widest chunk that divides the tile and suits the type of every matrix.
int UsualChunkColumns(const Problem& problem, const layout::Sm90Block& block);

bool HasMatrixInputs(const Problem& problem);

// Whether it has reductions into [m], [n] or [].
bool ReducesAcrossTiles(const Problem& problem);

// About how many registers it needs beyond those of a plain store.
int EpilogueRegisters(const Problem& problem, const layout::StripLayout& strips);

}  // namespace hone::sm90
