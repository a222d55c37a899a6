// Finds points of a space by backtracking. Each condition is checked as soon as its parameters
// have values, so a space of which one point in millions is valid costs little more than another.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "absl/functional/function_ref.h"
#include "kernels/user/config_space.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::user {

class ConfigSpace::Walk {
 public:
  Walk(const ConfigSpace& space, uint64_t seed)
      : space_(space),
        random_(seed),
        values_(space.scope_.values),
        point_(space.axes_.size()),
        refusals_(space.conditions_.size()) {
    Order();
  }

  // Gives `take` valid points in a new order, until it returns false or `steps` are spent. True if
  // it saw them all.
  bool Run(int64_t steps, absl::FunctionRef<bool(const Point&)> take) {
    last_step_ = steps_ + steps;
    return !Meets(checks_[0]) || Descend(0, take);
  }

  absl::Status WhyNoneWasFound(bool saw_all) const {
    const auto most = std::ranges::max_element(refusals_) - refusals_.begin();
    return InvalidArgument(saw_all ? "no config meets" : "no config was found that meets",
                           " the conditions; most were refused by ",
                           Quoted(space_.conditions_[most].expression.text()),
                           saw_all ? "" : "; give its parameters fewer values");
  }

  const absl::Status& error() const { return error_; }
  int64_t steps() const { return steps_; }
  std::mt19937_64& random() { return random_; }

 private:
  // Always the parameters of the condition that has the fewest combinations left.
  void Order() {
    std::vector<size_t> depths(point_.size());  // Zero until it is placed.
    const auto place = [&](size_t parameter) {
      if (depths[parameter] != 0) return;
      order_.push_back(parameter);
      depths[parameter] = order_.size();
    };
    const auto bits_left = [&](size_t index) {
      double bits = 0;
      for (const size_t parameter : space_.conditions_[index].parameters) {
        if (depths[parameter] == 0) bits += std::log2(space_.axes_[parameter].values.size());
      }
      return bits;
    };
    std::vector<size_t> left(space_.conditions_.size());
    std::iota(left.begin(), left.end(), 0);
    checks_.resize(point_.size() + 1);
    while (!left.empty()) {
      const auto next = std::ranges::min_element(left, {}, bits_left);
      size_t depth = 0;
      for (const size_t parameter : space_.conditions_[*next].parameters) {
        place(parameter);
        depth = std::max(depth, depths[parameter]);
      }
      checks_[depth].push_back(*next);
      left.erase(next);
    }
    for (size_t parameter = 0; parameter < point_.size(); ++parameter) place(parameter);
    for (const size_t parameter : order_) {
      std::vector<int>& positions = positions_.emplace_back(space_.axes_[parameter].values.size());
      std::iota(positions.begin(), positions.end(), 0);
    }
  }

  bool Meets(const std::vector<size_t>& checks) {
    return std::ranges::all_of(checks, [this](size_t index) {
      const absl::StatusOr<bool> holds =
          space_.conditions_[index].expression.Holds(values_, &steps_);
      error_.Update(holds.status());
      if (holds.value_or(false)) return true;
      ++refusals_[index];
      return false;
    });
  }

  bool Descend(size_t depth, absl::FunctionRef<bool(const Point&)> take) {
    if (depth == order_.size()) return take(point_);
    const size_t parameter = order_[depth];
    std::vector<int>& positions = positions_[depth];
    for (size_t i = 0; i < positions.size(); ++i) {
      if (++steps_ > last_step_ || !error_.ok()) return false;
      std::swap(positions[i], positions[i + random_() % (positions.size() - i)]);
      point_[parameter] = positions[i];
      values_[parameter] = space_.axes_[parameter].values[positions[i]];
      if (Meets(checks_[depth + 1]) && !Descend(depth + 1, take)) return false;
    }
    return true;
  }

  const ConfigSpace& space_;
  std::mt19937_64 random_;
  std::vector<size_t> order_;
  std::vector<std::vector<size_t>> checks_;  // By the number of parameters that have values.
  std::vector<std::vector<int>> positions_;  // By depth.
  std::vector<Value> values_;
  Point point_;
  std::vector<int64_t> refusals_;
  absl::Status error_;
  int64_t steps_ = 0;
  int64_t last_step_ = 0;
};

absl::StatusOr<std::vector<ConfigSpace::Point>> ConfigSpace::Sample(size_t count,
                                                                    uint64_t seed) const {
  // A step is a value tried, or one of an expression's.
  constexpr int64_t kStepsOfListing = 4'000'000;
  constexpr int64_t kStepsInAll = 40'000'000;
  constexpr int64_t kFirstStepsOfDive = 20'000;
  constexpr size_t kMaxListed = 100'000;

  Walk walk(*this, seed);
  std::vector<Point> points;
  bool saw_all = walk.Run(kStepsOfListing, [&](const Point& point) {
    points.push_back(point);
    return points.size() < std::min(8 * count, kMaxListed);
  });
  if (!saw_all) {
    // The points of one walk are much alike, so each dive starts anew and takes its first.
    std::set<Point> found;
    int64_t steps_of_dive = kFirstStepsOfDive;
    while (found.size() < count && walk.steps() < kStepsInAll && !saw_all && walk.error().ok()) {
      bool reached = false;
      saw_all = walk.Run(steps_of_dive, [&](const Point& point) {
        reached = true;
        return !found.insert(point).second;
      });
      steps_of_dive = reached ? kFirstStepsOfDive : steps_of_dive + steps_of_dive / 4;
    }
    for (size_t i = 0; i < points.size() && found.size() < count; ++i) found.insert(points[i]);
    points.assign(found.begin(), found.end());
  }
  HONE_RETURN_IF_ERROR(WithContext(walk.error(), "a condition"));
  if (points.empty()) return walk.WhyNoneWasFound(saw_all);
  std::ranges::shuffle(points, walk.random());
  points.resize(std::min(points.size(), count));
  return points;
}

}  // namespace hone::user
