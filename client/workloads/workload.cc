#include "client/workloads/workload.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/workloads/csv.h"
#include "client/workloads/whole_number.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

using Cells = std::vector<std::string>;

constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int kMostLinesAboveHeader = 100;
constexpr const char* kShapeColumns[] = {"m", "n", "k"};

enum class ColumnKind : uint8_t { kUnknown, kText, kSize, kUnsupported };

struct Column {
  std::string name;
  ColumnKind kind;
};

ColumnKind KindOf(const std::string& name) {
  if (name == "m" || name == "n" || name == "k" || name == "count") return ColumnKind::kSize;
  if (name == "name" || name == "a_dtype" || name == "b_dtype") return ColumnKind::kText;
  // To ignore these would be to tune another problem than the one meant.
  if (name == "groups" || name == "scaling") return ColumnKind::kUnsupported;
  for (const ProblemField& field : OptionalProblemFields()) {
    if (name == field.name) return field.is_size ? ColumnKind::kSize : ColumnKind::kText;
  }
  return ColumnKind::kUnknown;
}

// Empty unless the row names m, n and k.
std::vector<Column> AsHeader(const Cells& cells) {
  std::vector<Column> columns;
  for (const std::string& cell : cells) {
    const std::string name =
        absl::StrReplaceAll(absl::AsciiStrToLower(cell), {{"-", "_"}, {" ", "_"}});
    columns.push_back({name, KindOf(name)});
  }
  for (const char* name : kShapeColumns) {
    if (std::ranges::find(columns, name, &Column::name) == columns.end()) return {};
  }
  return columns;
}

// A reader that stands just past the header, and that header.
struct Table {
  CsvReader reader;
  std::vector<Column> columns;
  int header_line;
};

absl::StatusOr<Table> FindTable(absl::string_view text) {
  for (const char separator : {',', ';', '\t'}) {
    for (CsvReader reader(text, separator); reader.line() <= kMostLinesAboveHeader + 1;) {
      const int line = reader.line();
      std::vector<Column> columns = AsHeader(reader.NextRow().value_or(Cells()));
      if (!columns.empty()) return Table{reader, std::move(columns), line};
      if (reader.done()) break;
    }
  }
  return InvalidArgument("no line names the columns m, n and k; ",
                         "save the file as CSV in UTF-8, with a header such as name,m,n,k");
}

absl::Status CheckColumns(const std::vector<Column>& columns, std::vector<std::string>& warnings) {
  for (const Column& column : columns) {
    if (column.kind == ColumnKind::kUnknown) {
      if (!column.name.empty()) warnings.push_back("ignoring the column " + Quoted(column.name));
    } else if (std::ranges::count(columns, column.name, &Column::name) > 1) {
      return InvalidArgument("two columns are named ", column.name, "; keep one");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<FieldValues> ValuesOf(const Table& table, const Cells& cells) {
  FieldValues values;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].empty()) continue;
    if (i >= table.columns.size()) {
      return InvalidArgument(Quoted(cells[i]), " is past the header's ", table.columns.size(),
                             " columns; put quotes around a value that holds the separator");
    }
    const auto& [name, kind] = table.columns[i];
    if (kind == ColumnKind::kUnsupported && !absl::EqualsIgnoreCase(cells[i], "none")) {
      return InvalidArgument(name, ": ", Quoted(cells[i]), " is not supported; remove the row");
    }
    if (kind == ColumnKind::kText) values[name] = cells[i];
    if (kind == ColumnKind::kSize) values[name] = PlainDigits(cells[i], table.reader.separator());
  }
  return values;
}

std::optional<std::string> Take(FieldValues& values, const char* name) {
  const auto node = values.extract(name);
  return node ? std::optional(node.mapped()) : std::nullopt;
}

absl::StatusOr<WorkloadRow> RowOf(FieldValues values, const FieldValues& overrides) {
  for (const char* name : kShapeColumns) {
    if (!values.contains(name))
      return InvalidArgument(name, " is empty; give every row m, n and k");
  }
  WorkloadRow row;
  row.name = Take(values, "name").value_or("");
  HONE_ASSIGN_OR_RETURN(row.count, ParseSize("count", Take(values, "count").value_or("1")));
  if (overrides.contains("dtype")) values.erase("b_dtype");
  for (const auto& [name, text] : overrides) values[name] = text;
  HONE_ASSIGN_OR_RETURN(row.problem, ProblemFromFields(values));
  return row;
}

bool IsBlankOrComment(const Cells& cells) {
  return std::ranges::all_of(cells, &std::string::empty) || absl::StartsWith(cells.front(), "# ");
}

// The sums in such a row would pass for a shape.
bool IsTotals(const Cells& cells) {
  return std::ranges::any_of(cells, [](const std::string& cell) {
    return absl::EqualsIgnoreCase(cell, "total") || absl::EqualsIgnoreCase(cell, "totals");
  });
}

absl::Status ReadRow(Table& table, const FieldValues& overrides, Workload& workload) {
  const int line = table.reader.line();
  HONE_ASSIGN_OR_RETURN(const Cells cells, table.reader.NextRow());
  if (IsBlankOrComment(cells)) return absl::OkStatus();
  if (IsTotals(cells)) {
    workload.warnings.push_back(absl::StrCat("ignoring the totals on line ", line));
    return absl::OkStatus();
  }
  if (workload.rows.size() == kMostWorkloadRows) {
    return InvalidArgument("more than ", WithCommas(kMostWorkloadRows), " rows; split the file");
  }
  HONE_ASSIGN_OR_RETURN(FieldValues values, ValuesOf(table, cells));
  HONE_ASSIGN_OR_RETURN(workload.rows.emplace_back(), RowOf(std::move(values), overrides));
  return absl::OkStatus();
}

absl::Status OnLine(int line, const absl::Status& status) {
  return WithContext(status, absl::StrCat("line ", line));
}

}  // namespace

absl::StatusOr<Workload> ParseWorkload(absl::string_view text, const FieldValues& overrides) {
  HONE_ASSIGN_OR_RETURN(Table table, FindTable(absl::StripPrefix(text, kByteOrderMark)));
  Workload workload;
  HONE_RETURN_IF_ERROR(OnLine(table.header_line, CheckColumns(table.columns, workload.warnings)));
  while (!table.reader.done()) {
    const int line = table.reader.line();
    HONE_RETURN_IF_ERROR(OnLine(line, ReadRow(table, overrides, workload)));
  }
  if (workload.rows.empty()) {
    return InvalidArgument("no problems follow the header on line ", table.header_line);
  }
  return workload;
}

absl::StatusOr<Workload> ReadWorkload(const std::filesystem::path& path,
                                      const FieldValues& overrides) {
  HONE_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMostWorkloadBytes));
  absl::StatusOr<Workload> workload = ParseWorkload(text, overrides);
  if (!workload.ok()) return WithContext(workload.status(), path.string());
  return workload;
}

}  // namespace hone
