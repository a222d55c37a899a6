#include "kernels/choice/choice_index.h"

#include <array>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "hone/v1/choice.pb.h"
#include "hone/v1/plan.pb.h"
#include "kernels/choice/shape_tree.h"
#include "kernels/families/config.h"
#include "kernels/launch/call.h"

namespace hone {
namespace {

// What neighbours may differ in.
using Sizes = std::array<int32_t, 8>;

Sizes SizesOf(const Problem& problem) {
  const auto narrow = [](auto... sizes) { return Sizes{static_cast<int32_t>(sizes)...}; };
  return narrow(problem.m(), problem.n(), problem.k(), problem.batch, problem.a.leading,
                problem.b.leading, problem.d.leading, problem.align_bytes);
}

// What they share: everything else. Another N or K could bring another family's order of sums.
std::string GroupKey(absl::string_view class_key, Problem problem) {
  const std::string weights = problem.numerics == Numerics::kBatchInvariant
                                  ? absl::StrCat(" ", problem.n(), "x", problem.k())
                                  : "";
  for (Matrix* matrix : {&problem.a, &problem.b, &problem.d}) {
    matrix->rows = matrix->columns = matrix->leading = 1;
  }
  problem.batch = 1;
  problem.align_bytes = Problem().align_bytes;
  return absl::StrCat(class_key, " ", ToString(problem), weights);
}

ShapeTree::Shape ShapeOf(const Problem& problem) {
  return {problem.m(), problem.n(), problem.k(), problem.batch};
}

// The problems that are each other's neighbours. Each has a slot in `choice_ids`.
struct Group {
  std::string class_key;
  absl::flat_hash_map<Sizes, uint32_t> slots;
  ShapeTree tree;
  std::vector<int64_t> choice_ids;
};

// Parsed messages would take three times the memory.
struct Entry {
  const Group* group;
  std::string packed;
};

template <typename Change>
void ChangeConfigs(v1::Choice& choice, Change change) {
  if (choice.has_config()) change(*choice.mutable_config());
  if (choice.has_baseline()) change(*choice.mutable_baseline()->mutable_config());
  if (choice.has_alternative()) change(*choice.mutable_alternative()->mutable_config());
}

void RestoreKnobs(v1::Choice& choice) {
  ChangeConfigs(choice, [](v1::Config& config) {
    const absl::StatusOr<Config> parsed = ParseConfig(config.text());
    if (parsed.ok()) config = ToProto(*parsed);
  });
}

// The alternative was timed in the same race, but its intervals were not kept.
void PromoteAlternative(v1::Choice& choice) {
  const v1::Alternative alternative = choice.alternative();
  choice.clear_alternative();
  *choice.mutable_config() = alternative.config();
  choice.set_binary_hash(alternative.binary_hash());
  choice.set_plan_hash(alternative.plan_hash());
  choice.set_time_us(alternative.time_us());
  choice.set_speedup(alternative.time_us() > 0 ? choice.baseline().time_us() / alternative.time_us()
                                               : 1);
  choice.clear_time_interval_us();
  choice.clear_speedup_interval();
}

}  // namespace

struct ChoiceIndex::State {
  const Group* FindGroup(const v1::DeviceClass& device_class, const Problem& problem) const {
    const auto group = groups.find(GroupKey(KeyOf(device_class), problem));
    return group == groups.end() ? nullptr : &group->second;
  }

  // A damaged message gives an empty choice, which has no plan and so is never served.
  v1::Choice Parse(int64_t id) const {
    v1::Choice choice;
    if (!choice.ParseFromString(choices.at(id).packed)) choice.Clear();
    return choice;
  }

  // The plan of a choice or an alternative, if it and the binary are sound.
  template <typename Kernel>
  const v1::Plan* SoundPlan(const Kernel& kernel) const {
    const auto plan = plans.find(kernel.plan_hash());
    const bool has_binary = kernel.binary_hash().empty() || binaries.contains(kernel.binary_hash());
    return plan != plans.end() && has_binary ? &plan->second : nullptr;
  }

  std::optional<v1::Choice> Serve(int64_t id, v1::Match match, const Problem& problem,
                                  int plan_version) const {
    const auto serves = [&](const v1::Plan* plan) {
      return plan != nullptr && plan->version() <= plan_version &&
             (match == v1::MATCH_EXACT || CheckServes(*plan, problem).ok());
    };
    v1::Choice choice = Parse(id);
    if (!serves(SoundPlan(choice.alternative()))) choice.clear_alternative();
    if (!serves(SoundPlan(choice))) {
      if (match == v1::MATCH_EXACT || !choice.has_alternative()) return std::nullopt;
      PromoteAlternative(choice);
    }
    choice.set_match(match);
    return choice;
  }

  std::optional<v1::Choice> Match(const Group& group, const Problem& problem,
                                  int plan_version) const {
    std::optional<v1::Choice> choice;
    const auto own = group.slots.find(SizesOf(problem));
    if (own != group.slots.end()) {
      choice = Serve(group.choice_ids[own->second], v1::MATCH_EXACT, problem, plan_version);
      if (choice.has_value()) return choice;
    }
    int weighed = 0;
    group.tree.VisitByDistance(ShapeOf(problem), [&](uint32_t slot) {
      choice = Serve(group.choice_ids[slot], v1::MATCH_NEAREST, problem, plan_version);
      return !choice.has_value() && ++weighed < kMostNeighbours;
    });
    return choice;
  }

  std::shared_mutex mutex;
  absl::btree_map<int64_t, Entry> choices;
  absl::node_hash_map<std::string, Group> groups;
  absl::flat_hash_set<std::string> binaries;
  absl::node_hash_map<std::string, v1::Plan> plans;  // Without their steps.
};

std::string KeyOf(const v1::DeviceClass& device_class) {
  return absl::StrCat(device_class.arch(), "/", device_class.cores(), "/",
                      device_class.memory_gib());
}

std::string PackChoice(v1::Choice choice) {
  ChangeConfigs(choice, [](v1::Config& config) {
    config.clear_family();
    config.clear_knobs();
  });
  return choice.SerializeAsString();
}

ChoiceIndex::ChoiceIndex() : state_(std::make_unique<State>()) {}

ChoiceIndex::~ChoiceIndex() = default;

void ChoiceIndex::AddBinary(absl::string_view hash) {
  const std::lock_guard lock(state_->mutex);
  state_->binaries.emplace(hash);
}

void ChoiceIndex::AddPlan(absl::string_view hash, absl::string_view serialized_plan) {
  v1::Plan whole;
  if (!whole.ParseFromString(std::string(serialized_plan))) return;
  whole.clear_steps();
  const std::lock_guard lock(state_->mutex);
  state_->plans.emplace(hash, whole);  // A copy, since clearing frees nothing.
}

void ChoiceIndex::RemoveBinary(absl::string_view hash) {
  const std::lock_guard lock(state_->mutex);
  state_->binaries.erase(hash);
}

void ChoiceIndex::RemovePlan(absl::string_view hash) {
  const std::lock_guard lock(state_->mutex);
  state_->plans.erase(hash);
}

void ChoiceIndex::Add(int64_t id, absl::string_view class_key, const Problem& problem,
                      absl::string_view packed_choice) {
  const std::string group_key = GroupKey(class_key, problem);
  const std::lock_guard lock(state_->mutex);
  Group& group = state_->groups[group_key];
  if (group.slots.empty()) group.class_key = std::string(class_key);
  const auto [slot, is_new] = group.slots.try_emplace(SizesOf(problem), group.choice_ids.size());
  if (is_new) {
    group.choice_ids.push_back(id);
    group.tree.Insert(ShapeOf(problem), slot->second);
  } else {
    int64_t& latest = group.choice_ids[slot->second];
    if (latest > id) return;
    state_->choices.erase(std::exchange(latest, id));
  }
  state_->choices.try_emplace(state_->choices.end(), id, Entry{&group, std::string(packed_choice)});
}

v1::Choice ChoiceIndex::Find(const v1::DeviceClass& device_class, const Problem& problem,
                             int plan_version) const {
  std::optional<v1::Choice> choice;
  {
    const std::shared_lock lock(state_->mutex);
    const Group* group = state_->FindGroup(device_class, problem);
    if (group != nullptr) choice = state_->Match(*group, problem, plan_version);
  }
  if (!choice.has_value()) {
    choice.emplace().set_match(v1::MATCH_NONE);
    *choice->mutable_device_class() = device_class;
  }
  if (choice->match() == v1::MATCH_NEAREST) {
    choice->set_allocated_tuned_problem(choice->release_problem());
  }
  if (!choice->has_problem()) *choice->mutable_problem() = ToProto(problem);
  RestoreKnobs(*choice);
  return *std::move(choice);
}

std::vector<v1::Choice> ChoiceIndex::Nearest(const v1::DeviceClass& device_class,
                                             const Problem& problem, size_t count) const {
  std::vector<v1::Choice> choices;
  const std::shared_lock lock(state_->mutex);
  const Group* group = state_->FindGroup(device_class, problem);
  if (group == nullptr) return choices;
  group->tree.VisitByDistance(ShapeOf(problem), [&](uint32_t slot) {
    RestoreKnobs(choices.emplace_back(state_->Parse(group->choice_ids[slot])));
    return choices.size() < count;
  });
  return choices;
}

std::vector<std::pair<int64_t, v1::Choice>> ChoiceIndex::List(absl::string_view class_key,
                                                              int64_t after_id,
                                                              size_t count) const {
  std::vector<std::pair<int64_t, v1::Choice>> page;
  const std::shared_lock lock(state_->mutex);
  for (auto entry = state_->choices.upper_bound(after_id);
       entry != state_->choices.end() && page.size() < count; ++entry) {
    if (!class_key.empty() && entry->second.group->class_key != class_key) continue;
    v1::Choice choice = state_->Parse(entry->first);
    if (state_->SoundPlan(choice) == nullptr) continue;
    if (state_->SoundPlan(choice.alternative()) == nullptr) choice.clear_alternative();
    RestoreKnobs(choice);
    page.emplace_back(entry->first, std::move(choice));
  }
  return page;
}

size_t ChoiceIndex::size() const {
  const std::shared_lock lock(state_->mutex);
  return state_->choices.size();
}

}  // namespace hone
