// The RPCs that look after the store.
#include "server/jobs/store_keeper.h"
#include "server/metrics/log.h"
#include "server/rpc/api.h"
#include "server/search/catalog.h"
#include "support/files.h"
#include "support/status.h"

namespace hone {
namespace {

// Not beside the database: a backup is most wanted when that disk is full or failing.
absl::StatusOr<TemporaryFile> FileInTransit() {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error)
    return absl::FailedPreconditionError("honed's $TMPDIR is unusable: " + error.message());
  return TemporaryFile::Create(folder / "hone-transit-");
}

}  // namespace

absl::Status Api::Answer(const v1::BackupRequest& /*request*/,
                         const ReplyStream<v1::BackupResponse>& stream) {
  HONE_ASSIGN_OR_RETURN(const TemporaryFile copy, FileInTransit());
  HONE_RETURN_IF_ERROR(WithContext(daemon_.database.Backup(copy.path()),
                                   "cannot copy to " + copy.path().parent_path().string()));
  bool delivered = true;
  HONE_RETURN_IF_ERROR(ReadBlocks(copy.path(), [&](absl::string_view block) {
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
  HONE_ASSIGN_OR_RETURN(const TemporaryFile copy, FileInTransit());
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
  HONE_ASSIGN_OR_RETURN(const int64_t choices, daemon_.database.Restore(copy.path()));
  Log(LogLevel::kInfo, "restored ", choices, " choices");
  response.set_choices(static_cast<int32_t>(choices));
  daemon_.keeper.MakeRoom().IgnoreError();  // The next job says so.
  return daemon_.catalog.Refresh();
}

absl::Status Api::Answer(const v1::CheckStoreRequest& /*request*/,
                         v1::CheckStoreResponse& response) {
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> faults, daemon_.database.Check());
  response.mutable_faults()->Assign(faults.begin(), faults.end());
  return absl::OkStatus();
}

}  // namespace hone
