#pragma once

#include "kernels/families/sm90/family.h"

namespace hone::sm90 {

// The numbers of the model. `bench/fit` fits them to timings on an H100 SXM. They only rank
// configs, so other Hoppers share them, but for their memory's speed.
struct Rates {
  // One step of K on one SM.
  double cycles_per_us = 1693;
  double feed_bytes_per_cycle = 79.36;
  double fresh_bytes_per_cycle = 66.57;  // Of those that come from DRAM.
  double missing_row_cost = 2.686;       // TMA fills with zeros more slowly than it loads.
  double narrower_swizzle_cost = 1.908;
  double load_cycles = 2220;
  double multicast_cycles = 300.8;
  double drain_cycles = 142.8;  // With mma_depth=1.
  double issue_cycles = 117.4;
  double box_cycles = 34.75;

  // Rough figures, not fitted: a run's wait, and the cycles that a warp takes for each of its sums,
  // for each register that it widens, and for each stage in which it does so.
  double run_cycles = 120;
  double promote_cycles = 1.6;
  double widen_cycles = 3.2;
  double pick_cycles = 2;  // These three are further costs: of the plain order, FP4, and a scale.
  double float_cycles = 2;
  double scale_cycles = 1.2;
  double stage_cycles = 20;
  double busy_share = 0.4;  // Of wgmma's time, in which no warp widens.

  // Likewise: a copier's time for a chunk that it gathers, and more if it loads the row's index.
  double gather_cycles = 60;
  double index_cycles = 180;

  // Likewise: the wait for a staged input, and TMA's time for a row of a staging tile.
  double round_trip_cycles = 850;
  double staged_row_cycles = 4;

  // One tile.
  double epilogue_cycles = 1758;
  double chunk_cycles = 84.67;
  double half_sector_cycles = 0.2662;  // This and the next two are for each element.
  double direct_cycles = 0.43;
  double split_cycles = 0.2098;
  double relaunch_cycles = 6987;

  // The whole device.
  double dram_bytes_per_us = 3.053e6;
  double dram_latency_us = 0.3373;
  double uneven_cost = 0.02277;  // Where some pairs of SMs have two blocks, and some one.
  double short_row_dram_cost = 1.007;
  double l2_bytes_per_us = 2.313e7;
  double cluster_l2_cost = 2.619;
  double short_row_l2_cost = 1.175;
  // Power lowers the clock, so these add up.
  double power_flops_per_us = 2.766e9;
  double power_shared_bytes_per_us = 7.145e7;
  double power_l2_bytes_per_us = 3.014e7;
  double sharpness = 5.027;  // Limits that are close to each other overlap imperfectly.

  // Once.
  double launch_us = 2.04;
  double split_us = 0.3725;
  double tail_us = 1.738;
  double fold_us = 3.859;
  double tail_bytes_per_us = 5.049e6;
  double finish_bytes_per_us = 3.4e4;
  double start_saves_us = 0.4488;
  double early_b_saves_us = 0.1755;
};

// The estimate under other rates than those above.
double EstimateUs(const Problem& problem, const Target& target, const Settings& settings,
                  const Rates& rates);

}  // namespace hone::sm90
