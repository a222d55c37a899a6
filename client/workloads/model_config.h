#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "client/workloads/problem_fields.h"

namespace hone {

// A config's values by any of their names, in lower case. It keeps the first error and goes on with
// a harmless value, so that formulas need no checks between them.
class ModelConfig {
 public:
  using Names = std::initializer_list<const char*>;
  static constexpr int64_t kMaxSize = 1 << 24;

  // `values` is a record from ReadJsonRecords(), and must outlive this.
  explicit ModelConfig(const FieldValues& values) : values_(values) {}

  // UNIMPLEMENTED if only transformers can tell the model's layers.
  const absl::Status& status() const { return status_; }
  void Check(const absl::Status& status) { status_.Update(status); }
  void NeedsTransformers(const std::string& cause) { Check(absl::UnimplementedError(cause)); }

  std::string Text(Names names) const { return Find(names).second; }
  std::vector<std::string> List(Names names) const;
  bool Flag(Names names, bool usual) const;
  bool HasSection(const std::string& name) const;

  // For both, zero counts as absent.
  int64_t SizeOr(Names names, int64_t usual, int64_t most = kMaxSize);
  int64_t Size(Names names, int64_t most = kMaxSize);

  // The type of the weights that are not quantised.
  std::string PlainType() const;

  // The types and scaling of the quantised layers, or nothing.
  FieldValues QuantisedFields();

 private:
  std::pair<std::string, std::string> Find(Names names) const;
  bool QuantisesEveryLayer() const;

  const FieldValues& values_;
  absl::Status status_;
};

}  // namespace hone
