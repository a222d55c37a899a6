#include "client/cli/verbs.h"

namespace hone::cli {
absl::Status Pin(const Arguments&) { return absl::UnimplementedError(""); }
absl::Status Revoke(const Arguments&) { return absl::UnimplementedError(""); }
absl::Status Export(const Arguments&) { return absl::UnimplementedError(""); }
absl::Status Import(const Arguments&) { return absl::UnimplementedError(""); }
}  // namespace hone::cli
