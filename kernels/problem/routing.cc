#include "kernels/problem/routing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace hone {
namespace {

std::vector<int32_t> EndsOf(const Problem& problem, std::vector<double> shares) {
  std::partial_sum(shares.begin(), shares.end(), shares.begin());
  std::vector<int32_t> ends;
  ends.reserve(shares.size());
  for (const double sum : shares)
    ends.push_back(
        static_cast<int32_t>(std::lround(sum / shares.back() * static_cast<double>(problem.m()))));
  return ends;
}

Routing RoutingOf(const Problem& problem, std::vector<int32_t> ends, unsigned seed) {
  Routing routing = {std::move(ends)};
  if (!problem.is_grouped()) return routing;
  std::mt19937 random(seed);
  const auto rows = [&](bool shuffled) {
    std::vector<int32_t> all(problem.m());
    std::iota(all.begin(), all.end(), 0);
    if (shuffled) std::ranges::shuffle(all, random);
    return all;
  };
  routing.a_rows = rows(problem.gathers);
  routing.d_rows = rows(problem.scatters);
  for (int32_t& row : routing.a_rows) row %= static_cast<int32_t>(problem.a.rows);
  return routing;
}

}  // namespace

const std::vector<int32_t>* Routing::Find(absl::string_view name) const {
  if (ends.empty()) return nullptr;
  if (name == kGroupEnds) return &ends;
  return name == kRowsOfA ? &a_rows : name == kRowsOfD ? &d_rows : nullptr;
}

std::vector<int32_t> StatedEnds(const Problem& problem) {
  std::vector<double> shares;
  for (int i = 1; i <= problem.groups; ++i) shares.push_back(problem.skewed ? 1.0 / i : 1);
  return EndsOf(problem, std::move(shares));
}

Routing StatedRouting(const Problem& problem) { return RoutingOf(problem, StatedEnds(problem), 1); }

Routing AwkwardRouting(const Problem& problem) {
  std::vector<double> shares;
  for (int i = 0; i < problem.groups; ++i) {
    const bool empty = problem.groups >= 4 && (i % 7 == 0 || i == problem.groups - 1);
    shares.push_back(empty ? 0 : std::pow(1 + i * 5 % 11, 2));
  }
  return RoutingOf(problem, EndsOf(problem, std::move(shares)), 2);
}

}  // namespace hone
