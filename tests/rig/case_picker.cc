#include "tests/rig/case_picker.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <random>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "hone/v1/problem.pb.h"
#include "kernels/families/common/knob_values.h"
#include "support/arithmetic.h"

namespace hone::test {
namespace {

constexpr int kInferred = -1;
constexpr size_t kMaxPairedValues = 8;
constexpr int kRanges = 3;
constexpr int kGainOfAValue = 50;
constexpr int kMovesPerClimb = 500;
constexpr int kMaxBarrenClimbs = 4;

// The factors before the knobs.
enum ProblemFactor : uint8_t { kLayout, kType, kOutput, kBatch, kAlignment };
enum Alignment : uint8_t { kWhole, kPadded, kNone };

struct Factor {
  std::string name;
  int number = -1;  // Which number of a tile. Negative for a whole knob.
  std::vector<std::string> values;
  bool follows = false;
};

using Picks = std::vector<int>;      // An index into each factor's values, or kInferred.
using Feature = std::array<int, 4>;  // Two factors with their ranges, or one with its value.

std::vector<Factor> FactorsOf(const Knob& knob) {
  const size_t numbers = Numbers(knob.values.front()).size();
  if (numbers < 2 || knob.values.size() <= kMaxPairedValues) {
    return {{knob.name, -1, knob.values, knob.follows}};
  }
  std::vector<Factor> factors;
  for (size_t i = 0; i < numbers; ++i) {
    std::set<int> seen;
    for (const std::string& value : knob.values) seen.insert(Numbers(value)[i]);
    factors.push_back({knob.name, static_cast<int>(i), Values({seen.begin(), seen.end()})});
  }
  return factors;
}

class Picker {
 public:
  Picker(const Family& family, const Target& target, bool wide, unsigned seed,
         std::string epilogue = "")
      : family_(family),
        target_(target),
        wide_(wide),
        epilogue_(std::move(epilogue)),
        random_(seed) {
    factors_ = {{"layout", -1, {"rcr", "rrr", "rrc", "rcc", "crr", "crc", "ccr", "ccc"}},
                {"dtype", -1, {"bf16", "f16", "f32", "f64"}},
                {"out_dtype", -1, {"", "f32"}},
                {"batch", -1, {"1", "2"}},
                {"alignment", -1, {"whole", "padded", "none"}}};
    if (!epilogue_.empty()) factors_[kOutput].values = {""};
    std::erase_if(factors_[kType].values, [&](const std::string& type) {
      v1::Problem message;
      message.set_k(1);
      message.set_a_dtype(type);
      message.set_epilogue(epilogue_);
      const absl::StatusOr<Problem> problem = ProblemFromProto(message);
      return !problem.ok() || !family.Accepts(*problem, target).ok();
    });
    for (const Knob& knob : KnobsFor(Picks(factors_.size(), 0))) {
      std::ranges::move(FactorsOf(knob), std::back_inserter(factors_));
    }
  }

  PickedCases Pick() {
    PickedCases picked;
    for (int barren = 0; barren < kMaxBarrenClimbs;) {
      const Step best = Climb();
      // The last few pairs would each cost a case of their own.
      barren = best.gain >= (wide_ ? 1 : 4) ? 0 : barren + 1;
      if (barren > 0) continue;
      for (const Feature& feature : FeaturesOf(best.resolved)) covered_.insert(feature);
      picked.cases.push_back(CaseOf(best));
    }
    for (int factor = 0; factor < std::ssize(factors_); ++factor) {
      for (int value = 0; value < std::ssize(factors_[factor].values); ++value) {
        if (covered_.contains({factor, value, -1, -1})) continue;
        picked.unused_values.push_back(factors_[factor].name + "=" +
                                       factors_[factor].values[value]);
      }
    }
    return picked;
  }

  // The legal case that has the most of one random value for each factor.
  Case PickOne() {
    for (int factor = 0; factor < std::ssize(factors_); ++factor) {
      const int wanted = Below(factors_[factor].values.size());
      for (int value = 0; value < std::ssize(factors_[factor].values); ++value) {
        if (value != wanted) covered_.insert({factor, value, -1, -1});
      }
    }
    return CaseOf(Climb());
  }

 private:
  struct Step {
    Picks resolved;
    Config config;
    int gain = 0;
  };

  int Below(size_t count) { return static_cast<int>(random_() % count); }

  Case CaseOf(const Step& step) {
    Case each = {ProblemOf(step.resolved, ShapeFor(step.config)), step.config};
    if (IntKnob(step.config, "split_tail", 1) == 1) return each;
    // Each batch has four tiles, so that one of them is left over for a wave of three.
    const std::vector<int> cluster = TupleKnob(step.config, "cluster", {1, 1});
    const int blocks = 3 * static_cast<int>(each.problem.batch) * cluster[0] * cluster[1];
    each.cores = DivideUp(blocks + blocks / 6, IntKnob(step.config, "blocks_per_sm", 1));
    return each;
  }

  Step Climb() {
    Picks start(factors_.size(), kInferred);
    std::fill_n(start.begin(), kAlignment + 1, 0);
    Step best = Evaluate(start).value();
    for (int move = 0; move < kMovesPerClimb; ++move) {
      Picks picks = best.resolved;
      for (size_t i = kAlignment + 1; i < picks.size(); ++i) {
        if (factors_[i].follows && move % 2 == 0) picks[i] = kInferred;
      }
      for (int changes = 1 + Below(3); changes > 0; --changes) {
        const int factor = Below(factors_.size());
        picks[factor] = Below(factors_[factor].values.size());
      }
      const std::optional<Step> next = Evaluate(picks);
      if (next && next->gain >= best.gain) best = *next;
    }
    return best;
  }

  std::optional<Step> Evaluate(const Picks& picks) {
    Config given = {.family = std::string(family_.name())};
    for (size_t i = kAlignment + 1; i < picks.size(); ++i) {
      if (picks[i] == kInferred) continue;
      const Factor& factor = factors_[i];
      const std::string before = factor.number > 0 ? *given.Find(factor.name) + "x" : "";
      given.Set(factor.name, before + factor.values[picks[i]]);
    }
    for (const Knob& knob : KnobsFor(picks)) {
      const std::string* value = given.Find(knob.name);
      if (value != nullptr && std::ranges::count(knob.values, *value) == 0) return std::nullopt;
    }
    const Problem problem = ProblemOf(picks, {9, 9, 9});
    if (!family_.Accepts(problem, target_).ok()) return std::nullopt;
    absl::StatusOr<Config> config = family_.Resolve(problem, target_, given);
    if (!config.ok()) return std::nullopt;

    Step step = {picks, *std::move(config)};
    for (size_t i = kAlignment + 1; i < picks.size(); ++i) {
      step.resolved[i] = PickOf(factors_[i], step.config);
    }
    for (const Feature& feature : FeaturesOf(step.resolved)) {
      if (!covered_.contains(feature)) step.gain += feature[2] < 0 ? kGainOfAValue : 1;
    }
    return step;
  }

  const std::vector<Knob>& KnobsFor(const Picks& picks) {
    std::vector<Knob>& knobs = knobs_by_types_[{picks[kType], picks[kOutput]}];
    if (knobs.empty()) knobs = family_.Knobs(ProblemOf(picks, {1, 1, 1}), target_);
    return knobs;
  }

  static int PickOf(const Factor& factor, const Config& config) {
    const std::string* value = config.Find(factor.name);
    if (value == nullptr) return kInferred;
    const std::string own =
        factor.number < 0 ? *value : absl::StrCat(Numbers(*value)[factor.number]);
    return static_cast<int>(std::ranges::find(factor.values, own) - factor.values.begin());
  }

  std::vector<Feature> FeaturesOf(const Picks& picks) const {
    const auto range = [&](int factor) {
      const auto values = static_cast<int>(factors_[factor].values.size());
      const bool whole = wide_ || values <= static_cast<int>(kMaxPairedValues);
      return whole ? picks[factor] : picks[factor] * kRanges / values;
    };
    std::vector<Feature> features;
    for (int first = 0; first < std::ssize(picks); ++first) {
      if (picks[first] == kInferred) continue;
      features.push_back({first, picks[first], -1, -1});
      for (int second = 0; second < first; ++second) {
        if (picks[second] == kInferred) continue;
        features.push_back({first, range(first), second, range(second)});
      }
    }
    return features;
  }

  // The alignment sets the sizes' last four bits, and no rule looks at the others.
  Problem ProblemOf(const Picks& picks, std::array<int, 3> shape) const {
    const auto value = [&](ProblemFactor factor) { return factors_[factor].values[picks[factor]]; };
    for (int& size : shape) size = picks[kAlignment] == kWhole ? RoundUp(size, 16) : size | 1;
    v1::Problem message;
    message.set_m(shape[0]);
    const int n = RoundUp(shape[1], std::max(2 * graph_.partner, 1));
    message.set_n(graph_.pairing == epilogue::Pairing::kNone ? n : 2 * n);
    message.set_epilogue(epilogue_);
    message.set_k(shape[2]);
    message.set_layout(value(kLayout));
    message.set_a_dtype(value(kType));
    if (!epilogue_.empty() && picks[kBatch] == 1) message.set_numerics("fast");
    if (value(kType) != "f64") message.set_out_dtype(value(kOutput));
    message.set_constant("b");
    message.set_batch(picks[kBatch] + 1);
    const Problem packed = ProblemFromProto(message).value();
    if (picks[kAlignment] == kNone)
      message.set_align(std::max(SizeBytes(packed.a.type), SizeBytes(packed.d.type)));
    if (picks[kAlignment] == kPadded) {
      const auto padded = [](const Matrix& matrix) { return RoundUp(matrix.leading, 16) + 16; };
      message.set_lda(static_cast<int32_t>(padded(packed.a)));
      message.set_ldb(static_cast<int32_t>(padded(packed.b)));
      message.set_ldd(static_cast<int32_t>(padded(packed.d)));
    }
    return ProblemFromProto(message).value();
  }

  std::array<int, 3> ShapeFor(const Config& config) {
    constexpr int kMaxTileSide = 512;
    std::vector<int> tile = TupleKnob(config, "tile", {});
    const std::vector<int> cluster = TupleKnob(config, "cluster", {1, 1});
    const auto past = [this](int side) { return side + 1 + Below(std::min(side, 72)); };
    std::array<int, 3> shape{};
    for (const int i : {0, 1}) {
      const int side = tile[i] * cluster[i];
      shape[i] = past(side > kMaxTileSide && !target_.is_gpu() ? 1 : side);
    }
    if (IntKnob(config, "swap_ab", 0) == 1) std::swap(shape[0], shape[1]);
    // Four tiles take the ring round at least twice.
    const int parts = IntKnob(config, "split_k", 1);
    const int stages = IntKnob(config, "stages", 2);
    shape[2] = past(tile[2] * (parts == 1 ? DivideUp(stages, 2) : std::min(stages * parts, 12)));
    return shape;
  }

  const Family& family_;
  const Target& target_;
  const bool wide_;
  const std::string epilogue_;
  const epilogue::Graph graph_ = epilogue::Parse(epilogue_).value();
  std::mt19937 random_;
  std::vector<Factor> factors_;
  std::map<std::pair<int, int>, std::vector<Knob>> knobs_by_types_;
  absl::flat_hash_set<Feature> covered_;
};

}  // namespace

PickedCases PickCases(const Family& family, const Target& target, bool wide, unsigned seed) {
  return Picker(family, target, wide, seed).Pick();
}

Case PickCase(const Family& family, const Target& target, const std::string& epilogue,
              unsigned seed) {
  return Picker(family, target, false, seed, epilogue).PickOne();
}

}  // namespace hone::test
