// What a generated epilogue is made of, and how a kernel uses one.
//
// The generator defines one struct, which touches no memory:
//
//   struct Epilogue {
//     using Real = float;                        // Or double.
//     static constexpr Pairing kPairing;
//     static constexpr int kPartner;             // The distance to a column's partner, or 0.
//     static constexpr int kTensors;             // D, and the others that a call passes.
//     static constexpr int kPhases;              // 1, unless a block reduction is read.
//     static constexpr bool kGrouped;            // A batch is a group of rows.
//     static constexpr Ports<...> kScalars;      // Inputs that are the same all over a batch.
//     static constexpr Ports<...> kInputs;       // Vectors and matrices, once for each part read.
//     static constexpr Ports<...> kOutputs;      // Full size. D is the first.
//     static constexpr Ports<...> kReductions;
//     using Arguments = EpilogueArguments<...>;
//     using Results = EpilogueResults<...>;
//     static U32 Prepare(Arguments& in);
//     template <int phase> static Results Apply(const Arguments& in);
//   };
//
// For each batch, a kernel sets alpha, beta and the scalars, and calls Prepare(). Bit i of its
// result is clear if a `where` on a scalar condition has no use for input i: the kernel must not
// read that input, whose address may be null, and may leave any value in its place.
//
// Then, once all of K is summed, it goes over its elements of D once for each phase. It sets acc,
// the column, the inputs and the blocks that earlier phases have finished, calls Apply<phase>(),
// and takes the results of the ports that have that phase. An input that is a row sum is the sum of
// its row's terms, of which there are `leading`. Outputs all have the last phase, after every read
// of C, which may alias D. Elements beyond M or N take no part in a reduction.
//
// Terms are combined in Real, in any fixed order, and narrowed once. Verification allows a sum of
// n terms the rounding error of 256 + sqrt(n) additions in a row.
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/epilogue/operators.cuh"
#include "kernels/epilogue/port.cuh"

namespace hone::device {

using epilogue::Pairing;
using epilogue::Part;
using epilogue::Port;
using epilogue::Precision;
using epilogue::Reducer;
using epilogue::RowMap;
using epilogue::Shape;

// An array that may be empty.
template <typename T, int count>
struct Array {
  static constexpr int kSize = count;
  T items[count > 0 ? count : 1];

  constexpr T& operator[](int i) { return items[i]; }
  constexpr const T& operator[](int i) const { return items[i]; }
};

// Device code may use these in constant expressions only; see ForEach().
template <int count>
using Ports = Array<Port, count>;

template <typename Real, int scalar_count, int derived_count, int input_count, int reduction_count>
struct EpilogueArguments {
  Real alpha;
  Real beta;
  Array<Real, scalar_count> scalars;
  Array<Real, derived_count> derived;  // Set by Prepare().
  Real acc[2];                         // The second only with a pairing, or the partner's.
  U32 column;                          // The element's index along N.
  Array<Real, input_count> inputs;
  Array<Real, reduction_count> blocks;  // The element's block of a reduction, not yet narrowed.
};

template <typename Real, int output_count, int reduction_count>
struct EpilogueResults {
  Array<Real, output_count> outputs;  // Not yet narrowed.
  Array<Real, reduction_count> terms;
};

// Calls `body.operator()<i>()` for each i below `count`:
//
//   ForEach<E::kInputs.kSize>([&]<int i>() { constexpr Port kPort = E::kInputs[i]; ... });
template <int count, typename Body>
HONE_INLINE void ForEach(Body&& body) {
  if constexpr (count > 0) {
    ForEach<count - 1>(body);
    body.template operator()<count - 1>();
  }
}

template <typename Real>
inline constexpr Real kRealInfinity = __builtin_bit_cast(float, 0x7f800000U);

// What a reduction of nothing gives.
template <Reducer reducer, typename Real>
HONE_INLINE Real Identity() {
  if constexpr (reducer == Reducer::kMax) return -kRealInfinity<Real>;
  if constexpr (reducer == Reducer::kMin) return kRealInfinity<Real>;
  return reducer == Reducer::kProd ? 1 : 0;
}

template <Reducer reducer, typename Real>
HONE_INLINE Real Combine(Real a, Real b) {
  if constexpr (reducer == Reducer::kMax) return Maximum(a, b);
  if constexpr (reducer == Reducer::kMin) return Minimum(a, b);
  return reducer == Reducer::kProd ? a * b : a + b;
}

}  // namespace hone::device
