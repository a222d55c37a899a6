#include "server/store/store_keeper.h"

#include "server/store/uploads.h"
#include "server/telemetry/log.h"
#include "server/telemetry/metrics.h"
#include "support/status.h"
#include "tuning_db/database.h"

namespace hone {

absl::Status StoreKeeper::MakeRoom() {
  HONE_ASSIGN_OR_RETURN(int64_t bytes, database_.Bytes());
  absl::Status status;
  if (bytes > max_bytes_) {
    Log(LogLevel::kInfo, "dropping the oldest trials and builds from ", bytes >> 20, " MiB");
    // Well below the limit, so that the next job need not prune again.
    status = database_.Prune(max_bytes_ - max_bytes_ / 10);
    HONE_ASSIGN_OR_RETURN(bytes, database_.Bytes());
  }
  metrics_.SetStore(bytes, max_bytes_, database_.writable().ok());
  if (!status.ok() || bytes <= max_bytes_) return status;
  return ResourceExhausted("the store's choices alone take more than ", max_bytes_ >> 20,
                           " MiB; raise honed's --max-store-mib");
}

void StoreKeeper::Recheck() {
  uploads_.Sweep();
  if (!database_.writable().ok() && database_.TryWriting().ok()) MakeRoom().IgnoreError();
}

}  // namespace hone
