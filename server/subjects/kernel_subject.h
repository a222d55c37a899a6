#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "kernels/user/config_space.h"
#include "server/search/subject.h"

namespace hone {

// What the daemon keeps in memory of a kernel that it was sent.
struct SentKernel {
  // It must be valid. `file` holds all of it, for the workers.
  static std::shared_ptr<const SentKernel> Of(user::Kernel whole, std::filesystem::path file);

  std::string name;
  user::Kernel kernel;  // With confined code, and without its arrays' contents.
  user::ConfigSpace space;
  std::filesystem::path file;
};

// A user's kernel, whose configs are its parameters' values.
class KernelSubject final : public Subject {
 public:
  KernelSubject(std::shared_ptr<const SentKernel> sent, KernelKey key)
      : sent_(std::move(sent)), key_(std::move(key)) {}

  SubjectKey key() const override { return key_; }
  Demand demand() const override;
  double default_budget_s() const override;
  Landmarks landmarks() const override;
  void Describe(worker::Task& task) const override;
  absl::Status Check(const Target& target, const v1::SearchOptions& options) const override;
  absl::StatusOr<std::unique_ptr<Strategy>> Search(
      const SearchTools& tools, const v1::Job& job,
      const std::vector<v1::Trial>& outdated) const override;
  absl::StatusOr<std::vector<Config>> ConfigsIn(const Target& target,
                                                const v1::SearchOptions& options) const override;
  absl::StatusOr<Config> FirstGuess(const Target& target) const override;
  absl::StatusOr<Config> Complete(const Target& target, const Config& config) const override;
  FamilyTraits TraitsOf(absl::string_view family) const override;
  absl::Status CheckMayServe(const Target& target, const Config& config) const override;
  std::optional<worker::CompileRequest> Source(const Target& target,
                                               const Config& config) const override;
  std::string Objection(const worker::CompileReply& build) const override;
  v1::Plan Plan(const Target& target, const Config& config,
                const worker::CompileReply& build) const override;
  bool NeedsScratch(const v1::Plan& plan) const override;

 private:
  user::Launch LaunchOf(const Config& config) const;

  const std::shared_ptr<const SentKernel> sent_;
  const KernelKey key_;
};

}  // namespace hone
