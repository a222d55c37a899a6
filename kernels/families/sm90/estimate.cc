// A rough time for a config of sm90, good enough to rank configs.
#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/sm90/family.h"
#include "kernels/families/sm90/rates.h"

namespace hone::sm90 {
namespace {

using layout::Sm90Block;

// The product's extents along the block's rows and columns.
int64_t Rows(const Problem& problem, const Sm90Block& block) {
  return block.swap_ab ? problem.n() : problem.m();
}

int64_t Columns(const Problem& problem, const Sm90Block& block) {
  return block.swap_ab ? problem.m() : problem.n();
}

constexpr double kRepackUs = 2;

double Real(int64_t number) { return static_cast<double>(number); }

// At the H100's rate, DRAM would hide the limits of an H200's SMs.
double DramOverH100(const Target& target) { return HasHbm3e(target) ? 4.8 / 3.35 : 1; }

class Model {
 public:
  Model(const Problem& problem, const Target& target, const Settings& settings, const Rates& rates)
      : problem_(problem),
        target_(target),
        settings_(settings),
        rates_(rates),
        tail_(TailOf(problem, target, settings)) {}

  double TimeUs() const {
    double sum = 0;
    for (const double limit_us : {SmUs(), DramUs(), LatencyUs(), L2Us(), PowerUs()}) {
      sum += std::pow(limit_us, rates_.sharpness);
    }
    return std::pow(sum, 1 / rates_.sharpness) + FixedUs() + TailUs() + RepackUs();
  }

 private:
  double OnBusiestSm(double clusters) const {
    return std::ceil(clusters * block_.blocks_per_sm / resident_);
  }

  // Of the blocks that run at once.
  double Blocks() const {
    return std::min(whole_tiles_ + tail_parts_, resident_) * block_.ClusterBlocks();
  }

  double AllSteps() const { return tiles_ * block_.ClusterBlocks() * steps_; }
  double RowBytes() const { return block_.tile_depth * right_bytes_; }
  double Wgmmas() const {
    return block_.Slabs() * block_.tile_depth / Real(block_.InstructionDepth());
  }
  double MultiplyCycles() const { return Wgmmas() * std::max(block_.tile_columns / 2.0, 8.0); }

  double OperandBytes() const {
    const int64_t bits = problem_.m() * problem_.batch * ValueBits(problem_.a.type) +
                         problem_.n() * used_matrices_ * ValueBits(problem_.b.type);
    return Real(bits) / 8 * Real(problem_.k());
  }

  double Runs() const {
    return block_.RunDepth() == 0 ? 0
                                  : block_.Slabs() * block_.tile_depth / Real(block_.RunDepth());
  }

  // Of widening and promoting. The SM's four schedulers each have one warp of every warpgroup.
  double ArithmeticCycles() const {
    const bool scales_each_sum =
        block_.scales.right.grid.Exists() && block_.scales.right.word_lines < layout::kGroupColumns;
    const double sums =
        block_.promote == 0 ? 0 : Runs() * block_.tile_columns / (scales_each_sum ? 1 : 2);
    if (!block_.Widens()) return rates_.promote_cycles * sums;
    const double widening = rates_.widen_cycles + (block_.interleaved ? 0 : rates_.pick_cycles) +
                            (IsBlockScaled(problem_.b.type) ? rates_.float_cycles : 0) +
                            (block_.scales.scales_weights ? rates_.scale_cycles : 0);
    return rates_.promote_cycles * sums + widening * 4 * Wgmmas() +
           rates_.stage_cycles * block_.ConsumersPerTile() * block_.Slices();
  }

  double FeedCycles() const {
    const auto with_missing = [this](double lines, double real) {
      return lines + rates_.missing_row_cost * (lines - real);
    };
    const double bytes =
        block_.tile_depth * (with_missing(block_.tile_rows, rows_) * left_bytes_ +
                             with_missing(block_.tile_columns, columns_) * right_bytes_);
    const int halvings =
        7 - std::countr_zero(static_cast<unsigned>(std::max(block_.smem_swizzle, 16)));
    const double fresh_bytes = OperandBytes() / AllSteps();
    return std::max(
        bytes / rates_.feed_bytes_per_cycle * std::pow(rates_.narrower_swizzle_cost, halvings),
        fresh_bytes / rates_.fresh_bytes_per_cycle);
  }

  // A neighbour on the SM hides what a block waits for, but shares its tensor cores and its feed.
  double StepCycles() const {
    const double multiply = MultiplyCycles();
    const bool drains = block_.mma_depth == 1 || Runs() > 0;
    const double waits = Runs() > 0 ? ArithmeticCycles() + Runs() * rates_.run_cycles : 0;
    const double consumer = (multiply + waits) / (block_.ConsumersPerTile() * block_.Slices()) +
                            (drains && Runs() == 0 ? rates_.drain_cycles : 0);
    const double lap = rates_.load_cycles + multiply * (drains ? 1 : 1.5) +
                       (block_.Peers() > 1 ? rates_.multicast_cycles : 0);
    const double producer = rates_.issue_cycles +
                            rates_.box_cycles * (std::ceil(block_.tile_depth * left_bytes_ / 128) +
                                                 std::ceil(RowBytes() / 128));
    const double copier = rates_.gather_cycles * block_.GatherRounds() * block_.GatherPasses() +
                          rates_.index_cycles * (block_.GatherRounds() - block_.KeptGatherRounds());
    // Widening and wgmma share the registers' ports, so they overlap only in part.
    const double both = block_.Widens() ? ArithmeticCycles() + rates_.busy_share * multiply : 0;
    return std::max({multiply, ArithmeticCycles(), both, FeedCycles(),
                     std::max({consumer, lap / block_.stages, producer, copier}) / together_});
  }

  double StoreCycles() const {
    const layout::StripLayout& strips = block_.strips;
    const double elements = rows_ * columns_ / ColumnsPerOutput(problem_);
    if (strips.stores.buffers == 0) return rates_.direct_cycles * elements;
    const bool half_sectors = strips.store_tile == 8 && problem_.d.column_major == block_.swap_ab;
    return rates_.chunk_cycles * strips.ChunksInStrip() * strips.strips +
           (half_sectors ? rates_.half_sector_cycles * elements : 0);
  }

  // For each element, where the rows that the epilogue joins lie in other lanes and warps.
  double JoiningInstructions() const {
    const layout::StripLayout& strips = block_.strips;
    return (strips.block_rows > 1 ? 4 : 0) + (strips.WideBlockBytes() > 0 ? 3 : 0) +
           (strips.ExchangeBytes() > 0 ? 1 : 0);
  }

  // A scheduler with one warp issues every other cycle, and with more nearly every cycle.
  double EpilogueCycles() const {
    const double lanes = layout::kWarpgroupThreads * (block_.ConsumersPerTile() == 1 ? 0.5 : 0.8);
    const bool waits_for_loads = HasMatrixInputs(problem_) && block_.strips.loads.buffers == 0;
    const double instructions =
        EpilogueInstructions(problem_) + JoiningInstructions() + (waits_for_loads ? 20 : 0);
    // Idle warps save a short tile no time, but the idle half of a strip does.
    const int rows =
        RoundUp(block_.OutputRows(), layout::kSlabRows) * block_.strips.rows / layout::kStripRows;
    const double round_trips =
        block_.strips.LateChunks() / std::max(Real(block_.strips.loads.buffers), 1.0);
    return rates_.epilogue_cycles + StoreCycles() + rates_.round_trip_cycles * round_trips +
           instructions * rows * block_.OutputColumns() / lanes;
  }

  // TMA moves the epilogue's further matrices too, a row of a staging tile at a time.
  double StagingCycles() const {
    const layout::StripLayout& strips = block_.strips;
    const int matrices = std::max(strips.stores.Tensors() - 1, 0) + strips.loads.Tensors();
    const int row =
        problem_.d.column_major == block_.swap_ab ? strips.store_tile : layout::kStripRows;
    return rates_.staged_row_cycles * matrices * block_.OutputRows() * block_.OutputColumns() / row;
  }

  // The L1 takes a load one row at a time, and shares its port with wgmma's operands.
  double RowSumCycles() const {
    const layout::StripLayout& strips = block_.strips;
    const int lanes = strips.LanesOfRowSum();
    int64_t loads = 0;
    for (const epilogue::Tensor& each : problem_.epilogue->tensors) {
      if (each.port.IsRowSum())
        loads += DivideUp(problem_.k(), each.port.block_depth * layout::kRowSumRun * lanes);
    }
    const int warps = block_.ConsumersPerTile() * layout::kWarpgroupWarps;
    return rates_.row_sum_cycles * Real(loads) * warps * strips.RowSumsOfWarp();
  }

  // All but the last epilogue.
  double SmUs() const {
    const double steps =
        OnBusiestSm(whole_tiles_) * steps_ + OnBusiestSm(tail_parts_) * Real(tail_.part_steps);
    const double at_once = together_ * (block_.schedule == layout::Schedule::kPingPong ? 2 : 1);
    const double epilogues = (turns_ - 1) * EpilogueCycles() / at_once;
    const bool relaunches = settings_.persistence == Persistence::kNone;
    const double loops = steps * StepCycles() + turns_ * RowSumCycles() +
                         (relaunches ? (turns_ - 1) * rates_.relaunch_cycles / together_ : 0);
    const double tma = steps * FeedCycles() + turns_ * StagingCycles();
    return std::max(at_once > 1 ? std::max(loops, epilogues) : loops + epilogues, tma) /
           rates_.cycles_per_us;
  }

  // The share of the SMs that have work. An even grid leaves the same ones idle in every wave.
  double Filled() const {
    if (turns_ > together_ && settings_.persistence != Persistence::kEven) return 1;
    return (whole_tiles_ + tail_parts_) * block_.ClusterBlocks() / (turns_ * target_.cores);
  }

  double DramUs() const {
    const double uneven = std::max(0.0, 1 - 4 * std::abs(Filled() - 0.75));
    const double cost = HasHbm3e(target_) ? rates_.hbm3e_uneven_cost : rates_.uneven_cost;
    return TrafficBytes(problem_) / dram_bytes_per_us_ * (1 + cost * uneven) *
           (block_.tile_depth * left_bytes_ < 256 ? rates_.short_row_dram_cost : 1);
  }

  // Too few stages in flight leave DRAM idle.
  double LatencyUs() const {
    return rates_.dram_latency_us * AllSteps() / (Blocks() * block_.stages);
  }

  double L2Bytes() const {
    const double bytes_of_a = Real(problem_.m() * problem_.batch * SizeBytes(problem_.a.type) *
                                   DivideUp(problem_.d.columns, block_.ClusterTileN()));
    const double bytes_of_b = Real(problem_.n() * TilesOfRows(problem_, block_.ClusterTileM())) *
                              ValueBits(problem_.b.type) / 8;
    return Real(problem_.k()) * (bytes_of_a + bytes_of_b);
  }

  double L2Us() const {
    return L2Bytes() / rates_.l2_bytes_per_us *
           (block_.ClusterBlocks() > 1 ? rates_.cluster_l2_cost : 1) *
           (block_.tile_depth * left_bytes_ < 128 ? rates_.short_row_l2_cost : 1);
  }

  double PowerUs() const {
    // An instruction of any type counts as one of 16 bits.
    const double flops = 1.0 * layout::kWgmmaRows * block_.tile_columns * layout::kWgmmaDepthBytes;
    const double bytes = (layout::kWgmmaRows + block_.tile_columns) * layout::kWgmmaDepthBytes;
    return AllSteps() * Wgmmas() *
               (flops / rates_.power_flops_per_us + bytes / rates_.power_shared_bytes_per_us) +
           L2Bytes() / rates_.power_l2_bytes_per_us;
  }

  double FixedUs() const {
    double time_us =
        rates_.launch_us + (MultiplyCycles() + EpilogueCycles()) / rates_.cycles_per_us;
    if (block_.split_k > 1) {
      time_us += rates_.split_us + rates_.split_cycles * block_.tile_rows * block_.tile_columns /
                                       rates_.cycles_per_us;
    }
    if (block_.Overlaps()) time_us -= rates_.start_saves_us;
    if (block_.head_start == layout::HeadStart::kB) time_us -= rates_.early_b_saves_us;
    return time_us;
  }

  double TailUs() const {
    if (tail_.tiles == 0) return 0;
    const bool folds = tail_.parts > MaxUnfoldedParts(block_);
    const double bytes = block_.TileSumBytes();
    return rates_.tail_us + (folds ? rates_.fold_us : 0) +
           (folds ? 2 : 1) * tail_parts_ * block_.ClusterBlocks() * bytes /
               rates_.tail_bytes_per_us +
           (folds ? 1 : Real(tail_.parts)) * bytes / rates_.finish_bytes_per_us;
  }

  double RepackUs() const {
    double time_us = 0;
    for (const Matrix& operand : {problem_.a, problem_.b}) {
      if (!NeedsRepacking(problem_, operand)) continue;
      time_us += kRepackUs + 2 * Real(operand.SpanBytes(problem_.batch)) / dram_bytes_per_us_;
    }
    return time_us;
  }

  const Problem& problem_;
  const Target& target_;
  const Settings& settings_;
  const Rates& rates_;
  const Tail tail_;
  const layout::Sm90Block& block_ = settings_.block;
  const int64_t used_matrices_ = UsedMatrices(problem_);
  const double left_bytes_ = block_.left_bits / 8.0;  // Of a value.
  const double right_bytes_ = block_.right_bits / 8.0;
  const double dram_bytes_per_us_ = rates_.dram_bytes_per_us * DramOverH100(target_);
  const double resident_ = ResidentClusters(target_, block_);
  const double steps_ = Real(StepsOfK(problem_, block_));
  // These three count clusters' work.
  const double tiles_ = Real(ClusterTiles(problem_, block_));
  const double whole_tiles_ = tiles_ - Real(tail_.tiles);
  const double tail_parts_ = Real(tail_.tiles * tail_.parts);
  // The tiles and parts of the busiest SM, and how many it has at once.
  const double turns_ = OnBusiestSm(whole_tiles_) + OnBusiestSm(tail_parts_);
  const double together_ = std::min<double>(block_.blocks_per_sm, turns_);
  // Those of a tile that the problem has.
  const double rows_ = std::min<double>(block_.tile_rows, Real(Rows(problem_, block_)));
  const double columns_ = std::min<double>(block_.tile_columns, Real(Columns(problem_, block_)));
};

}  // namespace

double EstimateUs(const Problem& problem, const Target& target, const Settings& settings,
                  const Rates& rates) {
  if (problem.m() == 0 || problem.n() == 0) return rates.launch_us;
  return Model(problem, target, settings, rates).TimeUs();
}

double EstimateUs(const Problem& problem, const Target& target, const Settings& settings) {
  return EstimateUs(problem, target, settings, Rates());
}

// The costs of widening and of matrix inputs are not fitted, and are misjudged by up to a quarter.
// With promoted sums, a narrower search misses the best tile.
double Roughness(const Problem& problem) {
  if (ValueBits(problem.a.type) != ValueBits(problem.b.type)) return 3;
  return HasMatrixInputs(problem) || MaxUnpromotedDepth(problem) > 0 ? 2 : 1;
}

}  // namespace hone::sm90
