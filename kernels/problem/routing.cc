#include "kernels/problem/routing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <tuple>

#include "kernels/problem/moe.h"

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

using Limits = std::numeric_limits<int32_t>;

// Every `step`th index from `first`, for a matrix of `rows`.
void MoveOutside(int64_t rows, size_t first, size_t step, std::vector<int32_t>& indices) {
  const std::array outside = {-1, static_cast<int32_t>(rows), Limits::min(), Limits::max()};
  for (size_t i = first; i < indices.size(); i += step)
    indices[i] = outside.at(i / step % outside.size());
}

std::vector<double> SharesOf(const Problem& problem, int64_t groups) {
  std::vector<double> shares;
  for (int i = 1; i <= groups; ++i) shares.push_back(problem.skewed ? 1.0 / i : 1);
  return shares;
}

std::vector<int32_t> DrawOnce(const Problem& layer, int64_t pairs, std::mt19937& random) {
  constexpr int kMaxTries = 8;
  const std::vector<double> shares = SharesOf(layer, std::max(layer.moe.all_groups, layer.groups));
  std::discrete_distribution<int32_t> expert(shares.begin(), shares.end());
  std::vector<int32_t> ids;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const auto is_new = [&](int32_t id) {
      return std::find(ids.end() - pair % layer.moe.topk, ids.end(), id) == ids.end();
    };
    int32_t id = expert(random);
    for (int tries = 1; tries < kMaxTries && !is_new(id); ++tries) id = expert(random);
    ids.push_back(id);
  }
  return ids;
}

int RowsOfBusiest(const Problem& layer, const std::vector<int32_t>& ids) {
  std::vector<int> rows(layer.groups);
  for (const int32_t id : ids) {
    if (id < layer.groups) ++rows[id];
  }
  return std::ranges::max(rows);
}

// Those of more tokens repeat these. One lucky draw would favour a tile that its busiest expert
// just fits, and which takes another wave for many of a server's routings.
std::vector<int32_t> DrawIds(const Problem& layer) {
  constexpr int64_t kMaxTokens = 4096;
  constexpr int kMaxDraws = 16;
  constexpr int64_t kPairsOfAllDraws = 1 << 16;
  const int64_t pairs = std::min(layer.m(), kMaxTokens) * layer.moe.topk;
  std::mt19937 random(layer.moe.topk);
  std::vector<int32_t> ids = DrawOnce(layer, pairs, random);
  for (int draws = 2; draws <= kMaxDraws && draws * pairs <= kPairsOfAllDraws; ++draws) {
    std::vector<int32_t> other = DrawOnce(layer, pairs, random);
    if (RowsOfBusiest(layer, other) > RowsOfBusiest(layer, ids)) ids = std::move(other);
  }
  // A rank that has no work gives nothing to tune by.
  if (!ids.empty() && std::ranges::min(ids) >= layer.groups) ids[0] = 0;
  return ids;
}

// A search asks for the same ones for each of its configs.
const std::vector<int32_t>& EndsOfMoe(const Problem& layer) {
  using Key = std::tuple<int64_t, int64_t, int64_t, int, bool>;
  thread_local Key last;
  thread_local std::vector<int32_t> ends;
  const Key key = {layer.m(), layer.groups, layer.moe.all_groups, layer.moe.topk, layer.skewed};
  if (std::exchange(last, key) == key) return ends;
  const std::vector<int32_t> ids = DrawIds(layer);
  ends.assign(layer.groups, 0);
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    if (ids[i] < layer.groups)
      ends[ids[i]] += static_cast<int32_t>(DivideUp(PairsOf(layer) - i, std::ssize(ids)));
  }
  std::ranges::sort(ends, std::greater());
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  return ends;
}

}  // namespace

const std::vector<int32_t>* Routing::Find(absl::string_view name) const {
  if (ends.empty()) return nullptr;
  if (name == kGroupEnds) return &ends;
  return name == kRowsOfA ? &a_rows : name == kRowsOfD ? &d_rows : nullptr;
}

std::vector<int32_t> StatedEnds(const Problem& problem) {
  if (problem.is_moe()) return EndsOfMoe(problem);
  if (!problem.in_moe.ends.empty()) return problem.in_moe.ends;
  return EndsOf(problem, SharesOf(problem, problem.groups));
}

Routing StatedRouting(const Problem& problem) { return RoutingOf(problem, StatedEnds(problem), 1); }

Routing AwkwardRouting(const Problem& problem) {
  std::vector<double> shares;
  for (int i = 0; i < problem.groups; ++i) {
    const bool empty = problem.groups >= 4 && (i % 7 == 0 || i == problem.groups - 1);
    shares.push_back(empty ? 0 : std::pow(1 + i * 5 % 11, 2));
  }
  Routing routing = RoutingOf(problem, EndsOf(problem, std::move(shares)), 2);
  for (int32_t& end : routing.ends)
    end = end == problem.m() ? Limits::max() : end == 0 ? Limits::min() : end;
  // The steps share no factor with each other or with a tile, so all cases meet all places.
  if (problem.gathers) MoveOutside(problem.a.rows, 1, 7, routing.a_rows);
  if (problem.scatters) MoveOutside(problem.m(), 2, 11, routing.d_rows);
  return routing;
}

std::vector<int32_t> StatedIds(const Problem& layer) {
  std::vector<int32_t> ids = DrawIds(layer);
  const size_t drawn = ids.size();
  ids.resize(PairsOf(layer));
  for (size_t i = drawn; i < ids.size(); ++i) ids[i] = ids[i - drawn];
  return ids;
}

std::vector<int32_t> AwkwardIds(const Problem& layer) {
  const auto groups = static_cast<int32_t>(layer.groups);
  std::vector<int32_t> ids(PairsOf(layer), groups - 1);
  for (size_t i = 2; i < ids.size(); i += 3)
    ids[i] = groups - 1 - static_cast<int32_t>(i * i % std::max(groups - 1, 1));
  MoveOutside(groups, 1, 7, ids);
  for (int64_t token = 3; token < layer.m(); token += 11)
    std::fill_n(ids.begin() + token * layer.moe.topk, layer.moe.topk, -1);
  return ids;
}

Routing RoutingOfIds(const Problem& layer, const std::vector<int32_t>& ids) {
  std::vector<std::vector<int32_t>> pairs_of_expert(layer.groups);
  for (int32_t pair = 0; pair < std::ssize(ids); ++pair) {
    if (ids[pair] >= 0 && ids[pair] < layer.groups) pairs_of_expert[ids[pair]].push_back(pair);
  }
  Routing routing;
  for (const std::vector<int32_t>& pairs : pairs_of_expert) {
    for (const int32_t pair : pairs) {
      routing.a_rows.push_back(pair / layer.moe.topk);
      routing.d_rows.push_back(pair);
    }
    routing.ends.push_back(static_cast<int32_t>(routing.d_rows.size()));
  }
  routing.a_rows.resize(ids.size(), -1);
  routing.d_rows.resize(ids.size(), -1);
  return routing;
}

Problem AsStated(Problem product, const Problem& layer) {
  product.in_moe.ends = StatedEnds(layer);
  const int64_t rows = product.in_moe.ends.back();
  return WithM(std::move(product), rows);
}

}  // namespace hone
