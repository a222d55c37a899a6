// Barriers in shared memory that count arrivals and bytes. Each takes 8 bytes.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

HONE_DEVICE void MbarrierInit(SharedAddress barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Publishes this thread's initialisations, at its next barrier, to the cluster and its copies.
HONE_DEVICE void FenceMbarrierInit() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

HONE_DEVICE void MbarrierArrive(SharedAddress barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// `barrier` comes from MapToBlock(). Releasing at cluster scope here would cost a GEMM 60%, so this
// can hand a buffer back, but cannot publish ordinary stores to the peer.
HONE_DEVICE void MbarrierArriveRemote(SharedAddress barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives, and makes the phase wait for `bytes` more from asynchronous copies.
HONE_DEVICE void MbarrierArriveExpectBytes(SharedAddress barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Returns once the current phase's parity is not `parity`. A new barrier is in phase 0.
HONE_DEVICE void MbarrierWait(SharedAddress barrier, int parity) {
  asm volatile(
      "{ .reg .pred done;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// Stores 16 bytes in a peer's shared memory, and counts them on that peer's barrier. Both addresses
// come from MapToBlock().
HONE_DEVICE void StoreAsyncRemote(SharedAddress to, const Vector<float, 4>& value,
                                  SharedAddress barrier) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, "
      "[%5];" ::"r"(to),
      "f"(value.values[0]), "f"(value.values[1]), "f"(value.values[2]), "f"(value.values[3]),
      "r"(barrier)
      : "memory");
}

}  // namespace hone::device
