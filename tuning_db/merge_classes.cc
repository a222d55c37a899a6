#include "tuning_db/merge_classes.h"

#include <map>
#include <set>
#include <vector>

#include "hone/v1/choice.pb.h"
#include "support/status.h"

namespace hone::sql {
namespace {

constexpr const char* kFindTwins = R"sql(
CREATE TEMP TABLE classes AS
  WITH sizes (gib) AS (VALUES (0), (4), (6), (8), (10), (12), (16), (20), (24), (32), (40), (48),
                              (64), (80), (96), (128), (144), (192), (288)),
       keys (old) AS (SELECT device_class FROM problems UNION SELECT device_class FROM ledger),
       stems AS (SELECT old, rtrim(old, '0123456789') AS stem FROM keys),
       parts AS (SELECT old, stem, substr(old, length(stem) + 1) + 0 AS reported FROM stems)
  SELECT old, stem || coalesce((SELECT min(gib) FROM sizes WHERE gib >= reported),
                               (reported + 95) / 96 * 96) AS new
  FROM parts;
CREATE TEMP TABLE twins AS
  SELECT * FROM (SELECT id, min(id) OVER (PARTITION BY new, message) AS kept
                 FROM problems JOIN classes ON old = device_class)
  WHERE id != kept;
)sql";

constexpr const char* kJoinTwins = R"sql(
UPDATE trials SET problem_id = kept FROM twins WHERE twins.id = problem_id;
UPDATE choices SET problem_id = kept FROM twins WHERE twins.id = problem_id;
DELETE FROM problems WHERE id IN (SELECT id FROM twins);
UPDATE problems SET device_class = new FROM classes WHERE old = device_class AND old != new;
UPDATE OR IGNORE ledger SET device_class = new FROM classes WHERE old = device_class AND old != new;
DELETE FROM ledger WHERE device_class NOT IN (SELECT new FROM classes);
DROP TABLE twins;
DROP TABLE classes;
)sql";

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

absl::Status MergeDeviceClasses(Connection& connection) {
  HONE_RETURN_IF_ERROR(connection.RunScript(kFindTwins));
  std::map<int64_t, std::vector<ChoiceRow>> histories;
  HONE_RETURN_IF_ERROR(connection.Run(
      "SELECT kept, choices.id, problem_id, message FROM choices JOIN "
      "(SELECT id, kept FROM twins UNION SELECT kept, kept FROM twins) t ON t.id = problem_id "
      "ORDER BY choices.id DESC",
      {}, [&](const Row& row) {
        ChoiceRow read = {row.Integer(1), row.Integer(2)};
        if (read.choice.ParseFromString(std::string(row.Bytes(3))))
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
