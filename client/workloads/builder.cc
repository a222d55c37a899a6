#include "client/workloads/builder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "client/workloads/workload.h"
#include "kernels/runtime/choice/ranges.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr size_t kMaxWarnings = 20;
constexpr size_t kMaxMergedNameBytes = 40;

// People may name these, although hone computes in none of them.
constexpr absl::string_view kForeignTypes[] = {"e2m1", "fp4", "u8", "uint8"};

std::string Lower(absl::string_view text) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
}

std::string TypeName(absl::string_view text, absl::string_view usual) {
  const absl::StatusOr<DType> type = ParseDType(text);
  return type.ok() ? std::string(Name(*type)) : Lower(text.empty() ? usual : text);
}

absl::Status CheckType(absl::string_view field, absl::string_view text, bool any_type) {
  const std::string name = Lower(text);
  if (name.empty() || std::ranges::count(kForeignTypes, name) > 0) return absl::OkStatus();
  if (any_type && std::ranges::all_of(name, absl::ascii_isgraph)) return absl::OkStatus();
  return WithContext(ParseDType(text).status(), field);
}

// Empty if some kernel takes these types and this scaling.
std::string WhyNoKernel(const v1::Problem& message) {
  for (const std::string& type : {message.a_dtype(), message.b_dtype(), message.out_dtype()}) {
    if (!type.empty() && !ParseDType(type).ok()) return "no kernel takes " + Lower(type);
  }
  v1::Problem kind;
  kind.set_a_dtype(message.a_dtype());
  kind.set_b_dtype(message.b_dtype());
  kind.set_out_dtype(message.out_dtype());
  kind.set_scaling(message.scaling());

  const absl::Status status = ProblemFromProto(kind).status();
  if (status.ok()) return "";
  // The cause alone, from "field: cause; fix".
  const absl::string_view cause = status.message().substr(status.message().find(' ') + 1);
  return std::string(cause.substr(0, cause.find(';')));
}

absl::string_view UsualOutputType(absl::string_view a_type) {
  const absl::StatusOr<DType> type = ParseDType(a_type);
  return Name(UsualOutputType(Problem{.a = {type.value_or(DType::kBF16)}}));
}

// The same product in bf16 checks the other fields, and fills in their defaults.
absl::StatusOr<UntunableRow> Described(const v1::Problem& message) {
  v1::Problem plain = message;
  plain.clear_a_dtype();
  plain.clear_b_dtype();
  plain.clear_out_dtype();
  plain.clear_scaling();
  plain.clear_scale_dtype();
  plain.clear_quantise();
  plain.clear_zero_points();
  plain.clear_interleaved();
  HONE_ASSIGN_OR_RETURN(const Problem stand_in, ProblemFromProto(plain));
  UntunableRow row = {.problem = ToProto(stand_in), .text = ToString(stand_in)};
  v1::Problem& problem = row.problem;
  problem.set_a_dtype(TypeName(message.a_dtype(), "bf16"));
  problem.set_b_dtype(TypeName(message.b_dtype(), problem.a_dtype()));
  const absl::string_view usual_output = UsualOutputType(problem.a_dtype());
  const bool epilogue_sets_type = stand_in.d.type != DType::kBF16;
  if (!epilogue_sets_type) problem.set_out_dtype(TypeName(message.out_dtype(), usual_output));
  if (Lower(message.scaling()) != "none") problem.set_scaling(Lower(message.scaling()));

  const auto add = [&row](absl::string_view flag, absl::string_view value, bool is_usual) {
    if (!is_usual) absl::StrAppend(&row.text, " --", flag, " ", value);
  };
  const std::string types = problem.a_dtype() == problem.b_dtype()
                                ? problem.a_dtype()
                                : absl::StrCat(problem.a_dtype(), ",", problem.b_dtype());
  add("dtype", types, types == "bf16");
  add("out-dtype", problem.out_dtype(), epilogue_sets_type || problem.out_dtype() == usual_output);
  add("scaling", problem.scaling(), problem.scaling().empty());

  return row;
}

// Packed ones go, so that they follow a flag that changes the layout. So does whatever a trace
// holds for a single row: PyTorch records any stride there, even one shorter than the row.
void DropIdleLeading(v1::Problem& message, bool traced) {
  const std::string layout = Lower(message.layout().empty() ? "rcr" : message.layout());
  if (layout.size() != 3) return;
  const auto is_idle = [&](int32_t leading, char letter, int32_t rows, int32_t columns) {
    const int32_t inner = letter == 'r' ? columns : rows;
    const int32_t outer = letter == 'r' ? rows : columns;
    return leading == inner || (traced && outer == 1 && (message.batch() <= 1 || leading < inner));
  };
  if (is_idle(message.lda(), layout[0], message.m(), message.k())) message.clear_lda();
  if (is_idle(message.ldb(), layout[1], message.k(), message.n())) message.clear_ldb();
  const int32_t columns = message.topk() > 0 ? message.k() : message.n();
  if (is_idle(message.ldd(), layout[2], message.m(), columns)) message.clear_ldd();
}

// Flags for experts or for quantised weights pass over the rows that have none.
void DropForeignOverrides(const FieldValues& overrides, v1::Problem& message) {
  if (message.groups() == 0) {
    if (overrides.contains("spread")) message.clear_spread();
    if (overrides.contains("gather")) message.clear_gather();
    if (overrides.contains("scatter")) message.clear_scatter();
  }
  const DType a = ParseDType(message.a_dtype()).value_or(DType::kBF16);
  if (!IsWeightOf(a, ParseDType(message.b_dtype()).value_or(a))) {
    if (overrides.contains("interleaved")) message.clear_interleaved();
    if (overrides.contains("zero_points")) message.clear_zero_points();
    if (overrides.contains("scale_dtype")) message.clear_scale_dtype();
    if (overrides.contains("quantise")) message.clear_quantise();
  }
}

absl::StatusOr<v1::Problem> MessageOf(const FieldValues& fields, const FieldValues& overrides,
                                      bool traced) {
  v1::Problem message;
  HONE_RETURN_IF_ERROR(SetFields(fields, message));
  if (message.min_m() == 0) DropIdleLeading(message, traced);
  if (overrides.contains("dtype")) message.clear_b_dtype();
  HONE_RETURN_IF_ERROR(SetFields(overrides, message));
  DropForeignOverrides(overrides, message);
  const bool any_operand = traced && !overrides.contains("dtype");
  HONE_RETURN_IF_ERROR(CheckType("a_dtype", message.a_dtype(), any_operand));
  HONE_RETURN_IF_ERROR(CheckType("b_dtype", message.b_dtype(), any_operand));
  HONE_RETURN_IF_ERROR(
      CheckType("out_dtype", message.out_dtype(), traced && !overrides.contains("out_dtype")));
  HONE_RETURN_IF_ERROR(ParseScaling(message.scaling()).status());
  return message;
}

// The row with this key, or else `fresh`, with the entry's name and count added.
template <typename Row>
Row& Merge(const Entry& entry, const std::string& key, Row fresh,
           std::map<std::string, size_t>& positions, std::vector<Row>& rows) {
  const auto [position, is_new] = positions.emplace(key, rows.size());
  if (is_new) rows.emplace_back(std::move(fresh)).count = 0;
  Row& row = rows[position->second];
  row.count = std::min(row.count + entry.count, kMaxCount);
  if (row.name.empty()) {
    row.name = entry.name;
  } else if (!entry.name.empty() && row.name.size() + entry.name.size() < kMaxMergedNameBytes &&
             !absl::StrContains("+" + row.name + "+", "+" + entry.name + "+")) {
    absl::StrAppend(&row.name, "+", entry.name);
  }
  return row;
}

}  // namespace

void Entry::SetTypes(const std::string& a, const std::string& b, const std::string& d) {
  const std::string a_type = TypeName(a, "bf16");
  fields["a_dtype"] = a_type;
  if (TypeName(b, a_type) != a_type) fields["b_dtype"] = b;
  const std::string stored = TypeName(d, "") == "tf32" ? "f32" : d;
  if (!d.empty() && TypeName(stored, "") != UsualOutputType(a_type)) fields["out_dtype"] = stored;
}

absl::Status OnLine(int64_t line, const absl::Status& status) {
  return WithContext(status, absl::StrCat("line ", line));
}

absl::Status WorkloadBuilder::Add(int64_t line, const Entry& entry) {
  HONE_RETURN_IF_ERROR(AddPieces(line, entry, /*traced=*/!entry.obstacle.empty()));
  return CheckSize();
}

absl::Status WorkloadBuilder::AddOrSkip(int64_t line, const absl::StatusOr<Entry>& entry) {
  const absl::Status status =
      entry.ok() ? AddPieces(line, *entry, /*traced=*/true) : entry.status();
  if (!status.ok()) Skip(line, status);
  return CheckSize();
}

void WorkloadBuilder::Skip(int64_t line, const absl::Status& cause) {
  const absl::Status located = OnLine(line, cause);
  first_skipped_.Update(located);
  Warn(absl::StrCat("skipping ", located.message()));
}

void WorkloadBuilder::Warn(const std::string& warning) {
  std::vector<std::string>& warnings = workload_.warnings;
  if (std::ranges::find(warnings, warning) != warnings.end()) return;
  if (warnings.size() < kMaxWarnings) {
    warnings.push_back(warning);
  } else {
    ++dropped_warnings_;
  }
}

absl::Status WorkloadBuilder::Finish(absl::string_view if_empty) {
  if (rows_.empty() && untunable_.empty()) {
    return first_skipped_.ok() ? InvalidArgument(if_empty) : first_skipped_;
  }
  if (dropped_warnings_ > 0) {
    workload_.warnings.push_back("and " + Counted(dropped_warnings_, "more warning"));
  }
  return absl::OkStatus();
}

absl::Status WorkloadBuilder::AddPieces(int64_t line, const Entry& entry, bool traced) {
  HONE_ASSIGN_OR_RETURN(v1::Problem message, MessageOf(entry.fields, overrides_, traced));
  const MRange range = {message.min_m(), message.m()};
  if (entry.use || range.least == 0 || range.least > range.most) {
    return AddPiece(line, entry, message);
  }
  for (const MRange piece : SplitRange(range, message.groups() > 0 && message.topk() == 0)) {
    message.set_min_m(static_cast<int32_t>(piece.least));
    message.set_m(static_cast<int32_t>(piece.most));
    HONE_RETURN_IF_ERROR(AddPiece(line, entry, message));
  }
  return absl::OkStatus();
}

absl::Status WorkloadBuilder::AddPiece(int64_t line, const Entry& entry,
                                       const v1::Problem& message) {
  const absl::StatusOr<Problem> problem = ProblemFromProto(message);
  if (problem.ok() && entry.obstacle.empty()) {
    WorkloadRow& row =
        Merge<WorkloadRow>(entry, ToString(*problem), {.problem = *problem}, rows_, workload_.rows);
    if (entry.use) row.uses.push_back(*entry.use);
    return absl::OkStatus();
  }
  const std::string reason = entry.obstacle.empty() ? WhyNoKernel(message) : entry.obstacle;
  if (reason.empty()) return problem.status();
  HONE_ASSIGN_OR_RETURN(UntunableRow row, Described(message));
  row.line = line;
  row.reason = reason;
  Merge(entry, row.text + reason, row, untunable_, workload_.untunable);
  return absl::OkStatus();
}

absl::Status WorkloadBuilder::CheckSize() const {
  if (rows_.size() + untunable_.size() <= kMaxWorkloadRows) return absl::OkStatus();
  return InvalidArgument("more than ", WithCommas(kMaxWorkloadRows),
                         " different problems; split the file");
}

}  // namespace hone
