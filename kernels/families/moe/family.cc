#include "kernels/families/moe/family.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/strip.h"
#include "kernels/families/common/knob_values.h"
#include "kernels/families/moe/plan.h"
#include "kernels/families/registry.h"
#include "kernels/problem/moe.h"
#include "kernels/problem/routing.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr const char* kGather = "gather";
constexpr const char* kLoad = "load";
constexpr const char* kCopy = "copy";
constexpr std::array<absl::string_view, 2> kPrefixes = {"up.", "down."};

// The seeds of each product that are paired with the other's.
constexpr size_t kSeedsOfAProduct = 32;

using Products = std::array<Problem, 2>;
using Configs = std::array<Config, 2>;

// The last is the one that takes the most layers.
std::vector<std::string> Gathers(const Target& target) {
  if (target.is_gpu()) return {kLoad, kCopy};
  return {kLoad};
}

std::string GatherOf(const Config& config) { return WordKnob(config, kGather, kLoad); }

Products ProductsOf(const Problem& layer, absl::string_view gather) {
  return {AsStated(AfterQuantising(UpOf(layer, {.gathers = gather == kLoad})), layer),
          AsStated(AfterQuantising(DownOf(layer)), layer)};
}

Configs Split(const Config& config) {
  Configs configs = {Config{config.family}, Config{config.family}};
  for (const auto& [knob, value] : config.knobs) {
    for (size_t i = 0; i < configs.size(); ++i) {
      if (absl::string_view own = knob; absl::ConsumePrefix(&own, kPrefixes[i]))
        configs[i].knobs.emplace_back(own, value);
    }
  }
  return configs;
}

Config Joined(const Target& target, const std::string& gather, const Configs& configs) {
  Config joined = {configs[0].family};
  if (target.is_gpu()) joined.Set(kGather, gather);
  for (size_t i = 0; i < configs.size(); ++i) {
    for (const auto& [knob, value] : configs[i].knobs)
      joined.knobs.emplace_back(absl::StrCat(kPrefixes[i], knob), value);
  }
  return joined;
}

absl::Status InProduct(size_t product, const absl::Status& status) {
  return WithContext(status, absl::StripSuffix(kPrefixes.at(product), "."));
}

absl::StatusOr<Config> ResolveWith(const Family& family, const Problem& layer, const Target& target,
                                   const std::string& gather, Configs configs) {
  const Products products = ProductsOf(layer, gather);
  for (size_t i = 0; i < configs.size(); ++i) {
    HONE_RETURN_IF_ERROR(InProduct(i, family.Accepts(products[i], target)));
    absl::StatusOr<Config> complete = family.Resolve(products[i], target, configs[i]);
    HONE_RETURN_IF_ERROR(InProduct(i, complete.status()));
    configs[i] = *std::move(complete);
  }
  return Joined(target, gather, configs);
}

PlanDraft DraftOf(const Family& family, const Problem& layer, const Target& target,
                  const Config& config) {
  const auto [up, down] = ProductsOf(layer, GatherOf(config));
  const Configs configs = Split(config);
  return moe::MakePlan(layer, target, {up, family.Plan(up, target, configs[0])},
                       {down, family.Plan(down, target, configs[1])});
}

}  // namespace

absl::Status WithMoe::Accepts(const Problem& problem, const Target& target) const {
  if (!problem.is_moe()) return products_.Accepts(problem, target);
  const Products products = ProductsOf(problem, Gathers(target).back());
  for (size_t i = 0; i < products.size(); ++i)
    HONE_RETURN_IF_ERROR(InProduct(i, products_.Accepts(products[i], target)));
  return absl::OkStatus();
}

std::vector<Knob> WithMoe::Knobs(const Problem& problem, const Target& target) const {
  if (!problem.is_moe()) return products_.Knobs(problem, target);
  std::vector<Knob> knobs;
  if (target.is_gpu()) {
    knobs.push_back({kGather, "the first product loads tokens by index, or reads a sorted copy",
                     Gathers(target)});
  }
  const Products products = ProductsOf(problem, Gathers(target).back());
  for (size_t i = 0; i < products.size(); ++i) {
    for (Knob& knob : products_.Knobs(products[i], target)) {
      knob.name.insert(0, std::string(kPrefixes[i]));
      knobs.push_back(std::move(knob));
    }
  }
  return knobs;
}

// The products' times nearly add up. So each one's best goes with all of the other's, and equal
// ranks go together, which teaches the search about both in one trial.
std::vector<Config> WithMoe::Seeds(const Problem& problem, const Target& target) const {
  if (!problem.is_moe()) return products_.Seeds(problem, target);
  const std::vector<Estimate> downs = RankedSeeds(products_, ProductsOf(problem, kLoad)[1], target);
  std::vector<Config> seeds;
  for (const std::string& gather : Gathers(target)) {
    const std::vector<Estimate> ups =
        RankedSeeds(products_, ProductsOf(problem, gather)[0], target);
    for (size_t rank = 0; rank < kSeedsOfAProduct; ++rank) {
      for (const auto& [up, down] : {std::pair(rank, rank), {rank, 0}, {0, rank}}) {
        if (up < ups.size() && down < downs.size())
          seeds.push_back(Joined(target, gather, {ups[up].config, downs[down].config}));
      }
    }
  }
  return seeds;
}

absl::StatusOr<Config> WithMoe::Resolve(const Problem& problem, const Target& target,
                                        const Config& config) const {
  if (!problem.is_moe()) return products_.Resolve(problem, target, config);
  if (const std::string* gather = config.Find(kGather))
    return ResolveWith(products_, problem, target, *gather, Split(config));
  absl::StatusOr<Config> best;
  for (const std::string& gather : Gathers(target)) {
    absl::StatusOr<Config> other = ResolveWith(products_, problem, target, gather, Split(config));
    if (!best.ok() ||
        (other.ok() && EstimateUs(problem, target, *other) < EstimateUs(problem, target, *best))) {
      best = std::move(other);
    }
  }
  return best;
}

double WithMoe::EstimateUs(const Problem& problem, const Target& target,
                           const Config& config) const {
  if (!problem.is_moe()) return products_.EstimateUs(problem, target, config);
  const auto [up, down] = ProductsOf(problem, GatherOf(config));
  const Configs configs = Split(config);
  return products_.EstimateUs(up, target, configs[0]) +
         products_.EstimateUs(down, target, configs[1]) + moe::EstimateOwnUs(problem, up);
}

double WithMoe::Roughness(const Problem& problem) const {
  return products_.Roughness(problem.is_moe() ? UpOf(problem) : problem);
}

std::string WithMoe::Source(const Problem& problem, const Target& target,
                            const Config& config) const {
  if (!problem.is_moe()) return products_.Source(problem, target, config);
  const auto [up, down] = ProductsOf(problem, GatherOf(config));
  const Configs configs = Split(config);
  return absl::StrCat(products_.Source(up, target, configs[0]),
                      products_.Source(down, target, configs[1]),
                      DraftOf(products_, problem, target, config).Entries());
}

v1::Plan WithMoe::Plan(const Problem& problem, const Target& target, const Config& config) const {
  if (!problem.is_moe()) return products_.Plan(problem, target, config);
  return DraftOf(products_, problem, target, config).plan;
}

std::string WithMoe::Explain(const Problem& problem, const Target& target,
                             const Config& config) const {
  if (!problem.is_moe()) return products_.Explain(problem, target, config);
  const auto [up, down] = ProductsOf(problem, GatherOf(config));
  const Configs configs = Split(config);
  const auto heading = [](const char* name, const Problem& product) {
    return absl::StrCat("\nThe product ", name, ", ", product.m(), "x", product.n(), "x",
                        product.k(), "\n\n");
  };
  return absl::StrCat("Routing in tuning\n  ", up.m(), " rows for ", UsedMatrices(problem), " of ",
                      problem.groups, " experts; the busiest has ", up.in_moe.ends.front(), "\n",
                      heading("up", up), products_.Explain(up, target, configs[0]),
                      heading("down", down), products_.Explain(down, target, configs[1]));
}

}  // namespace hone
