// Everything that honed keeps on disk.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hone/v1/job.pb.h"
#include "support/descriptor.h"
#include "tuning_db/connection.h"
#include "tuning_db/rows.h"

namespace hone {
class BackupFile;
class ChoiceIndex;
namespace worker {
class CompileReply;
}

// A problem on a class of devices.
struct ProblemKey {
  std::string device_class;
  std::string message;  // Its ExactKey().
  std::string text;     // Only for people who query the file.

  auto operator<=>(const ProblemKey&) const = default;
};

struct NewChoice {
  ProblemKey problem;
  std::string message;
  bool adopted = false;  // It follows from the ledger, and so is no news to the fleet.
};

// A choice that this node made, imported, restored, pinned or revoked.
struct OwnChoice {
  int64_t id = 0;
  std::string message;
  std::string previous;  // The problem's choice before it, if any.
};

// A fleet::Page that the broker lacks.
struct UnsentPage {
  ProblemKey problem;  // Without its text.
  std::string message;
  int64_t changes = 0;
};

struct LedgerCounts {
  int64_t unsent = 0;
  int64_t unsettled = 0;
};

// Thread-safe. A write is on disk when it returns, and a read never waits for a write.
class Database {
 public:
  // On a disk that takes no writes, an existing database still opens, and every write fails.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& path);

  // Takes no lock and changes nothing, so a daemon may start meanwhile. NOT_FOUND unless there is a
  // database of the current version.
  static absl::StatusOr<std::unique_ptr<Database>> OpenToRead(const std::filesystem::path& path);

  // How the latest write ended.
  absl::Status writable() const;
  // Writes a page, and changes nothing.
  absl::Status TryWriting();

  // Saves the progress of the trial's job with it, unless that job has been removed.
  absl::Status AddTrial(const ProblemKey& problem, const v1::Trial& trial, const v1::Job& job);
  // Oldest first. A negative `limit` means all.
  absl::StatusOr<std::vector<StoredTrial>> Trials(const ProblemKey& problem, int64_t after_id = 0,
                                                  int64_t limit = -1);

  // All or none. Returns their ids. Damaged copies of their files are mended.
  absl::StatusOr<std::vector<int64_t>> AddChoices(std::span<const NewChoice> choices,
                                                  const ChoiceFiles& files);
  // The messages of all of a problem's choices, the latest first.
  absl::StatusOr<std::vector<std::string>> ChoicesOf(const ProblemKey& problem);
  // Adds every choice ever made, oldest first, and those of their files that pass their checksums.
  // Returns the keys of their classes of devices.
  absl::StatusOr<std::set<std::string>> AddTo(ChoiceIndex& index);

  // Given a problem's choices here and in a backup, each the latest first: those to append.
  using History = std::vector<std::string>;
  using MergeHistories = absl::FunctionRef<History(const History& here, const History& there)>;
  // Adds the files and trials of an opened backup, and the choices that `merge` gives; all or none.
  absl::Status Restore(BackupFile& file, MergeHistories merge);

  // NOT_FOUND if the hash is unknown or the bytes do not match it.
  absl::StatusOr<std::string> File(FileKind kind, absl::string_view hash);

  // The compiler's cache. NOT_FOUND if the key is unknown or its binary is damaged.
  absl::Status AddBuild(absl::string_view key, const worker::CompileReply& build);
  absl::StatusOr<worker::CompileReply> Build(absl::string_view key);

  // The greatest id that was ever saved. Zero if there is none.
  absl::StatusOr<int64_t> LastJobId();
  // Only `resumable` jobs are kept. The ids of the others count for LastJobId() all the same.
  absl::Status SaveJobs(std::span<const v1::Job> jobs, bool resumable);
  absl::Status RemoveJobs(std::span<const int64_t> ids);
  // The jobs that were kept and not removed, oldest first.
  absl::StatusOr<std::vector<v1::Job>> Jobs();

  // These are in ledger.cc. All that they write can be learnt again, so they do not await the disk.

  // Empty if there is none.
  absl::StatusOr<std::string> Page(const ProblemKey& problem);
  // The page is then unsettled. With the id of the own choice that changed it, it is also unsent,
  // and that choice and those before it are noted.
  absl::Status SavePage(const ProblemKey& problem, absl::string_view message,
                        int64_t own_choice = 0);
  absl::Status MarkSettled(const ProblemKey& problem);
  // Unless it has changed again.
  absl::Status MarkSent(const UnsentPage& page);
  absl::Status MarkAllUnsent();
  absl::StatusOr<std::vector<UnsentPage>> UnsentPages(int64_t limit);
  absl::StatusOr<std::vector<std::string>> UnsettledPages();
  absl::StatusOr<LedgerCounts> CountLedger();
  // Oldest first, from after the last that is noted and from after `after_id`.
  absl::StatusOr<std::vector<OwnChoice>> UnnotedChoices(int64_t after_id, int64_t limit);
  // Small facts by name. Empty if it was never set.
  absl::StatusOr<std::string> Mark(absl::string_view name);
  absl::Status SetMark(absl::string_view name, absl::string_view value);

  // The rest is in upkeep.cc.

  // The pages in use. The file does not shrink, but uses its free pages again.
  absl::StatusOr<int64_t> Bytes();
  // Drops the oldest trials and cached builds until Bytes() is at most this, or none is left.
  absl::Status Prune(int64_t max_bytes);
  // Writes a consistent copy into an empty file.
  absl::Status Backup(BackupFile& file);
  // What is damaged.
  absl::StatusOr<std::vector<std::string>> Check();

 private:
  Database(std::filesystem::path path, Descriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  using Writer = absl::FunctionRef<absl::Status(sql::Connection&)>;
  absl::Status Write(Writer write, bool awaits_disk = true);
  // For work that can be done again. A power cut may undo it, until the next Write().
  absl::Status WriteRepeatable(Writer write) { return Write(write, /*awaits_disk=*/false); }
  absl::Status WriteRepeatable(absl::string_view statement, sql::Parameters parameters = {});

  const std::filesystem::path path_;
  const Descriptor lock_;
  sql::Mode read_mode_{};
  mutable std::mutex writable_mutex_;
  absl::Status writable_;
  std::mutex writer_mutex_;
  std::unique_ptr<sql::Connection> writer_;  // Null if nothing can be written.
  std::mutex reader_mutex_;
  std::unique_ptr<sql::Connection> reader_;
};

}  // namespace hone
