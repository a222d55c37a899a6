#include "client/cli/verbs.h"

namespace hone::cli {
absl::Status Report(const Arguments&) { return absl::UnimplementedError(""); }
}  // namespace hone::cli
