// A plan in the making, together with the source of the kernels that its steps launch.
//
// Each argument is named by its member of the kernel's Params. The source asserts that the member
// lies where the launcher puts the argument, so a plan and a kernel that disagree do not compile.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "kernels/runtime/plan/plan_builder.h"

namespace hone {

inline constexpr int64_t kMaxBlocks = (int64_t{1} << 31) - 1;

// The namespace of a problem's generated source. Each product of a layer of experts has its own,
// and its own names for its entry points, so that one binary can hold both.
std::string ScopeOf(const Problem& problem);

// Replaces each formula in a message that has no inputs, unless `replacement` gives nothing for it.
void ReplaceLeaves(google::protobuf::Message& message,
                   absl::FunctionRef<std::optional<plan::Value>(const v1::Formula&)> replacement);

struct KernelLaunch {
  std::string name;  // Of the entry point.
  std::string type;  // In hone::device. It has a type Params and a function Run.
  plan::Value blocks;
  int threads = 1;
  int cluster_blocks = 0;
  int shared_bytes = 0;
  bool overlaps_previous = false;
};

// Adds the members of a kernel's Params, or of a struct inside them, in their order.
class Arguments {
 public:
  Arguments Struct(absl::string_view member) const;

  void I32(absl::string_view member, const plan::Value& value) const;
  void I64(absl::string_view member, const plan::Value& value) const;
  v1::TensorMap& TensorMap(absl::string_view member) const;

  // A device::GlobalTensor.
  void Tensor(absl::string_view member, const plan::Tensor& tensor) const;
  void Tensor(absl::string_view member, int operand) const;

 private:
  friend class PlanDraft;

  struct Kernel {
    v1::KernelStep* step;  // Valid until the plan's steps are replaced.
    std::string name;
    std::string source;
    // By each struct's path. A member that is left out could hide in padding, so they are counted.
    std::map<std::string, std::set<std::string>> members;
    int bytes = 0;
    int align_bytes = 1;
  };

  Arguments(Kernel& kernel, std::string path) : kernel_(kernel), path_(std::move(path)) {}

  v1::Argument& Add(absl::string_view member, int bytes, int align_bytes) const;

  Kernel& kernel_;
  std::string path_;  // Such as "epilogue.groups.".
};

class PlanDraft {
 public:
  explicit PlanDraft(const Problem& problem);
  PlanDraft(PlanDraft&&) = default;

  // Adds a step. The result is valid for as long as the draft is.
  Arguments AddKernel(const KernelLaunch& launch);

  // A translation unit with an entry point for each of those steps. It includes `header`, and has
  // the source of an `epilogue` and a struct Spec. That has the type Epilogue and these `members`.
  std::string Source(absl::string_view header, absl::string_view epilogue,
                     absl::string_view members) const;

  // Just the entry points, to follow a source that has included their kernels.
  std::string Entries() const;

  v1::Plan plan;

 private:
  std::string scope_;
  absl::string_view suffix_;  // Of the entry points' names.
  std::deque<Arguments::Kernel> kernels_;
};

}  // namespace hone
