#pragma once

#include "client/workloads/builder.h"
#include "client/workloads/model_files.h"
#include "client/workloads/workload.h"

namespace hone {

// Adds a model's products in the forms and at the token counts that `options` ask for. `config` is
// the record of `text`. With no `files`, it refuses a model that would need Python.
absl::Status AddModelRows(const FieldValues& config, absl::string_view text,
                          const ModelFiles* files, const ModelOptions& options,
                          WorkloadBuilder& builder);

}  // namespace hone
