#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

void ShuffleBytes(const void* value, void* result, int bytes, int from_lane, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

void SyncWarp(HONE_SITE);

template <typename T>
T Shuffle(T value, int from_lane, HONE_SITE) {
  T result;
  gpu_model::ShuffleBytes(&value, &result, sizeof(T), from_lane, site);
  return result;
}

template <typename T>
T ShuffleXor(T value, int lane_mask, HONE_SITE) {
  return Shuffle(value, ThreadIndex() ^ lane_mask, site);
}

bool ElectOne(HONE_SITE);
void SyncBlock(HONE_SITE);
void SyncNamed(int id, int threads, HONE_SITE);
void ArriveNamed(int id, int threads, HONE_SITE);
void ClusterArriveRelaxed(HONE_SITE);
void ClusterWait(HONE_SITE);
int ClusterRank();
SharedAddress MapToBlock(SharedAddress address, int rank);

}  // namespace hone::device
