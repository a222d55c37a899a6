#include "kernels/device/ptx/sync.cuh"

#include <algorithm>
#include <bit>
#include <cstring>

#include "tests/gpu_model/machine/collective.h"

namespace hone::gpu_model {
namespace {

struct ShuffleOperands {
  const void* value;
  void* result;
  int from_lane;
};

void CompleteIfFull(Barrier& barrier, int live_warps) {
  BarrierRound& round = *barrier.round;
  const auto is_live = [](const Warp* warp) { return warp->live_lanes != 0; };
  round.complete = round.threads == 0 ? std::count_if(round.arrived.begin(), round.arrived.end(),
                                                      is_live) == live_warps
                                      : std::ssize(round.arrived) * kWarpLanes == round.threads;
  if (!round.complete) return;
  barrier.round = nullptr;
  Scheduler::Current().grid->scheduler->WakeAll(barrier.waiters);
}

std::shared_ptr<BarrierRound> Arrive(Barrier& barrier, int threads, int live_warps,
                                     const Clock& clock, Site site) {
  const Thread& thread = Scheduler::Current();
  if (barrier.round == nullptr)
    barrier.round = std::make_shared<BarrierRound>(BarrierRound{threads});
  std::shared_ptr<BarrierRound> round = barrier.round;
  if (round->threads != threads) {
    Fail(kUndefined, thread.At(site), "counts ", threads,
         " threads at a barrier where others count ", round->threads);
  }
  if (std::count(round->arrived.begin(), round->arrived.end(), thread.warp) != 0) {
    Fail(kUndefined, thread.At(site), "arrives at a barrier again before it has completed");
  }
  round->arrived.push_back(thread.warp);
  round->clock.Join(clock);
  CompleteIfFull(barrier, live_warps);
  return round;
}

// `live_warps` may fall meanwhile.
void WaitFor(Barrier& barrier, const BarrierRound& round, const int& live_warps, const Wait& wait) {
  Thread& thread = Scheduler::Current();
  while (true) {
    if (!round.complete) CompleteIfFull(barrier, live_warps);
    if (round.complete) break;
    barrier.waiters.push_back(&thread);
    Scheduler::Suspend(wait);
  }
}

void BlockBarrier(int id, int threads, bool waits, Site site) {
  Collective(waits ? "bar.sync" : "bar.arrive", waits ? Lanes::kAlignedInNoOrder : Lanes::kAligned,
             site, nullptr, [&](Warp& warp) {
               Block& block = *warp.threads[0].block;
               Barrier& barrier = block.barriers[id];
               const auto round = Arrive(barrier, threads, block.live_warps, Publish(warp), site);
               if (!waits) return;
               WaitFor(barrier, *round, block.live_warps, {"a block's barrier", site});
               // The round holds all that each lane knew, so there is nothing to join.
               for (Thread& thread : warp.threads) thread.clock = round->clock;
             });
}

void NamedBarrier(int id, int threads, bool waits, Site site) {
  if (id < 1 || id > 15 || threads <= 0 || threads % kWarpLanes != 0) {
    Fail(kUndefined, Scheduler::Current().At(site), "names barrier ", id, " for ", threads,
         " threads; use 1 to 15, and whole warps");
  }
  BlockBarrier(id, threads, waits, site);
}

}  // namespace

void ShuffleBytes(const void* value, void* result, int bytes, int from_lane, Site site) {
  ShuffleOperands own{value, result, from_lane & (kWarpLanes - 1)};
  Collective("shfl.sync", Lanes::kLive, site, &own, [&](Warp& warp) {
    for (const Thread& thread : warp.threads) {
      if ((warp.live_lanes >> thread.lane() & 1) == 0) continue;
      const auto& to = OperandsOf<ShuffleOperands>(warp, thread.lane());
      if ((warp.live_lanes >> to.from_lane & 1) == 0) {
        Fail(kUndefined, thread.At(site), "shuffles from lane ", to.from_lane,
             ", which has exited");
      }
      std::memcpy(to.result, OperandsOf<ShuffleOperands>(warp, to.from_lane).value, bytes);
    }
  });
}

}  // namespace hone::gpu_model

namespace hone::device {

using gpu_model::Cluster;
using gpu_model::Lanes;
using gpu_model::Scheduler;
using gpu_model::Site;
using gpu_model::Warp;

void SyncWarp(Site site) {
  Collective("bar.warp.sync", Lanes::kLive, site, nullptr,
             [](Warp& warp) { Acquire(warp, Publish(warp)); });
}

bool ElectOne(Site site) {
  bool elected = false;
  Collective("elect.sync", Lanes::kLive, site, &elected, [](Warp& warp) {
    gpu_model::OperandsOf<bool>(warp, std::countr_zero(warp.live_lanes)) = true;
  });
  return elected;
}

void SyncBlock(Site site) { gpu_model::BlockBarrier(0, 0, true, site); }
void SyncNamed(int id, int threads, Site site) { gpu_model::NamedBarrier(id, threads, true, site); }
void ArriveNamed(int id, int threads, Site site) {
  gpu_model::NamedBarrier(id, threads, false, site);
}

void ClusterArriveRelaxed(Site site) {
  Collective("barrier.cluster.arrive", Lanes::kAligned, site, nullptr, [&](Warp& warp) {
    if (warp.cluster_round != nullptr) {
      Fail(gpu_model::kUndefined, warp.first_arrival, "arrives at the cluster's barrier twice");
    }
    Cluster& cluster = *warp.threads[0].block->cluster;
    warp.cluster_round = gpu_model::Arrive(cluster.barrier, 0, cluster.live_warps,
                                           Publish(warp).WithoutVisibility(), site);
  });
}

void ClusterWait(Site site) {
  Collective("barrier.cluster.wait", Lanes::kAligned, site, nullptr, [&](Warp& warp) {
    const auto round = std::exchange(warp.cluster_round, nullptr);
    if (round == nullptr) {
      Fail(gpu_model::kDeadlock, warp.first_arrival, "waits for the cluster without arriving");
    }
    Cluster& cluster = *warp.threads[0].block->cluster;
    gpu_model::WaitFor(cluster.barrier, *round, cluster.live_warps,
                       {"the cluster's barrier", site});
    Acquire(warp, round->clock);
  });
}

int ClusterRank() { return Scheduler::Current().block->rank; }

SharedAddress MapToBlock(SharedAddress address, int rank) {
  return static_cast<SharedAddress>(rank) << gpu_model::kRankShift |
         gpu_model::SharedOffset(address);
}

}  // namespace hone::device
