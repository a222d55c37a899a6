#include "client/workloads/workload.h"

#include <algorithm>
#include <locale>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/workloads/cublaslt_log.h"
#include "client/workloads/inflate.h"
#include "client/workloads/model.h"
#include "client/workloads/profiler_trace.h"
#include "client/workloads/readers.h"
#include "kernels/runtime/choice/ranges.h"
#include "support/arithmetic.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr const char* kDefaultTokens = "1..8192";

// Token counts and pieces of ranges, as their most and their least.
using Tokens = std::set<std::pair<int64_t, int64_t>>;

absl::StatusOr<Tokens> ParseTokens(absl::string_view list) {
  Tokens tokens;
  for (const absl::string_view text : absl::StrSplit(list, ',')) {
    v1::Problem sizes;
    HONE_RETURN_IF_ERROR(ParseM("--tokens", text, sizes));
    if (sizes.m() == 0)
      return InvalidArgument("--tokens: ", Quoted(text),
                             " is too few; write a list such as 1,16,4096");
    for (const MRange piece : SplitRange({sizes.min_m() > 0 ? sizes.min_m() : sizes.m(), sizes.m()},
                                         sizes.groups() > 0)) {
      tokens.emplace(piece.most, piece.least);
    }
  }
  return tokens;
}

absl::StatusOr<int32_t> ParseRanks(absl::string_view flag, const std::optional<std::string>& text) {
  int32_t ranks = 1;
  if (!text || (absl::SimpleAtoi(*text, &ranks) && ranks > 0)) return ranks;
  return InvalidArgument(flag, ": ", Quoted(*text), " is not a whole number above zero");
}

absl::Status AddPart(const Part& part, int index, const Tokens& tokens, WorkloadBuilder& builder) {
  const auto rows = [&part](int64_t count) {
    return DivideUp(count * part.rows_per_token, part.ranks_sharing_rows);
  };
  for (int form = 0; form < std::ssize(part.forms); ++form) {
    for (Entry entry : part.forms[form]) {
      for (const auto& [most, least] : tokens) {
        entry.fields["m"] = absl::StrCat(rows(least), "..", rows(most));
        entry.use = {least,      most, index, form, static_cast<int>(part.forms[form].size()),
                     entry.count};
        HONE_RETURN_IF_ERROR(WithContext(builder.Add(/*line=*/0, entry), entry.name));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckUtf8(absl::string_view text) {
  using Decoder = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const auto* const bytes = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state = {};
  const size_t valid = std::use_facet<Decoder>(std::locale::classic())
                           .length(state, bytes, bytes + text.size(), text.size());
  if (valid == text.size()) return absl::OkStatus();
  return OnLine(1 + std::ranges::count(text.substr(0, valid), '\n'),
                InvalidArgument("the text is not UTF-8; save the file in UTF-8"));
}

// Finds the format of a file that comes in blocks, and gives it to that format's reader.
class Reading {
 public:
  Reading(const FieldValues& overrides, const ModelOptions& model)
      : model_(model), builder_(overrides, workload_), log_(builder_), trace_(builder_) {}

  // Whether it wants more.
  bool Feed(absl::string_view block) {
    bool has_room = log_.recognised() || trace_.Feed(block);
    if (!trace_.recognised()) has_room = log_.Feed(block);
    if (log_.recognised() || trace_.recognised()) {
      std::string().swap(text_);
    } else {
      too_long_ = std::ssize(text_) + std::ssize(block) > kMaxWorkloadBytes;
      if (!too_long_) absl::StrAppend(&text_, block);
    }
    return has_room && !too_long_;
  }

  absl::StatusOr<Workload> Finish() {
    HONE_RETURN_IF_ERROR(ReadRest());
    if (!is_model_ && !model_.empty()) {
      return InvalidArgument(
          "--tokens, --tp and --ep are for a model's config.json, and this file lists its "
          "problems");
    }
    return std::move(workload_);
  }

 private:
  absl::Status ReadRest() {
    if (trace_.recognised()) return trace_.Finish();
    HONE_RETURN_IF_ERROR(log_.Finish());
    if (!log_.recognised()) return ReadText(absl::StripPrefix(text_, kByteOrderMark));
    return builder_.Finish(
        "the cuBLASLt log has no [Trace] line of a product; run the program with "
        "CUBLASLT_LOG_LEVEL=2");
  }

  absl::Status ReadText(absl::string_view text) {
    if (too_long_) {
      return InvalidArgument("more than ", WithCommas(kMaxWorkloadBytes),
                             " bytes with no line of a cuBLASLt log; split the file");
    }
    if (text.empty()) return InvalidArgument("the file is empty");
    HONE_RETURN_IF_ERROR(CheckUtf8(text));
    if (LooksLikeJson(text)) {
      HONE_RETURN_IF_ERROR(ReadJsonRecords(text, [this](int64_t line, const FieldValues& record) {
        return ReadObject(line, record);
      }));
      return builder_.Finish("the JSON holds no problems");
    }
    if (std::optional<CsvRecords> table = CsvRecords::Find(text)) {
      HONE_RETURN_IF_ERROR(IsCutlassCsv(*table) ? ReadCutlassCsv(*table, builder_)
                                                : ReadOwnCsv(*table, builder_));
      return builder_.Finish(
          absl::StrCat("no problems follow the header on line ", table->header_line()));
    }
    if (std::optional<CsvReader> reader = FindTunableOps(text)) {
      HONE_RETURN_IF_ERROR(ReadTunableOps(*reader, builder_));
      return builder_.Finish("the TunableOp file lists no products");
    }
    return InvalidArgument(
        "no line names the columns m, n and k, none is TunableOp's or cuBLASLt's, and the file "
        "does not start as JSON does; save it in UTF-8, and a CSV with commas, semicolons or tabs "
        "and a header such as name,m,n,k");
  }

  absl::Status ReadObject(int64_t line, const FieldValues& record) {
    const bool is_first = !std::exchange(has_object_, true);
    if (is_model_ || (!is_first && IsModelConfig(record))) {
      return OnLine(line, InvalidArgument("a model's config must be alone in its file"));
    }
    if (IsModelConfig(record)) return ReadModel(record);
    if (IsCutlassJson(record)) return ReadCutlassJson(line, record, builder_);
    if (!record.contains("m") && !record.contains("problem.m")) {
      return OnLine(
          line, InvalidArgument("the object has neither a problem's m nor a model's hidden_size"));
    }
    return ReadOwnJson(line, record, builder_);
  }

  absl::Status ReadModel(const FieldValues& config) {
    is_model_ = true;
    HONE_ASSIGN_OR_RETURN(const Tokens tokens, ParseTokens(model_.tokens.value_or(kDefaultTokens)));
    Ranks ranks;
    HONE_ASSIGN_OR_RETURN(ranks.tensor, ParseRanks("--tp", model_.tensor_parallel));
    HONE_ASSIGN_OR_RETURN(ranks.expert, ParseRanks("--ep", model_.expert_parallel));
    HONE_ASSIGN_OR_RETURN(const std::vector<Part> parts, PartsOf(config, ranks, builder_));
    for (int i = 0; i < std::ssize(parts); ++i) {
      HONE_RETURN_IF_ERROR(AddPart(parts[i], i, tokens, builder_));
    }
    return absl::OkStatus();
  }

  const ModelOptions& model_;
  Workload workload_;
  WorkloadBuilder builder_;
  CublasLtLog log_;
  ProfilerTrace trace_;
  std::string text_;  // Kept until it proves to be a log or a trace.
  bool too_long_ = false;
  bool has_object_ = false;
  bool is_model_ = false;
};

}  // namespace

absl::StatusOr<Workload> ParseWorkload(absl::string_view text, const FieldValues& overrides,
                                       const ModelOptions& model) {
  Reading reading(overrides, model);
  reading.Feed(text);
  return reading.Finish();
}

absl::StatusOr<Workload> ReadWorkload(const std::filesystem::path& path,
                                      const FieldValues& overrides, const ModelOptions& model) {
  Reading reading(overrides, model);
  HONE_RETURN_IF_ERROR(
      ReadInflatedBlocks(path, [&](absl::string_view block) { return reading.Feed(block); }));
  absl::StatusOr<Workload> workload = reading.Finish();
  if (!workload.ok()) return WithContext(workload.status(), path.string());
  return workload;
}

absl::StatusOr<std::vector<WorkloadRow>> RowsOfShape(absl::string_view shape,
                                                     const FieldValues& fields) {
  HONE_ASSIGN_OR_RETURN(const Problem whole, ProblemFromShape(shape, fields));
  if (!whole.is_range()) return std::vector<WorkloadRow>{{.problem = whole}};
  const Entry sizes = {.fields = {{"m", absl::StrCat(whole.min_m, "..", whole.m())},
                                  {"n", absl::StrCat(whole.n())},
                                  {"k", absl::StrCat(whole.k())}}};
  Workload workload;
  HONE_RETURN_IF_ERROR(WorkloadBuilder(fields, workload).Add(/*line=*/0, sizes));
  return std::move(workload.rows);
}

}  // namespace hone
