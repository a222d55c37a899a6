// The RPCs that look after the store.
#include "server/jobs/renewer.h"
#include "server/rpc/api.h"
#include "server/store/catalog.h"
#include "server/store/store_keeper.h"
#include "server/telemetry/log.h"
#include "support/status.h"
#include "tuning_db/backup_file.h"

namespace hone {

absl::Status Api::Answer(const v1::BackupRequest& /*request*/,
                         const ReplyStream<v1::BackupResponse>& stream) {
  HONE_ASSIGN_OR_RETURN(BackupFile copy, BackupFile::Create());
  HONE_RETURN_IF_ERROR(WithContext(daemon_.database.Backup(copy), "cannot copy to $TMPDIR"));
  bool delivered = true;
  HONE_RETURN_IF_ERROR(copy.Read([&](absl::string_view block) {
    v1::BackupResponse response;
    response.set_bytes(block.data(), block.size());
    return delivered = stream.write(response);
  }));
  if (!delivered) return absl::CancelledError("the client left");
  Log(LogLevel::kInfo, "sent a backup");
  return absl::OkStatus();
}

absl::Status Api::Answer(const RequestStream<v1::RestoreRequest>& stream,
                         v1::RestoreResponse& response) {
  HONE_ASSIGN_OR_RETURN(BackupFile copy, BackupFile::Create());
  int64_t bytes = 0;
  for (v1::RestoreRequest part; stream.read(part);) {
    bytes += std::ssize(part.bytes());
    // A store can pass its limit by one job.
    if (bytes > 2 * BytesOfMib(daemon_.limits.store_mib)) {
      return ResourceExhausted("the backup is far larger than honed's --max-store-mib of ",
                               daemon_.limits.store_mib);
    }
    HONE_RETURN_IF_ERROR(copy.Append(part.bytes()));
  }
  if (stream.cancelled()) return absl::CancelledError("the client left");
  HONE_RETURN_IF_ERROR(copy.Open());
  HONE_ASSIGN_OR_RETURN(const int choices, daemon_.catalog.Restore(copy));
  Log(LogLevel::kInfo, "restored ", choices, " choices");
  response.set_choices(choices);
  daemon_.keeper.MakeRoom().IgnoreError();  // The next job says so.
  daemon_.renewer.CatchUp();
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::CheckStoreRequest& /*request*/,
                         v1::CheckStoreResponse& response) {
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> faults, daemon_.database.Check());
  response.mutable_faults()->Assign(faults.begin(), faults.end());
  return absl::OkStatus();
}

}  // namespace hone
