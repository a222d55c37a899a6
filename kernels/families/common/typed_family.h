// A Family made of plain functions over a struct of settings, which never see a config's text.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/knob_table.h"
#include "kernels/families/common/knob_values.h"
#include "kernels/families/common/quantise_plan.h"
#include "support/status.h"

namespace hone {

// `Settings` derives from KnobSettings, and is one family's own. Each function has the contract of
// its method in Family, but never sees a problem that quantises A: it gets the product after that.
template <typename Settings>
struct FamilyDefinition {
  template <typename Result>
  using Verb = Result (*)(const Problem&, const Target&, const Settings&);

  absl::string_view name;
  absl::string_view header;  // Of its kernels.
  int revision;              // For HashOfSources().
  bool (*runs_on)(const Target&);
  absl::Status (*check_problem)(const Problem&, const Target&);
  KnobTable (*knobs)(const Problem&, const Target&, Settings&);
  std::vector<Config> (*seeds)(const Problem&, const Target&);
  // Fills in all that is not given. The result may break a rule.
  Settings (*infer)(const Problem&, const Target&, Settings);
  Verb<absl::Status> check_rules;
  Verb<double> estimate_us;
  double (*roughness)(const Problem&) = [](const Problem&) { return 1.0; };
  // The members of the kernel's Spec. Its last argument has the assignments of the knobs that are
  // members of `block`.
  std::string (*spec)(const Problem&, const Target&, const Settings&, absl::string_view);
  std::string (*epilogue)(const Problem&) = EpilogueSource;
  Verb<PlanDraft> plan;
  Verb<std::string> explain;
};

template <typename Settings>
class TypedFamily final : public Family {
  static_assert(sizeof(Settings) <= KnobSettings::kMaxBytes);

 public:
  explicit TypedFamily(const FamilyDefinition<Settings>& definition) : definition_(definition) {}

  Settings SettingsOf(const Problem& problem, const Target& target, const Config& config) const {
    Settings given;
    ReadKnobs(definition_.knobs(problem, target, given), config, given);
    return definition_.infer(problem, target, given);
  }
  Config ConfigOf(const Problem& problem, const Target& target, Settings settings) const {
    return WriteKnobs(name(), definition_.knobs(problem, target, settings));
  }

  // The legal ones among complete settings, the best estimate first.
  std::vector<Settings> Ranked(const Problem& problem, const Target& target,
                               const std::vector<Settings>& all) const {
    std::vector<std::pair<double, size_t>> times;
    for (size_t i = 0; i < all.size(); ++i) {
      if (definition_.check_rules(problem, target, all[i]).ok())
        times.emplace_back(definition_.estimate_us(problem, target, all[i]), i);
    }
    std::ranges::sort(times);
    std::vector<Settings> ranked;
    for (const auto& [time_us, i] : times) ranked.push_back(all[i]);
    return ranked;
  }
  // The best of those. If none is legal it is the first of all, so that an error gives its rule.
  Settings Best(const Problem& problem, const Target& target,
                const std::vector<Settings>& all) const {
    if (all.size() == 1) return all.front();
    const std::vector<Settings> ranked = Ranked(problem, target, all);
    return ranked.empty() ? all.front() : ranked.front();
  }

  absl::string_view name() const override { return definition_.name; }
  bool RunsOn(const Target& target) const override { return definition_.runs_on(target); }
  absl::Status Accepts(const Problem& problem, const Target& target) const override {
    return definition_.check_problem(AfterQuantising(problem), target);
  }
  std::vector<Knob> Knobs(const Problem& problem, const Target& target) const override {
    Settings settings;
    return ListKnobs(definition_.knobs(AfterQuantising(problem), target, settings));
  }
  std::vector<Config> Seeds(const Problem& problem, const Target& target) const override {
    return definition_.seeds(AfterQuantising(problem), target);
  }
  absl::StatusOr<Config> Resolve(const Problem& problem, const Target& target,
                                 const Config& config) const override {
    const Problem product = AfterQuantising(problem);
    const Settings settings = SettingsOf(product, target, config);
    HONE_RETURN_IF_ERROR(definition_.check_rules(product, target, settings));
    return ConfigOf(product, target, settings);
  }
  double EstimateUs(const Problem& problem, const Target& target,
                    const Config& config) const override {
    const Problem product = AfterQuantising(problem);
    return definition_.estimate_us(product, target, SettingsOf(product, target, config));
  }
  double Roughness(const Problem& problem) const override {
    return definition_.roughness(AfterQuantising(problem));
  }
  std::string Source(const Problem& problem, const Target& target,
                     const Config& config) const override {
    const Problem product = AfterQuantising(problem);
    Settings settings = SettingsOf(product, target, config);
    const std::string knobs = Assignments(definition_.knobs(product, target, settings));
    return Draft(problem, target, settings)
        .Source(definition_.header, definition_.epilogue(product),
                definition_.spec(product, target, settings, knobs));
  }
  v1::Plan Plan(const Problem& problem, const Target& target, const Config& config) const override {
    return Draft(problem, target, SettingsOf(AfterQuantising(problem), target, config)).plan;
  }
  std::string Explain(const Problem& problem, const Target& target,
                      const Config& config) const override {
    const Problem product = AfterQuantising(problem);
    return definition_.explain(product, target, SettingsOf(product, target, config));
  }
  std::string SourceHash() const override {
    static const std::string kHash = HashOfSources(definition_.header, definition_.revision);
    return kHash;
  }

 private:
  PlanDraft Draft(const Problem& problem, const Target& target, const Settings& settings) const {
    PlanDraft draft = definition_.plan(AfterQuantising(problem), target, settings);
    AddQuantising(draft, problem, target);
    return draft;
  }

  const FamilyDefinition<Settings> definition_;
};

}  // namespace hone
