// Accesses to global memory that threads may make at once, and fences. Each atomic returns the
// value that it replaced.
#pragma once

#include "kernels/device/memory_order.cuh"
#include "kernels/device/prelude.cuh"

namespace hone::device {

template <auto qualifier>
struct QualifierText;

#define HONE_QUALIFIER(qualifier, text)   \
  template <>                             \
  struct QualifierText<qualifier> {       \
    static constexpr char kText[] = text; \
  };
HONE_QUALIFIER(Order::kRelaxed, "relaxed")
HONE_QUALIFIER(Order::kAcquire, "acquire")
HONE_QUALIFIER(Order::kRelease, "release")
HONE_QUALIFIER(Order::kAcquireRelease, "acq_rel")
HONE_QUALIFIER(Scope::kBlock, "cta")
HONE_QUALIFIER(Scope::kCluster, "cluster")
HONE_QUALIFIER(Scope::kGpu, "gpu")
#undef HONE_QUALIFIER

#define HONE_QUALIFIERS "C"(QualifierText<order>::kText), "C"(QualifierText<scope>::kText)

#define HONE_ATOMIC(Name, T, operation, kind)                    \
  template <Order order, Scope scope = Scope::kGpu>              \
  HONE_DEVICE T Name(T* at, T value) {                           \
    T old;                                                       \
    asm volatile("atom.%1.%2.global." operation " %0, [%3], %4;" \
                 : "=" kind(old)                                 \
                 : HONE_QUALIFIERS, "l"(at), kind(value)         \
                 : "memory");                                    \
    return old;                                                  \
  }
HONE_ATOMIC(AtomicAdd, U32, "add.u32", "r")
// Flushes subnormal inputs and results to zero.
HONE_ATOMIC(AtomicAdd, float, "add.f32", "f")
HONE_ATOMIC(AtomicAdd, double, "add.f64", "d")
HONE_ATOMIC(AtomicMax, int, "max.s32", "r")
HONE_ATOMIC(AtomicMin, int, "min.s32", "r")
HONE_ATOMIC(AtomicMax, U32, "max.u32", "r")
HONE_ATOMIC(AtomicMin, U32, "min.u32", "r")
// Stores 0 if the old value is `value` or more, else adds 1: a counter that its last user resets.
HONE_ATOMIC(AtomicIncrement, U32, "inc.u32", "r")
#undef HONE_ATOMIC

// Stores `value` if the old value is `expected`.
template <Order order, Scope scope = Scope::kGpu>
HONE_DEVICE U32 AtomicCompareSwap(U32* at, U32 expected, U32 value) {
  U32 old;
  asm volatile("atom.%1.%2.global.cas.b32 %0, [%3], %4, %5;"
               : "=r"(old)
               : HONE_QUALIFIERS, "l"(at), "r"(expected), "r"(value)
               : "memory");
  return old;
}

// `order` is kRelaxed or kAcquire.
template <Order order, Scope scope = Scope::kGpu>
HONE_DEVICE U32 AtomicLoad(const U32* from) {
  U32 value;
  asm volatile("ld.%1.%2.global.u32 %0, [%3];"
               : "=r"(value)
               : HONE_QUALIFIERS, "l"(from)
               : "memory");
  return value;
}

// `order` is kRelaxed or kRelease.
template <Order order, Scope scope = Scope::kGpu>
HONE_DEVICE void AtomicStore(U32* to, U32 value) {
  asm volatile("st.%0.%1.global.u32 [%2], %3;" ::HONE_QUALIFIERS, "l"(to), "r"(value) : "memory");
}

#undef HONE_QUALIFIERS

// Makes this thread's earlier relaxed reads acquire, and its later relaxed writes release.
template <Scope scope = Scope::kGpu>
HONE_DEVICE void Fence() {
  asm volatile("fence.acq_rel.%0;" ::"C"(QualifierText<scope>::kText) : "memory");
}

}  // namespace hone::device
