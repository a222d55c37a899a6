// The configs of a user's kernel.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "hone/user/kernel.pb.h"
#include "kernels/families/config.h"
#include "kernels/user/expression.h"
#include "kernels/user/scope.h"

namespace hone::user {

inline constexpr char kFamily[] = "user";

struct Launch {
  std::array<int64_t, 3> blocks = {1, 1, 1};
  std::array<int64_t, 3> threads = {1, 1, 1};
  int64_t shared_bytes = 0;
};

// It never lists more than it is asked for, so the number of combinations does not matter. CUDA's
// limits on a launch count as conditions. Launch sizes lose their fractions, as in other tuners.
class ConfigSpace {
 public:
  // For each parameter, the position of its value.
  using Point = std::vector<int>;

  static absl::StatusOr<ConfigSpace> Of(const Kernel& kernel);

  // From 1 to `count` distinct points that meet the conditions, in random order, within a few
  // seconds. If it finds none, the error names the condition that refused the most. A condition
  // that cannot be evaluated is an error too.
  absl::StatusOr<std::vector<Point>> Sample(size_t count, uint64_t seed) const;

  // The points that meet the conditions and differ in one parameter, or in a second one too where
  // the first alone breaks a condition.
  std::vector<Point> Neighbours(const Point& point) const;

  // Case does not matter, and a parameter with one value may be left out. It checks the conditions.
  absl::StatusOr<Point> PointOf(const Config& config) const;
  absl::StatusOr<Point> PointOf(const std::string& text) const;
  Config ConfigOf(const Point& point) const;

  absl::StatusOr<Launch> LaunchOf(const Point& point) const;

 private:
  struct Axis {
    std::vector<std::string> texts;
    std::vector<Value> values;
  };
  struct Condition {
    Expression expression;
    std::vector<size_t> parameters;
  };
  class Walk;

  ConfigSpace() = default;

  absl::Status AddAxis(const Parameter& parameter);
  absl::Status AddCondition(absl::string_view text);
  absl::Status AddLaunch(const Kernel& kernel);
  std::vector<Value> ValuesAt(const Point& point) const;
  const Condition* FirstUnmet(const Point& point) const;
  std::vector<int> Alternatives(size_t parameter, int position) const;

  std::vector<Axis> axes_;
  Scope scope_;  // The parameters, then the sizes.
  std::vector<Condition> conditions_;
  std::vector<Expression> launch_;  // Blocks, threads and shared memory. Empty for a CPU.
};

}  // namespace hone::user
