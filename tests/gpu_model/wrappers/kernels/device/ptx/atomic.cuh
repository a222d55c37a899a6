#pragma once

#include "kernels/device/memory_order.cuh"
#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

enum class AtomicKind : device::U8 { kLoad, kStore, kUpdate };

// Checks, records and orders an access that the caller then makes at once.
void BeginAtomic(const void* at, int bytes, AtomicKind kind, device::Order order,
                 device::Scope scope, Site site);
// Lets other threads run. One that changed nothing may be polling.
void EndAtomic(bool changed, Site site);
void FenceMemory(device::Scope scope);

template <device::Order order, device::Scope scope, typename T, typename Function>
T Update(T* at, Function next, Site site) {
  BeginAtomic(at, sizeof(T), AtomicKind::kUpdate, order, scope, site);
  const T old = *at;
  *at = next(old);
  EndAtomic(*at != old, site);
  return old;
}

inline float Flushed(float value) {
  return __builtin_fabsf(value) < __FLT_MIN__ ? __builtin_copysignf(0, value) : value;
}

}  // namespace hone::gpu_model

namespace hone::device {

#define HONE_ATOMIC(Name, T, next)                                                 \
  template <Order order, Scope scope = Scope::kGpu>                                \
  T Name(T* at, T value, HONE_SITE) {                                              \
    return gpu_model::Update<order, scope>(at, [=](T old) { return next; }, site); \
  }
HONE_ATOMIC(AtomicAdd, U32, old + value)
HONE_ATOMIC(AtomicAdd, float,
            gpu_model::Flushed(gpu_model::Flushed(old) + gpu_model::Flushed(value)))
HONE_ATOMIC(AtomicAdd, double, old + value)
HONE_ATOMIC(AtomicMax, int, Max(old, value))
HONE_ATOMIC(AtomicMin, int, Min(old, value))
HONE_ATOMIC(AtomicMax, U32, Max(old, value))
HONE_ATOMIC(AtomicMin, U32, Min(old, value))
HONE_ATOMIC(AtomicIncrement, U32, old >= value ? 0 : old + 1)
#undef HONE_ATOMIC

template <Order order, Scope scope = Scope::kGpu>
U32 AtomicCompareSwap(U32* at, U32 expected, U32 value, HONE_SITE) {
  return gpu_model::Update<order, scope>(
      at, [=](U32 old) { return old == expected ? value : old; }, site);
}

template <Order order, Scope scope = Scope::kGpu>
U32 AtomicLoad(const U32* from, HONE_SITE) {
  static_assert(order == Order::kRelaxed || order == Order::kAcquire);
  gpu_model::BeginAtomic(from, sizeof(U32), gpu_model::AtomicKind::kLoad, order, scope, site);
  const U32 value = *from;
  gpu_model::EndAtomic(false, site);
  return value;
}

template <Order order, Scope scope = Scope::kGpu>
void AtomicStore(U32* to, U32 value, HONE_SITE) {
  static_assert(order == Order::kRelaxed || order == Order::kRelease);
  gpu_model::BeginAtomic(to, sizeof(U32), gpu_model::AtomicKind::kStore, order, scope, site);
  *to = value;
  gpu_model::EndAtomic(true, site);
}

template <Scope scope = Scope::kGpu>
void Fence() {
  gpu_model::FenceMemory(scope);
}

}  // namespace hone::device
