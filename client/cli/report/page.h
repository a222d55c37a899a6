// A report as one page of HTML, with no script and nothing to fetch.
#pragma once

#include <string>
#include <vector>

#include "client/cli/report/entry.h"
#include "client/cli/report/trial_tally.h"

namespace hone::cli::report {

struct Contents {
  v1::Device device;
  std::string workload;        // The file's name. Empty for a report on the whole store.
  std::vector<Entry> entries;  // In the table's order.
  TrialTally tally;
  std::vector<std::string> omissions;  // A sentence, not escaped, for each limit reached.
};

std::string Page(const Contents& contents);

}  // namespace hone::cli::report
