#include "tuning_db/check.h"

#include "absl/container/flat_hash_set.h"
#include "hone/v1/choice.pb.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::sql {
namespace {

constexpr size_t kMaxFaults = 100;

using Report = absl::FunctionRef<void(const std::string&)>;

// Only the choices that are served: those that they replaced harm nobody.
absl::Status CheckContents(Connection& connection, Report report) {
  absl::flat_hash_set<std::string> hashes = {""};
  const auto check_file = [&](const Row& row) {
    hashes.emplace(row.Bytes(1));
    if (Sha256Hex(row.Bytes(2)) == row.Bytes(1)) return;
    report(absl::StrCat("the ", row.Bytes(0), " ", row.Bytes(1), " fails its checksum"));
  };
  const auto check_choice = [&](const Row& row) {
    v1::Choice choice;
    if (!v1::Problem().ParseFromString(row.Copy(1)) || !choice.ParseFromString(row.Copy(2)) ||
        (choice.plan_hash().empty() && !choice.revoked())) {
      return report(absl::StrCat("the choice for ", row.Bytes(0), " cannot be read"));
    }
    for (const std::string& hash :
         {choice.plan_hash(), choice.binary_hash(), choice.alternative().plan_hash(),
          choice.alternative().binary_hash()}) {
      if (!hashes.contains(hash))
        report(absl::StrCat("the choice for ", row.Bytes(0), " lacks the file ", hash));
    }
  };
  // One snapshot, in which a choice has its files. Closing the connection ends it.
  HONE_RETURN_IF_ERROR(connection.Run("BEGIN"));
  HONE_RETURN_IF_ERROR(
      connection.Run("SELECT 'binary', hash, bytes FROM binaries WHERE chosen "
                     "UNION ALL SELECT 'plan', hash, bytes FROM plans",
                     {}, check_file));
  return connection.Run(
      "SELECT text, p.message, c.message FROM choices c JOIN problems p ON p.id = problem_id "
      "WHERE c.id IN (SELECT max(id) FROM choices GROUP BY problem_id)",
      {}, check_choice);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> Check(Connection& connection) {
  std::vector<std::string> faults;
  const auto report = [&faults](const auto&... pieces) {
    if (faults.size() < kMaxFaults) faults.push_back(absl::StrCat(pieces...));
  };
  absl::Status status = connection.Run("PRAGMA integrity_check", {}, [&](const Row& row) {
    if (row.Bytes(0) != "ok") report(row.Bytes(0));
  });
  status.Update(connection.Run("PRAGMA foreign_key_check", {}, [&](const Row& row) {
    report("row ", row.Integer(1), " of ", row.Bytes(0), " refers to none in ", row.Bytes(2));
  }));
  status.Update(CheckContents(connection, report));
  if (absl::IsDataLoss(status)) {
    report(status.message());
  } else if (!status.ok()) {
    return status;
  }
  return faults;
}

}  // namespace hone::sql
