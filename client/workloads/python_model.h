// A model's products from its own code, which the package hone._listing runs in Python.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/workloads/model.h"
#include "client/workloads/model_files.h"
#include "client/workloads/workload.h"

namespace hone {

// `config` is the file's text. Each part has one form. UNAVAILABLE if Python cannot run the
// package.
absl::StatusOr<std::vector<Part>> PartsFromPython(absl::string_view config, const ModelFiles& files,
                                                  Ranks ranks, const ModelOptions& options,
                                                  WorkloadBuilder& builder);

}  // namespace hone
