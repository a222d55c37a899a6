// What trials say about the speed of configs for which there is no estimate.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace hone {

// Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006). A kernel's speed has cliffs, as
// where registers spill, which trees follow better than a Gaussian process does. A split may also
// be on the sum or difference of two features: of logarithms, those are products and ratios, such
// as a block's threads or a thread's share of a tile.
class Forest {
 public:
  using Features = std::vector<float>;

  struct Sample {
    Features features;
    float value = 0;
  };
  struct Belief {
    double mean = 0;
    double deviation = 0;
  };

  // There must be a sample, and all must have as many features.
  Forest(std::span<const Sample> samples, std::mt19937& random);

  Belief At(const Features& features) const;

 private:
  struct Node {
    float Project(const Features& features) const {
      return features[first] + weight * features[second];
    }

    uint16_t first = 0;
    uint16_t second = 0;
    float weight = 0;
    float threshold = 0;  // Or a leaf's value.
    uint32_t below = 0;   // The node above the threshold is next to it. Zero for a leaf.
  };

  void Grow(size_t node, std::span<const Sample*> samples, std::mt19937& random);

  std::vector<Node> nodes_;  // The roots come first.
};

}  // namespace hone
