#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "client/workloads/readers.h"
#include "client/workloads/whole_number.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

enum class Kind : uint8_t { kUnknown, kText, kSize, kBias };

// Other tuners' lists have these names for hone's fields.
std::string OwnName(const std::string& name) {
  if (name == "b") return "batch";
  return name == "outdtype" ? "out_dtype" : name;
}

Kind KindOf(const std::string& title) {
  const std::string name = OwnName(title);
  if (name == "bias") return Kind::kBias;
  for (const char* size : {"m", "min_m", "n", "k", "count"}) {
    if (name == size) return Kind::kSize;
  }
  if (name == "name" || name == "a_dtype" || name == "b_dtype") return Kind::kText;
  for (const ProblemField& field : OptionalProblemFields()) {
    if (name == field.name) return field.is_size ? Kind::kSize : Kind::kText;
  }
  return Kind::kUnknown;
}

absl::StatusOr<int64_t> ParseCount(absl::string_view text) {
  int64_t count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= 0 && count <= kMaxCount) return count;
  return InvalidArgument("count: ", Quoted(text), " is not a whole number from 0 to ",
                         WithCommas(kMaxCount));
}

absl::Status SetBias(const FieldValues& record, Entry& entry) {
  const std::string text = ValueOr(record, "bias", "false");
  bool has_bias = false;
  if (!absl::SimpleAtob(text, &has_bias))
    return InvalidArgument("bias: ", Quoted(text), " is neither True nor False");
  if (!has_bias || entry.fields.emplace("epilogue", "bias").second) return absl::OkStatus();
  return InvalidArgument("the row has both a bias and an epilogue; put bias[n] in the epilogue");
}

absl::StatusOr<Entry> EntryOf(const FieldValues& record, char separator) {
  for (const char* name : {"m", "n", "k"}) {
    if (!record.contains(name))
      return InvalidArgument(name, " is empty; give every row m, n and k");
  }
  Entry entry;
  for (const auto& [name, given] : record) {
    const Kind kind = KindOf(name);
    const std::string text = kind == Kind::kSize ? PlainDigits(given, separator) : given;
    const bool means_none =
        text == "0" && (name == "min_m" || name == "groups" || name == "gather" || name == "topk" ||
                        name == "all_groups");
    if (name == "name") {
      entry.name = text;
    } else if (name == "count") {
      HONE_ASSIGN_OR_RETURN(entry.count, ParseCount(text));
    } else if (kind != Kind::kUnknown && kind != Kind::kBias && !means_none) {
      entry.fields[OwnName(name)] = text;
    }
  }
  HONE_RETURN_IF_ERROR(SetBias(record, entry));
  return entry;
}

absl::Status CheckColumns(const std::vector<std::string>& columns, WorkloadBuilder& builder) {
  for (const std::string& name : columns) {
    if (KindOf(name) == Kind::kUnknown) {
      if (!name.empty()) builder.Warn("ignoring the column " + Quoted(name));
    } else if (std::ranges::count(columns, OwnName(name), OwnName) > 1) {
      return InvalidArgument("two columns are named ", OwnName(name), "; keep one");
    }
  }
  return absl::OkStatus();
}

absl::Status ReadRow(CsvRecords& table, WorkloadBuilder& builder) {
  const int line = table.line();
  HONE_ASSIGN_OR_RETURN(const std::optional<FieldValues> record, table.Next(builder));
  if (!record) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(const Entry entry, EntryOf(*record, table.separator()));
  return builder.Add(line, entry);
}

}  // namespace

absl::Status ReadOwnCsv(CsvRecords& table, WorkloadBuilder& builder) {
  HONE_RETURN_IF_ERROR(OnLine(table.header_line(), CheckColumns(table.columns(), builder)));
  while (!table.done()) {
    const int line = table.line();
    HONE_RETURN_IF_ERROR(OnLine(line, ReadRow(table, builder)));
  }
  return absl::OkStatus();
}

absl::Status ReadOwnJson(int64_t line, const FieldValues& record, WorkloadBuilder& builder) {
  FieldValues flat;
  for (const auto& [key, text] : record) {
    const std::string name(absl::StripPrefix(key, "problem."));
    if (KindOf(name) != Kind::kUnknown) {
      flat[name] = text;
    } else if (name != "reason") {
      builder.Warn("ignoring the key " + Quoted(name.substr(0, name.find('.'))));
    }
  }
  absl::StatusOr<Entry> entry = EntryOf(flat, /*separator=*/'\0');
  if (!entry.ok()) return OnLine(line, entry.status());
  entry->obstacle = ValueOr(record, "reason");
  return OnLine(line, builder.Add(line, *entry));
}

}  // namespace hone
