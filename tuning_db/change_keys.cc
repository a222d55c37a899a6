#include "tuning_db/change_keys.h"

#include <map>
#include <set>
#include <vector>

#include "hone/fleet/fleet.pb.h"
#include "kernels/runtime/choice/choice_index.h"
#include "kernels/runtime/choice/keys.h"
#include "support/status.h"

namespace hone::sql {
namespace {

constexpr const char* kFindTwins = R"sql(
CREATE TEMP TABLE rekeyed AS
  SELECT *, min(id) OVER (PARTITION BY class, message) AS kept
  FROM (SELECT id, CAST(class_key(device_class) AS TEXT) AS class, text,
               problem_key(message) AS message FROM problems);
CREATE TEMP TABLE twins AS SELECT id, kept FROM rekeyed WHERE id != kept;
)sql";

// SQLite changes a constraint only with its table.
constexpr const char* kJoinTwins = R"sql(
UPDATE trials SET problem_id = kept FROM twins WHERE twins.id = problem_id;
UPDATE choices SET problem_id = kept FROM twins WHERE twins.id = problem_id;
PRAGMA defer_foreign_keys = ON;
DROP TABLE problems;
CREATE TABLE problems (
  id           INTEGER PRIMARY KEY,
  device_class TEXT NOT NULL,
  text         TEXT NOT NULL,
  message      BLOB NOT NULL,
  UNIQUE (device_class, message)
);
INSERT INTO problems SELECT id, class, text, message FROM rekeyed WHERE id = kept;
UPDATE OR REPLACE ledger SET problem = page_key(message);
UPDATE OR IGNORE ledger SET device_class = CAST(class_key(device_class) AS TEXT);
DELETE FROM ledger WHERE device_class != CAST(class_key(device_class) AS TEXT);
DROP TABLE twins;
DROP TABLE rekeyed;
)sql";

// Earlier versions left some defaults out. A message that cannot be read stays as it is.
std::string KeyOfProblem(absl::string_view bytes) {
  v1::Problem message;
  if (!message.ParseFromString(std::string(bytes))) return std::string(bytes);
  const absl::StatusOr<Problem> problem = ProblemFromProto(message);
  return problem.ok() ? ExactKey(*problem) : std::string(bytes);
}

std::string KeyOfPage(absl::string_view bytes) {
  fleet::Page page;
  if (!page.ParseFromString(std::string(bytes))) return std::string(bytes);
  return KeyOfProblem(page.record().problem().SerializeAsString());
}

struct ChoiceRow {
  int64_t id = 0;
  int64_t problem_id = 0;
  v1::Choice choice;
};

// Given the twins' rows, the latest first: those that must come last in the joined history.
std::vector<int64_t> RowsToRepeat(const std::vector<ChoiceRow>& rows) {
  std::vector<int64_t> ids;
  std::set<std::pair<int64_t, std::string>> seen;
  std::set<std::string> revoked;
  for (const auto& [id, problem_id, choice] : rows) {
    if (!seen.emplace(problem_id, choice.config().text()).second || !choice.revoked()) continue;
    revoked.insert(choice.config().text());
    ids.push_back(id);
  }
  std::set<int64_t> twins;
  const ChoiceRow* served = nullptr;
  for (const ChoiceRow& row : rows) {
    if (!twins.insert(row.problem_id).second || revoked.contains(row.choice.config().text()))
      continue;
    if (served == nullptr || (row.choice.pinned() && !served->choice.pinned())) served = &row;
  }
  if (served != nullptr) ids.push_back(served->id);
  return ids;
}

}  // namespace

absl::Status ChangeKeys(Connection& connection) {
  HONE_RETURN_IF_ERROR(connection.Define("class_key", CanonicalClassKey));
  HONE_RETURN_IF_ERROR(connection.Define("problem_key", KeyOfProblem));
  HONE_RETURN_IF_ERROR(connection.Define("page_key", KeyOfPage));
  HONE_RETURN_IF_ERROR(connection.RunScript(kFindTwins));
  std::map<int64_t, std::vector<ChoiceRow>> histories;
  HONE_RETURN_IF_ERROR(connection.Run(
      "SELECT kept, choices.id, problem_id, message FROM choices JOIN "
      "(SELECT id, kept FROM twins UNION SELECT kept, kept FROM twins) t ON t.id = problem_id "
      "ORDER BY choices.id DESC",
      {}, [&](const Row& row) {
        ChoiceRow read = {row.Integer(1), row.Integer(2)};
        if (read.choice.ParseFromString(row.Copy(3)))
          histories[row.Integer(0)].push_back(std::move(read));
      }));
  for (const auto& [kept, rows] : histories) {
    for (const int64_t id : RowsToRepeat(rows)) {
      HONE_RETURN_IF_ERROR(
          connection.Run("INSERT INTO choices (problem_id, message) SELECT problem_id, message "
                         "FROM choices WHERE id = ?",
                         {id}));
    }
  }
  return connection.RunScript(kJoinTwins);
}

}  // namespace hone::sql
