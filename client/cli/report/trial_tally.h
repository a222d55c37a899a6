// What the stored trials say of knobs and of failures.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "hone/v1/choice.pb.h"

namespace hone::cli::report {

// Takes one problem's trials at a time, and keeps only their sums.
class TrialTally {
 public:
  struct Knob {
    // For each problem, the best time with another value over the best with the winner's.
    std::vector<double> worths;
    std::map<std::string, int> wins;  // By value, in those problems.
  };
  // Trials whose reasons differ only in their numbers.
  struct Failure {
    int64_t trials = 0;
    std::set<std::string> problems;
    v1::Trial example;
    std::string example_problem;
  };

  // `winner` is the text of the config that hone chose among its own, or empty.
  void Add(const std::string& problem, const std::string& winner,
           const std::vector<v1::Trial>& trials);

  int64_t trials() const { return trials_; }

  // Each returns HTML.
  std::string KnobWorths() const;
  std::string Failures() const;

 private:
  void AddKnobs(const std::string& winner_text, const std::vector<v1::Trial>& trials);

  int64_t trials_ = 0;
  int64_t failed_ = 0;
  std::map<std::string, std::map<std::string, Knob>> knobs_by_family_;
  std::map<v1::Outcome, std::map<std::string, Failure>> failures_by_outcome_;
};

}  // namespace hone::cli::report
