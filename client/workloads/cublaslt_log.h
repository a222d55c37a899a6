#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/workloads/builder.h"

namespace hone {

// Counts the products in a cuBLASLt log, which may be mixed into other output. Its memory grows
// with the number of different products, and not with the log.
class CublasLtLog {
 public:
  explicit CublasLtLog(WorkloadBuilder& builder) : builder_(builder) {}

  // Blocks may end anywhere. False once there are too many different products.
  bool Feed(absl::string_view block);

  // Whether any line so far was cuBLASLt's.
  bool recognised() const { return recognised_; }

  // Takes the last line, and hands the products to the builder.
  absl::Status Finish();

 private:
  struct Calls {
    int64_t first_line = 0;
    int64_t count = 0;
    size_t order = 0;
  };

  void TakeLine();
  void TakeRecord(absl::string_view record);

  WorkloadBuilder& builder_;
  std::string line_text_;
  int64_t line_ = 1;
  bool recognised_ = false;
  std::unordered_map<std::string, Calls> calls_;  // By signature.
};

}  // namespace hone
