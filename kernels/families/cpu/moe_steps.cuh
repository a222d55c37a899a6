// The steps around a layer's two products, in place of kernels/device/moe_steps.cuh's.
#pragma once

#include "kernels/device/moe.cuh"
#include "support/arithmetic.h"

namespace hone::device {

// A counting sort, by one block.
template <int topk, int threads, int run>
struct Route {
  using Params = RouteParams;

  static void Run(const Params& params, I64 /*block*/, void* /*memory*/) {
    const auto has_expert = [&params](int id) { return id >= 0 && id < params.groups; };
    for (int group = 0; group < params.groups; ++group) params.ends[group] = 0;
    for (int pair = 0; pair < params.pairs; ++pair) {
      if (has_expert(params.ids[pair])) ++params.ends[params.ids[pair]];
    }
    // Each count becomes its expert's start, and then moves up to its end.
    for (int group = 0, start = 0; group < params.groups; ++group) {
      start += params.ends[group];
      params.ends[group] = start - params.ends[group];
    }
    for (int pair = 0; pair < params.pairs; ++pair) {
      const int id = params.ids[pair];
      params.rows[pair] = has_expert(id) ? params.ends[id]++ : -1;
      if (has_expert(id)) params.tokens[params.rows[pair]] = pair / topk;
    }
  }
};

// A block takes a token. A product is exact in f64, so no bit depends on whether it is fused.
template <typename T, int topk, bool aligned>
struct SumResults {
  using Params = SumParams<T>;

  static void Run(const Params& params, I64 token, void* /*memory*/) {
    constexpr int kRun = 256;
    for (I64 first = 0; first < params.columns; first += kRun) {
      const I64 count = Min<I64>(params.columns - first, kRun);
      double sums[kRun] = {};
      for (I64 pair = token * topk; pair < (token + 1) * topk; ++pair) {
        if (params.rows[pair] < 0) continue;
        const T* const from = params.results + params.rows[pair] * params.results_leading + first;
        for (int i = 0; i < count; ++i) sums[i] += double{params.weights[pair]} * Widen(from[i]);
      }
      T* const to = params.d.data + token * params.d.leading + first;
      for (int i = 0; i < count; ++i) to[i] = Narrow<T>(static_cast<float>(sums[i]));
    }
  }
};

}  // namespace hone::device
