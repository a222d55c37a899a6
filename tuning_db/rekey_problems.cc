#include "tuning_db/rekey_problems.h"

#include "hone/fleet/fleet.pb.h"
#include "kernels/runtime/choice/keys.h"
#include "support/status.h"

namespace hone::sql {
namespace {

// SQLite drops a constraint only with its table.
constexpr const char* kDropUniqueText = R"sql(
PRAGMA defer_foreign_keys = ON;
CREATE TEMP TABLE old_problems AS SELECT * FROM problems;
DROP TABLE problems;
CREATE TABLE problems (
  id           INTEGER PRIMARY KEY,
  device_class TEXT NOT NULL,
  text         TEXT NOT NULL,
  message      BLOB NOT NULL
);
INSERT INTO problems SELECT * FROM old_problems;
DROP TABLE old_problems;
)sql";

// `select` gives each row's id and Message. One whose problem cannot be read stays as it is.
template <typename Message, typename ProblemOf>
absl::Status Rekey(Connection& connection, absl::string_view select, absl::string_view update,
                   ProblemOf problem_of) {
  std::vector<std::pair<int64_t, std::string>> keys;
  HONE_RETURN_IF_ERROR(connection.Run(select, {}, [&](const Row& row) {
    Message message;
    if (!message.ParseFromString(std::string(row.Bytes(1)))) return;
    // Earlier versions left some defaults out of the canonical form.
    const absl::StatusOr<Problem> problem = ProblemFromProto(problem_of(message));
    if (problem.ok()) keys.emplace_back(row.Integer(0), ExactKey(*problem));
  }));
  for (const auto& [id, key] : keys) HONE_RETURN_IF_ERROR(connection.Run(update, {Blob{key}, id}));
  return absl::OkStatus();
}

}  // namespace

absl::Status RekeyProblems(Connection& connection) {
  HONE_RETURN_IF_ERROR(connection.RunScript(kDropUniqueText));
  HONE_RETURN_IF_ERROR(Rekey<v1::Problem>(connection, "SELECT id, message FROM problems",
                                          "UPDATE problems SET message = ? WHERE id = ?",
                                          std::identity()));
  return Rekey<fleet::Page>(connection, "SELECT rowid, message FROM ledger",
                            "UPDATE OR REPLACE ledger SET problem = ? WHERE rowid = ?",
                            [](const fleet::Page& page) { return page.record().problem(); });
}

}  // namespace hone::sql
