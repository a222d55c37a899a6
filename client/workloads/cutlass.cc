#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/workloads/readers.h"
#include "client/workloads/whole_number.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

std::string Word(const FieldValues& record, const char* name, absl::string_view usual = "") {
  return absl::AsciiStrToLower(ValueOr(record, name, usual));
}

absl::StatusOr<double> Scalar(const FieldValues& record, const char* name, const char* usual) {
  const std::string text = ValueOr(record, name, usual);
  double value = 0;
  if (absl::SimpleAtod(absl::StrReplaceAll(text, {{",", "."}}), &value)) return value;
  return InvalidArgument(name, ": ", Quoted(text), " is not a number");
}

// What both formats name alike.
absl::StatusOr<Entry> SizesAndEpilogue(const FieldValues& record, char separator) {
  Entry entry;
  for (const char* name : {"m", "n", "k"}) {
    if (!record.contains(name)) return InvalidArgument(name, " is missing");
    entry.fields[name] = PlainDigits(record.at(name), separator);
  }
  entry.fields["batch"] = PlainDigits(ValueOr(record, "batch_count", "1"), separator);
  HONE_ASSIGN_OR_RETURN(const double alpha, Scalar(record, "alpha", "1"));
  HONE_ASSIGN_OR_RETURN(const double beta, Scalar(record, "beta", "0"));
  if (alpha != 1 || beta != 0) entry.fields["epilogue"] = "linear";
  return entry;
}

struct Operand {
  std::string type;
  char layout;
};

absl::StatusOr<Operand> OperandOf(const FieldValues& record, const char* column) {
  const std::pair<std::string, std::string> halves = absl::StrSplit(Word(record, column), ':');
  const auto& [type, layout] = halves;
  if (layout == "row" || layout == "t") return Operand{type, 'r'};
  if (layout == "column" || layout == "n") return Operand{type, 'c'};
  return InvalidArgument(absl::AsciiStrToUpper(column), ": ", Quoted(ValueOr(record, column)),
                         " is not a type and layout such as f16:column");
}

absl::StatusOr<Entry> ProfilerEntry(const FieldValues& record, char separator) {
  HONE_ASSIGN_OR_RETURN(Entry entry, SizesAndEpilogue(record, separator));
  HONE_ASSIGN_OR_RETURN(const Operand a, OperandOf(record, "a"));
  HONE_ASSIGN_OR_RETURN(const Operand b, OperandOf(record, "b"));
  // Older versions have no column for D, which is then like C.
  HONE_ASSIGN_OR_RETURN(const Operand d, OperandOf(record, record.contains("d") ? "d" : "c"));
  entry.SetTypes(a.type, b.type, d.type);
  entry.fields["layout"] = {a.layout, b.layout, d.layout};
  if (Word(record, "accum") == "f16") entry.fields["numerics"] = "fast";
  if (const std::string kind = Word(record, "operationkind", "gemm"); kind != "gemm") {
    entry.obstacle = "no kernel does the operation " + Quoted(kind);
  }
  return entry;
}

absl::StatusOr<Entry> ListEntry(const FieldValues& record) {
  HONE_ASSIGN_OR_RETURN(Entry entry, SizesAndEpilogue(record, /*separator=*/'\0'));
  const std::string layout = Word(record, "layout");
  if (layout.size() != 3 || layout.find_first_not_of("tn") != std::string::npos) {
    return InvalidArgument("layout: ", Quoted(layout), " is not three letters, each t or n");
  }
  entry.fields["layout"] = absl::StrReplaceAll(layout, {{"t", "r"}, {"n", "c"}});
  entry.SetTypes(Word(record, "dtype_a"), Word(record, "dtype_b"),
                 Word(record, "dtype_d", Word(record, "dtype_c")));
  if (Word(record, "dtype_acc") == "f16" || Word(record, "use_fast_acc") == "true") {
    entry.fields["numerics"] = "fast";
  }
  return entry;
}

}  // namespace

bool IsCutlassCsv(const CsvRecords& table) {
  const auto has = [&](const char* name) { return std::ranges::count(table.columns(), name) > 0; };
  return has("a") && has("b") && (has("c") || has("d"));
}

absl::Status ReadCutlassCsv(CsvRecords& table, WorkloadBuilder& builder) {
  while (!table.done()) {
    const int line = table.line();
    const absl::StatusOr<std::optional<FieldValues>> record = table.Next(builder);
    if (!record.ok()) {
      builder.Skip(line, record.status());
    } else if (record->has_value()) {
      HONE_RETURN_IF_ERROR(builder.AddOrSkip(line, ProfilerEntry(**record, table.separator())));
    }
  }
  return absl::OkStatus();
}

bool IsCutlassJson(const FieldValues& record) { return record.contains("dtype_a"); }

absl::Status ReadCutlassJson(int64_t line, const FieldValues& record, WorkloadBuilder& builder) {
  return builder.AddOrSkip(line, ListEntry(record));
}

}  // namespace hone
