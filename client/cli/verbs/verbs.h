// Each verb prints its results on standard output. Its status decides the exit code:
// INVALID_ARGUMENT is bad input, and NOT_FOUND is no match.
#pragma once

#include "absl/status/status.h"
#include "client/cli/arguments.h"

namespace hone::cli {

// job.cc: they wait for the daemon's jobs.
absl::Status Tune(const Arguments& arguments);
absl::Status Bench(const Arguments& arguments);

// query.cc: the daemon answers at once.
absl::Status Devices(const Arguments& arguments);
absl::Status Lookup(const Arguments& arguments);
absl::Status List(const Arguments& arguments);
absl::Status Trials(const Arguments& arguments);
absl::Status Jobs(const Arguments& arguments);
absl::Status Cancel(const Arguments& arguments);

// store.cc: for an admin.
absl::Status Backup(const Arguments& arguments);
absl::Status Restore(const Arguments& arguments);
absl::Status Check(const Arguments& arguments);

// kernel.cc: they need neither daemon nor GPU.
absl::Status Knobs(const Arguments& arguments);
absl::Status Presets(const Arguments& arguments);
absl::Status Explain(const Arguments& arguments);
absl::Status Compile(const Arguments& arguments);

// bundle.cc: they decide which choices are served, and where.
absl::Status Pin(const Arguments& arguments);
absl::Status Revoke(const Arguments& arguments);
absl::Status Export(const Arguments& arguments);
absl::Status Import(const Arguments& arguments);

// workload.cc
absl::Status PrintWorkload(const Arguments& arguments);

// report.cc
absl::Status Report(const Arguments& arguments);

// doctor.cc
absl::Status Doctor(const Arguments& arguments);

// run.cc
absl::Status Run(const Arguments& arguments);

}  // namespace hone::cli
