#include "kernels/runtime/choice/choice_index.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "hone/v1/choice.pb.h"
#include "hone/v1/plan.pb.h"
#include "kernels/runtime/choice/kernel_faults.h"
#include "kernels/runtime/choice/keys.h"
#include "kernels/runtime/choice/packed_choice.h"
#include "kernels/runtime/choice/ranges.h"
#include "kernels/runtime/choice/shape_tree.h"
#include "kernels/runtime/drivers/nominal_memory.h"
#include "kernels/runtime/plan/call.h"

namespace hone {
namespace {

MRange RangeOf(const v1::Problem& p) { return {p.min_m() == 0 ? p.m() : p.min_m(), p.m()}; }

ShapeTree::Shape ShapeOf(const v1::Problem& p) { return {p.m(), p.n(), p.k(), p.batch()}; }

struct RangeSlot {
  MRange range;
  uint32_t slot;
};

using Holders = absl::InlinedVector<std::pair<uint32_t, v1::Match>, 4>;

// The problems that are each other's neighbours. Each has a slot in `choice_ids`.
struct Group {
  std::string class_key;
  Problem example;
  absl::flat_hash_map<Sizes, uint32_t> slots;
  absl::flat_hash_map<Sizes, std::vector<RangeSlot>> ranges;  // The narrowest first.
  ShapeTree tree;
  std::vector<int64_t> choice_ids;
  absl::flat_hash_map<uint32_t, std::vector<std::string>> revoked_configs;  // By slot.

  // The problem's own, then those of the ranges that hold it.
  Holders HoldersOf(const v1::Problem& problem) const {
    Holders holders;
    const auto own = slots.find(SizesOf(problem));
    if (own != slots.end()) holders.emplace_back(own->second, v1::MATCH_EXACT);
    const auto list = ranges.find(SizesBesideM(problem));
    if (list == ranges.end()) return holders;
    const MRange asked = RangeOf(problem);
    for (const auto& [range, slot] : list->second) {
      if (range.least <= asked.least && asked.most <= range.most)
        holders.emplace_back(slot, v1::MATCH_RANGE);
    }
    return holders;
  }

  bool IsRevoked(const std::string& config, std::span<const Holders::value_type> holders) const {
    return std::ranges::any_of(holders, [&](const auto& holder) {
      const auto revoked = revoked_configs.find(holder.first);
      return revoked != revoked_configs.end() &&
             std::ranges::any_of(revoked->second, std::bind_front(IsSameConfig, config));
    });
  }

  void AddSlot(const v1::Problem& problem, int64_t id) {
    const auto slot = static_cast<uint32_t>(choice_ids.size());
    choice_ids.push_back(id);
    tree.Insert(ShapeOf(problem), slot);
    if (problem.min_m() == 0) return;
    const auto order = [](const RangeSlot& each) {
      return std::pair(each.range.most - each.range.least, each.range.most);
    };
    std::vector<RangeSlot>& list = ranges[SizesBesideM(problem)];
    const RangeSlot added = {RangeOf(problem), slot};
    list.insert(std::ranges::upper_bound(list, order(added), {}, order), added);
  }
};

// What a packed choice's common part says.
struct Standing {
  bool pinned = false;
  bool revoked = false;
  int32_t kernel_revision = 0;
  std::string config;
  std::string alternative;
};

Standing StandingOf(const std::string& common_part) {
  v1::Choice choice;
  if (!choice.ParseFromString(common_part)) return {};
  return {choice.pinned(), choice.revoked(), choice.kernel_revision(), choice.config().text(),
          choice.alternative().config().text()};
}

// The two parts of a packed choice. Parsed, they would take three times the memory.
struct Entry {
  const std::string* class_key;
  const std::pair<const std::string, Standing>* common;
  std::string own;
};

struct KernelSlot {
  std::string class_key;
  int64_t choice_id = 0;
};

struct KnownPlan {
  int version = 0;
  // The plan without its steps. Null for a vendor's algorithm, which holds for its own problem
  // only.
  std::unique_ptr<const v1::Plan> terms;

  bool ServesOther(const Problem& problem) const {
    return terms != nullptr && CheckServes(*terms, problem).ok() &&
           (!problem.is_range() || CheckServes(*terms, WithM(problem, problem.min_m)).ok());
  }
};

}  // namespace

struct ChoiceIndex::State {
  const Group* FindGroup(const v1::DeviceClass& device_class, const v1::Problem& problem) const {
    const auto group = groups.find(GroupKey(KeyOf(device_class), problem));
    return group == groups.end() ? nullptr : &group->second;
  }

  // An earlier version may have spelt the problem otherwise, so each spelling is read once.
  Group* GroupFor(absl::string_view class_key, const v1::Problem& problem) {
    // A field of a newer hone shows in no key.
    if (!v1::Problem::GetReflection()->GetUnknownFields(problem).empty()) return nullptr;
    Group*& group = groups_by_spelling[GroupKey(class_key, problem)];
    if (group != nullptr) return group;
    const absl::StatusOr<Problem> read = ProblemFromProto(problem);
    if (!read.ok()) return nullptr;
    const std::string canonical_key = CanonicalClassKey(class_key);
    group = &groups[GroupKey(canonical_key, ToProto(*read))];
    group->class_key = canonical_key;
    group->example = *read;
    return group;
  }

  // A revoked or damaged choice comes out empty, and with no plan it is never served.
  v1::Choice Parse(int64_t id) const {
    v1::Choice choice;
    const auto entry = choices.find(id);
    if (entry == choices.end() || !choice.ParseFromString(entry->second.common->first) ||
        !choice.MergeFromString(entry->second.own)) {
      return {};
    }
    RestoreFamilies(choice);
    v1::DeviceClass& device_class = *choice.mutable_device_class();
    device_class.set_memory_gib(NominalGib(device_class.memory_gib()));
    if (const auto fault = faults.find(id); fault != faults.end())
      choice.set_withdrawn(fault->second);
    return choice;
  }

  bool IsPinned(int64_t id) const {
    const auto entry = choices.find(id);
    return entry != choices.end() && entry->second.common->second.pinned;
  }

  // The plan of a choice or an alternative, if it and the binary are sound.
  template <typename Kernel>
  const KnownPlan* SoundPlan(const Kernel& kernel) const {
    const auto plan = plans.find(kernel.plan_hash());
    const bool has_binary = kernel.binary_hash().empty() || binaries.contains(kernel.binary_hash());
    return plan != plans.end() && has_binary ? &plan->second : nullptr;
  }

  std::optional<v1::Choice> Serve(int64_t id, v1::Match match, const Problem& problem,
                                  int plan_version) const {
    const auto serves = [&](const KnownPlan* plan) {
      return plan != nullptr && plan->version <= plan_version &&
             (match == v1::MATCH_EXACT || plan->ServesOther(problem));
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
                                  const v1::Problem& message, int plan_version) const {
    const Holders holders = group.HoldersOf(message);
    std::optional<v1::Choice> choice;
    const auto serve = [&](uint32_t slot, v1::Match match) {
      choice = Serve(group.choice_ids[slot], match, problem, plan_version);
      // A slot's own latest choice may be a revoked config that a forced search took again.
      const auto earlier = std::ranges::find(holders, slot, &Holders::value_type::first);
      if (choice && group.IsRevoked(choice->config().text(), {holders.begin(), earlier}))
        choice.reset();
      return choice.has_value();
    };
    for (const bool pinned : {true, false}) {
      for (const auto& [slot, match] : holders) {
        if (IsPinned(group.choice_ids[slot]) == pinned && serve(slot, match)) return choice;
      }
    }
    int weighed = 0;
    group.tree.VisitByDistance(ShapeOf(message), [&](uint32_t slot) {
      return !serve(slot, v1::MATCH_NEAREST) && ++weighed < kMaxNeighbours;
    });
    return choice;
  }

  const std::pair<const std::string, Standing>& CommonPart(absl::string_view common) {
    const auto [part, is_new] = common_parts.try_emplace(common);
    if (is_new) part->second = StandingOf(part->first);
    return *part;
  }

  void AddForKernel(int64_t id, absl::string_view class_key, const v1::Problem& message,
                    absl::string_view packed_choice) {
    const absl::StatusOr<SubjectKey> key = KeyFromProto(message);
    if (!key.ok()) return;
    const std::string canonical_key = CanonicalClassKey(class_key);
    KernelSlot& slot = kernels[absl::StrCat(canonical_key, " ", ExactKey(*key))];
    if (slot.choice_id > id) return;
    slot.class_key = canonical_key;
    choices.erase(std::exchange(slot.choice_id, id));
    const auto [common, own] = SplitPacked(packed_choice);
    const auto& part = CommonPart(common);
    if (!part.second.revoked)
      choices.try_emplace(id, Entry{&slot.class_key, &part, std::string(own)});
  }

  std::shared_mutex mutex;
  absl::btree_map<int64_t, Entry> choices;
  absl::btree_map<int64_t, const char*> faults;  // Of those that are withdrawn.
  absl::node_hash_map<std::string, Standing> common_parts;
  absl::node_hash_map<std::string, Group> groups;
  absl::flat_hash_map<std::string, Group*> groups_by_spelling;
  absl::node_hash_map<std::string, KernelSlot> kernels;  // By the class's key and their own.
  absl::flat_hash_set<std::string> binaries;
  absl::flat_hash_map<std::string, KnownPlan> plans;
};

std::string KeyOf(const v1::DeviceClass& device_class) {
  return absl::StrCat(device_class.arch(), "/", device_class.cores(), "/",
                      NominalGib(device_class.memory_gib()));
}

std::string CanonicalClassKey(absl::string_view name) {
  const size_t last = name.rfind('/');
  int32_t gib = 0;
  if (last == absl::string_view::npos || !absl::SimpleAtoi(name.substr(last + 1), &gib))
    return std::string(name);
  return absl::StrCat(name.substr(0, last + 1), NominalGib(gib));
}

ChoiceIndex::ChoiceIndex() : state_(std::make_unique<State>()) {}

ChoiceIndex::~ChoiceIndex() = default;

void ChoiceIndex::AddBinary(absl::string_view hash) {
  const std::lock_guard lock(state_->mutex);
  state_->binaries.emplace(hash);
}

void ChoiceIndex::AddPlan(absl::string_view hash, absl::string_view serialized_plan) {
  v1::Plan whole;
  if (!whole.ParseFromArray(serialized_plan.data(), static_cast<int>(serialized_plan.size())))
    return;
  KnownPlan known = {.version = whole.version()};
  if (std::ranges::none_of(whole.steps(), &v1::Step::has_cublaslt)) {
    whole.clear_steps();
    known.terms = std::make_unique<v1::Plan>(whole);  // A copy, since clearing frees nothing.
  }
  const std::lock_guard lock(state_->mutex);
  state_->plans.try_emplace(hash, std::move(known));
}

void ChoiceIndex::RemoveBinary(absl::string_view hash) {
  const std::lock_guard lock(state_->mutex);
  state_->binaries.erase(hash);
}

void ChoiceIndex::RemovePlan(absl::string_view hash) {
  const std::lock_guard lock(state_->mutex);
  state_->plans.erase(hash);
}

void ChoiceIndex::Add(int64_t id, absl::string_view class_key, const v1::Problem& problem,
                      absl::string_view packed_choice) {
  const auto [common, own] = SplitPacked(packed_choice);
  const std::lock_guard lock(state_->mutex);
  if (problem.has_kernel()) return state_->AddForKernel(id, class_key, problem, packed_choice);
  Group* const group = state_->GroupFor(class_key, problem);
  if (group == nullptr || problem.layout().empty()) return;
  const auto [slot, is_new] = group->slots.try_emplace(SizesOf(problem), group->choice_ids.size());
  const auto& part = state_->CommonPart(common);
  const Standing& standing = part.second;
  if (standing.revoked) group->revoked_configs[slot->second].push_back(standing.config);
  if (is_new) {
    group->AddSlot(problem, id);
  } else {
    int64_t& latest = group->choice_ids[slot->second];
    if (latest > id) return;
    state_->faults.erase(latest);
    state_->choices.erase(std::exchange(latest, id));
  }
  if (standing.revoked) return;
  if (const char* fault = KernelFault(standing.kernel_revision, group->example,
                                      {standing.config, standing.alternative})) {
    state_->faults[id] = fault;
  }
  state_->choices.try_emplace(state_->choices.end(), id,
                              Entry{&group->class_key, &part, std::string(own)});
}

v1::Choice ChoiceIndex::Find(const v1::DeviceClass& device_class, const Problem& problem,
                             int plan_version) const {
  v1::Problem message = ToProto(problem);
  std::optional<v1::Choice> choice;
  {
    const std::shared_lock lock(state_->mutex);
    const Group* group = state_->FindGroup(device_class, message);
    if (group != nullptr) choice = state_->Match(*group, problem, message, plan_version);
  }
  if (!choice.has_value()) {
    choice.emplace().set_match(v1::MATCH_NONE);
    *choice->mutable_device_class() = device_class;
  }
  if (choice->match() != v1::MATCH_EXACT) {
    choice->set_allocated_tuned_problem(choice->release_problem());
    *choice->mutable_problem() = std::move(message);
  }
  return *std::move(choice);
}

v1::Choice ChoiceIndex::Find(const v1::DeviceClass& device_class, const SubjectKey& key,
                             int plan_version) const {
  if (key.problem() != nullptr) return Find(device_class, *key.problem(), plan_version);
  const std::shared_lock lock(state_->mutex);
  const auto slot = state_->kernels.find(absl::StrCat(KeyOf(device_class), " ", ExactKey(key)));
  if (slot != state_->kernels.end()) {
    v1::Choice choice = state_->Parse(slot->second.choice_id);
    choice.set_match(v1::MATCH_EXACT);
    // A client that is too old has nothing to fall back on, so let it refuse the plan by name.
    if (state_->SoundPlan(choice) != nullptr) return choice;
  }
  v1::Choice none;
  none.set_match(v1::MATCH_NONE);
  *none.mutable_device_class() = device_class;
  *none.mutable_problem() = ToProto(key);
  return none;
}

std::vector<v1::Choice> ChoiceIndex::Nearest(const v1::DeviceClass& device_class,
                                             const Problem& problem, size_t count) const {
  const v1::Problem message = ToProto(problem);
  std::vector<v1::Choice> choices;
  const std::shared_lock lock(state_->mutex);
  const Group* group = state_->FindGroup(device_class, message);
  if (group == nullptr) return choices;
  group->tree.VisitByDistance(ShapeOf(message), [&](uint32_t slot) {
    v1::Choice choice = state_->Parse(group->choice_ids[slot]);
    if (choice.has_problem()) choices.push_back(std::move(choice));
    return choices.size() < count;
  });
  return choices;
}

std::optional<v1::Choice> ChoiceIndex::WithOtherEpilogue(const v1::DeviceClass& device_class,
                                                         const Problem& problem) const {
  const v1::Problem message = ToProto(problem);
  const std::string own_key = GroupKey(KeyOf(device_class), message);
  int64_t latest = 0;
  const std::shared_lock lock(state_->mutex);
  for (const auto& [key, group] : state_->groups) {
    v1::Problem other = ToProto(group.example);
    other.set_epilogue(message.epilogue());
    other.set_out_dtype(message.out_dtype());
    if (key == own_key || GroupKey(group.class_key, other) != own_key) continue;
    group.tree.VisitByDistance(ShapeOf(message), [&](uint32_t slot) {
      const int64_t id = group.choice_ids[slot];
      if (ShapeOf(state_->Parse(id).problem()) == ShapeOf(message)) latest = std::max(latest, id);
      return false;
    });
  }
  return latest == 0 ? std::nullopt : std::optional(state_->Parse(latest));
}

std::vector<std::pair<int64_t, v1::Choice>> ChoiceIndex::List(absl::string_view class_key,
                                                              int64_t after_id,
                                                              size_t count) const {
  std::vector<std::pair<int64_t, v1::Choice>> page;
  const std::shared_lock lock(state_->mutex);
  for (auto entry = state_->choices.upper_bound(after_id);
       entry != state_->choices.end() && page.size() < count; ++entry) {
    if (!class_key.empty() && *entry->second.class_key != class_key) continue;
    v1::Choice choice = state_->Parse(entry->first);
    if (state_->SoundPlan(choice) == nullptr) continue;
    if (state_->SoundPlan(choice.alternative()) == nullptr) choice.clear_alternative();
    page.emplace_back(entry->first, std::move(choice));
  }
  return page;
}

std::vector<std::pair<int64_t, v1::Choice>> ChoiceIndex::Withdrawn(int64_t after_id) const {
  std::vector<std::pair<int64_t, v1::Choice>> withdrawn;
  const std::shared_lock lock(state_->mutex);
  for (auto each = state_->faults.upper_bound(after_id); each != state_->faults.end(); ++each)
    withdrawn.emplace_back(each->first, state_->Parse(each->first));
  return withdrawn;
}

std::vector<v1::Choice> ChoiceIndex::Overlapping(const v1::DeviceClass& device_class,
                                                 const Problem& range) const {
  const v1::Problem message = ToProto(range);
  std::vector<v1::Choice> choices;
  const std::shared_lock lock(state_->mutex);
  const Group* group = state_->FindGroup(device_class, message);
  if (group == nullptr) return choices;
  for (const int64_t id : group->choice_ids) {
    v1::Choice choice = state_->Parse(id);
    const v1::Problem& other = choice.problem();
    if (choice.has_problem() && SizesBesideM(other) == SizesBesideM(message) &&
        RangeOf(other).least <= message.m() && message.min_m() <= other.m()) {
      choices.push_back(std::move(choice));
    }
  }
  return choices;
}

size_t ChoiceIndex::size() const {
  const std::shared_lock lock(state_->mutex);
  return state_->choices.size();
}

}  // namespace hone
