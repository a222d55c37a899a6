#pragma once

#include "kernels/families/sm90/family.h"

namespace hone::sm90 {

// The numbers of the model. `bench/fit` fits them to timings of bf16 on an H100 and of FP8 on an
// H200. They only rank configs, so all Hoppers share them, but for their memory's speed.
struct Rates {
  // One step of K on one SM.
  double cycles_per_us = 1673;
  double feed_bytes_per_cycle = 89.63;
  double fresh_bytes_per_cycle = 71;  // Of those that come from DRAM.
  double missing_row_cost = 3.158;    // TMA fills with zeros more slowly than it loads.
  double narrower_swizzle_cost = 2.163;
  double load_cycles = 2111;
  double multicast_cycles = 221;
  double drain_cycles = 127.6;  // With mma_depth=1.
  double issue_cycles = 120.8;
  double box_cycles = 27.58;
  double run_cycles = 16.76;      // The wait for a run.
  double promote_cycles = 2.772;  // For each of a warp's sums.

  // Rough figures, not fitted: the cycles that a warp takes for each register that it widens, and
  // for each stage in which it does so.
  double widen_cycles = 3.2;
  double pick_cycles = 2;  // These three are further costs: of the plain order, FP4, and a scale.
  double float_cycles = 2;
  double scale_cycles = 1.2;
  double stage_cycles = 20;
  double busy_share = 0.4;  // Of wgmma's time, in which no warp widens.

  // Likewise: a copier's time for a chunk that it gathers, and for loading a row's index.
  double gather_cycles = 40;
  double index_cycles = 120;

  // Likewise: the wait for a staged input, and TMA's time for a row of a staging tile.
  double round_trip_cycles = 850;
  double staged_row_cycles = 4;
  double row_sum_cycles = 0.75;  // For each row in a warp's load of a row sum's terms.

  // One tile.
  double epilogue_cycles = 1432;
  double chunk_cycles = 88.34;
  double half_sector_cycles = 0.2685;  // This and the next two are for each element.
  double direct_cycles = 0.4382;
  double split_cycles = 0.2362;
  double relaunch_cycles = 7188;

  // The whole device.
  double dram_bytes_per_us = 3.045e6;
  double dram_latency_us = 0.3341;
  double uneven_cost = 0.01882;     // Where some pairs of SMs have two blocks, and some one.
  double hbm3e_uneven_cost = 0.06;  // Rough: faster memory needs more of the SMs to draw on it.
  double short_row_dram_cost = 1.01;
  // The L2 held back only clusters in those timings, so they fix only the quotient of these two.
  double l2_bytes_per_us = 1.62e9;
  double cluster_l2_cost = 170.3;
  double short_row_l2_cost = 1.158;
  // Power lowers the clock, so these add up.
  double power_flops_per_us = 4.127e9;
  double power_shared_bytes_per_us = 6.452e7;
  double power_l2_bytes_per_us = 2.551e7;
  double sharpness = 4.256;  // Limits that are close to each other overlap imperfectly.

  // Once.
  double launch_us = 2.314;
  double split_us = 0.1933;
  double tail_us = 1.714;
  double fold_us = 5.902;
  double tail_bytes_per_us = 8.26e6;
  double finish_bytes_per_us = 3.009e4;
  double start_saves_us = 0.8309;
  double early_b_saves_us = 0.193;
};

// The estimate under other rates than those above.
double EstimateUs(const Problem& problem, const Target& target, const Settings& settings,
                  const Rates& rates);

}  // namespace hone::sm90
