// Gives any family of products the layers of experts too. A layer's config has that family's knobs
// twice, as in up.tile and down.tile, and one binary holds all of its kernels.
#pragma once

#include <string>
#include <vector>

#include "kernels/families/family.h"

namespace hone {

class WithMoe final : public Family {
 public:
  explicit WithMoe(const Family& products) : products_(products) {}

  absl::string_view name() const override { return products_.name(); }
  bool RunsOn(const Target& target) const override { return products_.RunsOn(target); }
  absl::Status Accepts(const Problem& problem, const Target& target) const override;
  std::vector<Knob> Knobs(const Problem& problem, const Target& target) const override;
  std::vector<Config> Seeds(const Problem& problem, const Target& target) const override;
  absl::StatusOr<Config> Resolve(const Problem& problem, const Target& target,
                                 const Config& config) const override;
  double EstimateUs(const Problem& problem, const Target& target,
                    const Config& config) const override;
  double Roughness(const Problem& problem) const override;
  std::string Source(const Problem& problem, const Target& target,
                     const Config& config) const override;
  v1::Plan Plan(const Problem& problem, const Target& target, const Config& config) const override;
  std::string Explain(const Problem& problem, const Target& target,
                      const Config& config) const override;
  std::string SourceHash() const override { return products_.SourceHash(); }

 private:
  const Family& products_;
};

}  // namespace hone
