#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

void MbarrierInit(SharedAddress barrier, int arrivals, HONE_SITE);
void FenceMbarrierInit();
void MbarrierArrive(SharedAddress barrier, HONE_SITE);
void MbarrierArriveRemote(SharedAddress barrier, HONE_SITE);
void MbarrierArriveExpectBytes(SharedAddress barrier, int bytes, HONE_SITE);
void MbarrierWait(SharedAddress barrier, int parity, HONE_SITE);
void StoreAsyncRemote(SharedAddress to, const Vector<float, 4>& value, SharedAddress barrier,
                      HONE_SITE);

}  // namespace hone::device
