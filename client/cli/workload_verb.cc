#include "client/cli/verbs.h"

namespace hone::cli {
absl::Status PrintWorkload(const Arguments&) { return absl::UnimplementedError(""); }
}  // namespace hone::cli
