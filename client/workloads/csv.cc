#include "client/workloads/csv.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "support/status.h"

namespace hone {

absl::StatusOr<std::vector<std::string>> CsvReader::NextRow() {
  std::vector<std::string> cells;
  do {
    HONE_ASSIGN_OR_RETURN(cells.emplace_back(), NextCell());
  } while (absl::ConsumePrefix(&rest_, {&separator_, 1}));
  ConsumeLineEnd();
  return cells;
}

absl::StatusOr<std::string> CsvReader::NextCell() {
  while (absl::ConsumePrefix(&rest_, " ")) {
  }
  std::string cell;
  for (bool quoted = absl::ConsumePrefix(&rest_, "\""); quoted;) {
    if (done()) return InvalidArgument("a quote is never closed; add the closing \"");
    if (ConsumeLineEnd()) {
      cell += '\n';
    } else if (absl::ConsumePrefix(&rest_, "\"\"")) {
      cell += '"';
    } else if (absl::ConsumePrefix(&rest_, "\"")) {
      quoted = false;
    } else {
      cell += rest_.front();
      rest_.remove_prefix(1);
    }
  }
  const char ends[] = {separator_, '\r', '\n', '\0'};
  const absl::string_view plain = rest_.substr(0, rest_.find_first_of(ends));
  rest_.remove_prefix(plain.size());
  absl::StrAppend(&cell, plain);
  absl::StripAsciiWhitespace(&cell);
  return cell;
}

bool CsvReader::ConsumeLineEnd() {
  const bool carriage_return = absl::ConsumePrefix(&rest_, "\r");
  const bool ended = absl::ConsumePrefix(&rest_, "\n") || carriage_return;
  if (ended) ++line_;
  return ended;
}

std::string CsvLine(const std::vector<std::string>& cells) {
  const auto append_cell = [](std::string* line, const std::string& cell) {
    if (cell.find_first_of(",\"\r\n") == std::string::npos) {
      line->append(cell);
    } else {
      absl::StrAppend(line, "\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
    }
  };
  return absl::StrJoin(cells, ",", append_cell) + "\n";
}

}  // namespace hone
