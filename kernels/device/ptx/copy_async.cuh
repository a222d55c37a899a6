// A thread's copies from global to shared memory, which pass no register.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

// Reads the first `inside` of 4 or 16 `bytes`, and fills the rest with zeros.
template <int bytes>
HONE_DEVICE void CopyAsync(SharedAddress to, const void* from, int inside) {
  if constexpr (bytes == 16) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(inside)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(bytes),
                 "r"(inside)
                 : "memory");
  }
}

// 16 bytes, or zeros unless it `reads`. A count of bytes would cost a 64-bit addition, since the
// hardware takes that in the address's low bits.
HONE_DEVICE void CopyAsyncOrZeros(SharedAddress to, const void* from, bool reads) {
  asm volatile(
      "{ .reg .pred ignored; setp.eq.s32 ignored, %2, 0;"
      " cp.async.cg.shared.global.L2::128B [%0], [%1], 16, ignored; }" ::"r"(to),
      "l"(from), "r"(int{reads})
      : "memory");
}

// Makes a group of this thread's copies since the last commit.
HONE_DEVICE void CopyAsyncCommit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Returns when all but this thread's newest `pending` groups have landed.
template <int pending>
HONE_DEVICE void CopyAsyncWait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

// Makes one of the barrier's expected arrivals, once all of this thread's copies have landed.
HONE_DEVICE void CopyAsyncArrive(SharedAddress barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

}  // namespace hone::device
