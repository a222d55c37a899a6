// From a subject to a stored choice.
#pragma once

#include <vector>

#include "server/search/job_run.h"

namespace hone {

// Searches until the job's budget or its candidates run out, races the finalists beside the
// baseline, and stores the winner. However small the budget, it goes on until a config is verified.
absl::StatusOr<v1::Choice> Tune(JobRun& run);

// Starts the builds that tuning a subject will begin with. They go on while the result is held.
std::vector<Candidate> CompileAhead(const SearchTools& tools, const SharedSubject& subject,
                                    const v1::Job& job);

}  // namespace hone
