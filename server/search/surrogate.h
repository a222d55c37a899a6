// What trials say about the estimates of configs that have not been tried.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "kernels/families/knob.h"

namespace hone {

// A Gaussian process over the logarithm of a config's time over its estimate. Configs that differ
// in few knobs, and in those of low sensitivity, are taken to be misjudged alike. So are equal
// configs of problems with like sizes.
class Surrogate {
 public:
  using KnobFinder = std::function<std::vector<Knob>(const std::string& family)>;
  using Point = size_t;

  // How far another subject is from the one being tuned, in doublings of each size. The subject
  // says what the axes are.
  using Shift = std::array<double, 5>;

  struct Belief {
    double mean = 0;
    double deviation = 0;
  };

  explicit Surrogate(KnobFinder find_knobs) : find_knobs_(std::move(find_knobs)) {}

  Point Add(const Config& config);
  void Observe(Point point, double error);
  // These come before the problem's own.
  void ObserveElsewhere(const Config& config, const Shift& shift, double error);

  Belief At(Point point) const;

  // From 0 to 1: how much one's trial would say about the other.
  double Likeness(Point a, Point b) const;

 private:
  // One knob, or one of its numbers.
  struct Axis {
    std::string knob;
    size_t number = 0;
    std::vector<std::string> words;  // Empty if the knob has only numbers.
    double variance = 0;
  };

  struct Entry {
    const std::vector<Axis>* axes;  // Stands for the family too.
    std::vector<float> place;
    Shift shift;
    std::vector<double> weights;  // Its row of the covariance's Cholesky factor.
    double mean = 0;
    double variance = 0;
    bool observed = false;
  };

  struct Observation {
    Point point;
    double deviation;
    double surprise;  // In deviations.
  };

  const std::vector<Axis>& AxesOf(const std::string& family);
  Point Add(const Config& config, const Shift& shift);
  static double Likeness(const Entry& a, const Entry& b);
  void Update(Entry& entry, const Observation& observation) const;
  void Rescale(double surprise);

  KnobFinder find_knobs_;
  std::map<std::string, std::vector<Axis>> axes_;
  std::vector<Entry> entries_;
  std::vector<Observation> observations_;
  std::vector<double> surprises_;  // The sizes of the problem's own, in order.
  double scale_ = 1;
};

}  // namespace hone
