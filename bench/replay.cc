// Prints how the search does on recorded timings. It needs no GPU. Usage: replay FILE.csv
#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "bench/forest_replay.h"
#include "bench/search_replay.h"
#include "server/search/policy.h"

namespace {

void ReplayWithEstimates(const std::vector<hone::bench::Recording>& recordings) {
  std::cout << "budget    trials  search  random  no trial\n";
  for (const auto& [name, patience] :
       {std::pair("default", 1.0), {"10s", hone::PatienceOfBudget(2)}}) {
    const auto [trials, search, random, no_trial] = hone::bench::ReplaySearch(recordings, patience);
    std::cout << absl::StrFormat("%-8s %7.1f %7.3f %7.3f %9.3f\n", name, trials, search, random,
                                 no_trial);
  }
}

void ReplayWithNoEstimate(const hone::bench::Recording& recording) {
  constexpr int kSeeds = 33;
  std::cout << "compilers  trials to 95%: lower quartile, median, upper quartile\n";
  for (const size_t compilers : {1, 16}) {
    std::vector<int> trials;
    for (int seed = 0; seed < kSeeds; ++seed) {
      trials.push_back(hone::bench::TrialsToReach(recording, 0.95, compilers, seed));
    }
    std::ranges::sort(trials);
    std::cout << absl::StrFormat("%-9d %6d %6d %6d\n", compilers, trials[kSeeds / 4],
                                 trials[kSeeds / 2], trials[kSeeds * 3 / 4]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const auto recordings = hone::bench::RecordingsOrExit(argc, argv);
  const auto is_foreign = [](const hone::bench::Recording& each) { return !each.problem; };
  const auto foreign = std::ranges::find_if(recordings, is_foreign);
  if (foreign == recordings.end()) {
    ReplayWithEstimates(recordings);
  } else {
    ReplayWithNoEstimate(*foreign);
  }
}
