#pragma once

#include <memory>
#include <utility>

#include "server/search/subject.h"

namespace hone {

// A problem, whose configs are those of hone's families.
class ProductSubject final : public Subject {
 public:
  explicit ProductSubject(Problem problem) : problem_(std::move(problem)) {}

  const Problem& problem() const { return problem_; }

  SubjectKey key() const override { return problem_; }
  Demand demand() const override;
  double default_budget_s() const override;
  SharedSubject LowEdge() const override;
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
  const Problem problem_;
};

inline SharedSubject SubjectOf(Problem problem) {
  return std::make_shared<const ProductSubject>(std::move(problem));
}

}  // namespace hone
