// The products in one forward step of a transformer, from its Hugging Face config.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/workloads/builder.h"

namespace hone {

// Entries that lack only M. Together they do a part's work.
using Form = std::vector<Entry>;

struct Part {
  std::vector<Form> forms;  // Alternatives.
  size_t layers_form = 0;   // The one that the model's own layers run.
  bool is_patched = false;  // Whether hone.torch.patch runs that one.
  bool is_moe = false;      // A whole layer of experts. Other parts have its products.
  // M is the tokens times this fraction, rounded up. It is not 1 for routed experts.
  int64_t rows_per_token = 1;
  int64_t ranks_sharing_rows = 1;
};

struct Ranks {
  int64_t tensor = 1;
  int64_t expert = 1;
};

// `config` is a record from ReadJsonRecords().
bool IsModelConfig(const FieldValues& config);

// As one rank runs them. UNIMPLEMENTED names what only transformers can read, such as the type.
absl::StatusOr<std::vector<Part>> PartsOf(const FieldValues& config, Ranks ranks);

}  // namespace hone
