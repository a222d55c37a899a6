// What every family does alike for an epilogue: its source, its arguments, and the steps that
// finish its reductions.
#pragma once

#include <string>
#include <vector>

#include "kernels/families/common/plan_draft.h"
#include "kernels/layout/pass_tile.h"

namespace hone {

// Defines Epilogue in the problem's scope. The family's header must come first.
std::string EpilogueSource(const Problem& problem);

// About how many instructions it takes for each element of D, beyond a plain store.
double EpilogueInstructions(const Problem& problem);

// The widest block of columns that it reduces. 1 if there is none.
int WidestBlock(const Problem& problem);

// The fewest columns of D that hold whole blocks, and each column's partner.
int ColumnSpan(const Problem& problem);

// The columns of the product that make one of D.
int ColumnsPerOutput(const Problem& problem);

// Whether it tells columns from rows, by pairs, partners or blocks.
bool JoinsColumns(const Problem& problem);

// Whether a kernel that follows D's order has its rows along N.
bool FollowingDSwaps(const Problem& problem);

std::string SourceOf(const layout::PassTile& tile);

// How many blocks or warpgroups contribute to each element of a reduction into the kernel's rows,
// into its columns, or into a scalar.
struct PartCounts {
  plan::Value of_rows;
  plan::Value of_columns;
  plan::Value of_scalar;
  int tile_m = 0;  // With groups, the rows of a slot. Its parts follow each other.
};

// A PassTile's `aligned`, and the conditions for that.
unsigned AlignedTensors(const Problem& problem, bool swapped);
void RequireAlignedTensors(v1::Plan& plan, unsigned aligned);

// For a kernel whose every tile is one part.
PartCounts PartsOfTiles(const Problem& problem, bool swapped, int tile_rows, int tile_columns);

// The kernel's rows and columns of D.
plan::Value RowsOfKernel(const Problem& problem, bool swapped);
plan::Value ColumnsOfKernel(const Problem& problem, bool swapped);

// Adds a device::Groups.
void AddGroups(const Arguments& groups, const Problem& problem);

class EpiloguePlan {
 public:
  // Takes scratch for the reductions' parts. If they are `atomic` instead, it adds steps that start
  // them at their identity. The draft and the problem must outlive it.
  EpiloguePlan(PlanDraft& draft, const Problem& problem, bool swapped, const PartCounts& counts,
               bool atomic = false);

  // Adds a kernel's `epilogue`, which is a device::EpilogueParams.
  void AddArguments(const Arguments& params) const;

  // After the kernel's step.
  void AddFinishingSteps() const;

 private:
  struct Reduction {
    epilogue::Port port;
    int index;  // Among the generated struct's.
    plan::Value length;
    plan::Value parts;
    plan::Value address;
  };

  void AddStep(const Reduction& reduction) const;

  PlanDraft& draft_;
  const Problem& problem_;
  const bool swapped_;
  const bool atomic_;
  const int tile_m_;
  std::vector<Reduction> reductions_;  // All but those of blocks.
};

}  // namespace hone
