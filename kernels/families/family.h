// What every kernel family answers, without a device.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/families/config.h"
#include "kernels/families/knob.h"
#include "kernels/families/target.h"
#include "kernels/problem/problem.h"

namespace hone {
namespace v1 {
class Plan;
}

// A stateless, thread-safe description of one kernel template. Every method but name(), RunsOn()
// and Accepts() may assume that the family accepts the problem; those after Resolve(), that the
// config is complete. Callers use the functions of kernels/families/registry.h to get there.
class Family {
 public:
  virtual ~Family() = default;

  virtual absl::string_view name() const = 0;

  virtual FamilyTraits traits() const { return {}; }

  virtual bool RunsOn(const Target& target) const = 0;

  // Why no config can run this problem, if none can.
  virtual absl::Status Accepts(const Problem& problem, const Target& target) const = 0;

  virtual std::vector<Knob> Knobs(const Problem& problem, const Target& target) const = 0;

  // Configs worth ranking, complete or not; illegal ones are dropped. At least one must be legal,
  // unless the worker lists them.
  virtual std::vector<Config> Seeds(const Problem& problem, const Target& target) const = 0;

  // Infers the knobs that are left out and checks the rules. The knobs given are known ones with
  // listed values. An error states the broken rule with its numbers; the caller adds a neighbour.
  virtual absl::StatusOr<Config> Resolve(const Problem& problem, const Target& target,
                                         const Config& config) const = 0;

  virtual double EstimateUs(const Problem& problem, const Target& target,
                            const Config& config) const = 0;

  // How many times wider than usual the estimates' errors are, where a cost has not been fitted.
  // The search then tries more configs.
  virtual double Roughness(const Problem& /*problem*/) const { return 1; }

  // A translation unit that includes embedded headers only. It holds no sizes or strides, so that
  // many problems share a binary. Empty if there is nothing to compile.
  virtual std::string Source(const Problem& problem, const Target& target,
                             const Config& config) const = 0;

  virtual v1::Plan Plan(const Problem& problem, const Target& target,
                        const Config& config) const = 0;

  // What follows from the knobs, as lines for a person.
  virtual std::string Explain(const Problem& problem, const Target& target,
                              const Config& config) const = 0;

  // Changes whenever the kernel's source does, or what a config means.
  virtual std::string SourceHash() const = 0;
};

}  // namespace hone
