#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/runtime/choice/choice_index.h"
#include "server/store/history.h"
#include "server/telemetry/metrics.h"
#include "tuning_db/database.h"

namespace hone {

ProblemKey KeyOf(const v1::Device& device, const SubjectKey& key);

// The choices: written to the database, read from an index in memory, and judged against the
// present environment. Thread-safe.
class Catalog {
 public:
  static absl::StatusOr<std::unique_ptr<Catalog>> Load(Database& database, Metrics& metrics);

  // Fills in the choice's problem, device class and environment. Returns it as a look-up would;
  // or the problem's pinned choice, which stays.
  absl::StatusOr<v1::Choice> Add(const v1::Device& device, const SubjectKey& key, v1::Choice choice,
                                 const ChoiceFiles& files);

  // Adds verified choices that are complete, all or none. Returns the number left out since their
  // problem's choice is pinned.
  absl::StatusOr<int> Import(std::vector<v1::Choice> choices, const ChoiceFiles& files);

  // Adds an opened backup, all or nothing. Returns the number of problems whose choice it sets.
  absl::StatusOr<int> Restore(BackupFile& backup);

  // Gives a withdrawn choice new files, unless it has been replaced or revoked meanwhile.
  absl::Status Renew(const v1::Device& device, const SubjectKey& key, const v1::Choice& withdrawn,
                     v1::Choice renewed, const ChoiceFiles& files);

  // These two take an admin for another caller's choice, and so does a pin on a range that
  // overlaps one. NOT_FOUND if the problem has none.
  absl::StatusOr<v1::Choice> Pin(const v1::Device& device, const SubjectKey& key, bool pinned,
                                 const v1::Caller& caller);
  // Brings back the latest of the problem's choices whose kernel was never revoked, if any.
  absl::Status Revoke(const v1::Device& device, const SubjectKey& key, const v1::Caller& caller);
  // See Store.
  absl::Status Retract(const v1::Device& device, const SubjectKey& key, const v1::Config& config);
  absl::StatusOr<History> HistoryOf(const v1::Device& device, const SubjectKey& key) const;
  // Whether the problem's latest choice of this config was revoked.
  absl::StatusOr<bool> IsRevoked(const v1::Device& device, const SubjectKey& key,
                                 const v1::Config& config) const;

  // Keeps the search of every device from trying a config again, unless it is forced.
  absl::Status AddRevokedTrial(const v1::Device& device, const SubjectKey& key,
                               const v1::Choice& choice, const std::string& by);

  // Rises with every change that was not adopted.
  int64_t revision() const { return revision_; }
  // While it is held, only Adopt() changes a choice.
  std::unique_lock<std::mutex> Hold() { return std::unique_lock(changes_); }
  // Appends what a fleet has decided, as it is. It needs Hold().
  absl::Status Adopt(std::span<const v1::Choice> choices, const ChoiceFiles& files) {
    return Append(choices, files, true);
  }

  // Touches no disk and waits for no commit. A withdrawn choice still holds its problem, so it is
  // found too, but must reach no client.
  v1::Choice Lookup(const v1::Device& device, const SubjectKey& key, int plan_version) const;

  // The stored choice, if it is pinned, or fresh and a search with these options has nothing to add
  // to it. Only an admin may search for a successor to another caller's fresh choice, or for one
  // inside its range. The others get that choice, or PERMISSION_DENIED if they asked for a
  // particular search.
  absl::StatusOr<std::optional<v1::Choice>> Settled(const v1::Device& device, const SubjectKey& key,
                                                    const v1::SearchOptions& options,
                                                    const v1::Caller& caller) const;

  // A file that turns out to be damaged makes its choices miss from then on.
  absl::StatusOr<std::string> File(FileKind kind, absl::string_view hash);

  // What a trial of this family would be measured under now.
  v1::Environment EnvironmentOf(const v1::Device& device, absl::string_view family) const;

  bool IsStale(const v1::Device& device, const v1::Choice& choice) const;

  const ChoiceIndex& index() const { return index_; }

 private:
  Catalog(Database& database, Metrics& metrics);

  // Takes up the choices that reached the database by other means than Append().
  absl::Status Refresh();

  // These three need `changes_`.
  std::optional<v1::Choice> PinnedChoice(const v1::Choice& rival) const;
  absl::StatusOr<v1::Choice> ChoiceToChange(const v1::Device& device, const SubjectKey& key,
                                            const v1::Caller& caller) const;
  absl::Status Append(std::span<const v1::Choice> choices, const ChoiceFiles& files,
                      bool adopted = false);

  std::mutex changes_;  // Held from reading a problem's choice to replacing it.
  Database& database_;
  Metrics& metrics_;
  absl::flat_hash_map<std::string, std::string> source_hashes_;  // By family.
  ChoiceIndex index_;
  std::atomic<int64_t> revision_ = 0;
};

}  // namespace hone
