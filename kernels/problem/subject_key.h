// What is tuned, as the store knows it: a problem, or a user's kernel at some sizes.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/status/statusor.h"
#include "kernels/problem/problem.h"

namespace hone {

struct KernelKey {
  std::string name;  // As in v1::Kernel, and so is `upload`, which may be empty.
  std::string upload;
  bool warm_cache = false;
  std::optional<int> energy_slowdown;  // As in Problem.

  bool operator==(const KernelKey&) const = default;
};

class SubjectKey {
 public:
  // NOLINTBEGIN(google-explicit-constructor): either kind is a key, as with std::variant.
  SubjectKey(Problem problem = {}) : held_(std::move(problem)) {}
  SubjectKey(KernelKey kernel) : held_(std::move(kernel)) {}
  // NOLINTEND(google-explicit-constructor)

  // Exactly one of these is null.
  const Problem* problem() const { return std::get_if<Problem>(&held_); }
  const KernelKey* kernel() const { return std::get_if<KernelKey>(&held_); }

  bool is_range() const { return problem() != nullptr && problem()->is_range(); }
  std::optional<int> energy_slowdown() const {
    return std::visit([](const auto& each) { return each.energy_slowdown; }, held_);
  }
  // What a config is verified against, where that is not fixed by the rest of the key.
  std::string upload() const { return kernel() == nullptr ? "" : kernel()->upload; }

  bool operator==(const SubjectKey&) const = default;

 private:
  std::variant<Problem, KernelKey> held_;
};

absl::StatusOr<SubjectKey> KeyFromProto(const v1::Problem& message);

// The canonical form, which has no upload.
v1::Problem ToProto(const SubjectKey& key);
// The same with its upload, for a request or a job that runs it.
v1::Problem ToProtoWithUpload(const SubjectKey& key);

// Equal exactly when the canonical forms are.
std::string ToString(const SubjectKey& key);

}  // namespace hone
