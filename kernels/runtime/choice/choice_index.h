// Matching problems to choices, in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "kernels/problem/subject_key.h"

namespace hone {
namespace v1 {
class Choice;
class DeviceClass;
}  // namespace v1

// Such as "sm_90a/132/80". Two classes are equal exactly when their keys are.
std::string KeyOf(const v1::DeviceClass& device_class);
// The key of the class that `name` stands for, whose memory may be as a driver reports it.
std::string CanonicalClassKey(absl::string_view name);

// The latest choice of each problem on each class of devices. A choice is served only while its
// plan and binary are undamaged. One whose binary has a known fault says so in `withdrawn`.
// Thread-safe.
class ChoiceIndex {
 public:
  // A look-up weighs this many neighbours at most, so that its time has a bound.
  static constexpr int kMaxNeighbours = 64;

  ChoiceIndex();
  ~ChoiceIndex();

  void AddBinary(absl::string_view hash);
  void AddPlan(absl::string_view hash, absl::string_view serialized_plan);
  // For those that have turned out to be damaged.
  void RemoveBinary(absl::string_view hash);
  void RemovePlan(absl::string_view hash);

  // Replaces the problem's earlier choice; a revoked one leaves it with none. Later choices have
  // greater ids. A problem that this version cannot read is left out.
  void Add(int64_t id, absl::string_view class_key, const v1::Problem& problem,
           absl::string_view packed_choice);

  // The one rule for serving a problem: its own choice, or else that of the narrowest range that
  // holds its M, with pinned ones first; else that of the nearest problem whose plan is valid here;
  // else MATCH_NONE. No plan newer than `plan_version` is served, and a config that was revoked for
  // the problem is not taken from another.
  v1::Choice Find(const v1::DeviceClass& device_class, const Problem& problem,
                  int plan_version) const;
  // A user's kernel is served only by its own choice.
  v1::Choice Find(const v1::DeviceClass& device_class, const SubjectKey& key,
                  int plan_version) const;

  // The choices of the problems that differ from this one in sizes, strides and alignment at most,
  // the nearest first, whether or not they can run it.
  std::vector<v1::Choice> Nearest(const v1::DeviceClass& device_class, const Problem& problem,
                                  size_t count) const;

  // The latest choice of a problem with this one's shape and operands, and another epilogue.
  std::optional<v1::Choice> WithOtherEpilogue(const v1::DeviceClass& device_class,
                                              const Problem& problem) const;

  // Choices with their ids, oldest first. An empty `class_key` means every class.
  std::vector<std::pair<int64_t, v1::Choice>> List(absl::string_view class_key, int64_t after_id,
                                                   size_t count) const;

  // The same for all those that are withdrawn.
  std::vector<std::pair<int64_t, v1::Choice>> Withdrawn(int64_t after_id) const;

  // The choices that a pin on this range would take the place of, for some M.
  std::vector<v1::Choice> Overlapping(const v1::DeviceClass& device_class,
                                      const Problem& range) const;

  size_t size() const;

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace hone
