#include "client/workloads/workload.h"

#include <algorithm>
#include <locale>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/workloads/cublaslt_log.h"
#include "client/workloads/inflate.h"
#include "client/workloads/model.h"
#include "client/workloads/model_rows.h"
#include "client/workloads/profiler_trace.h"
#include "client/workloads/readers.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The length of the part that is UTF-8.
size_t Utf8Bytes(absl::string_view text) {
  // UTF-16 with no byte-order mark decodes, but has a zero byte in its first ASCII character.
  if (absl::StrContains(text.substr(0, 2), '\0')) return 0;
  using Decoder = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const auto* const bytes = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state = {};
  const size_t valid = std::use_facet<Decoder>(std::locale::classic())
                           .length(state, bytes, bytes + text.size(), text.size());
  // The decoder lets surrogates through.
  const auto* const surrogate =
      std::adjacent_find(text.begin(), text.begin() + valid,
                         [](uint8_t lead, uint8_t next) { return lead == 0xED && next >= 0xA0; });
  return surrogate - text.begin();
}

absl::Status CheckUtf8(absl::string_view text) {
  const size_t valid = Utf8Bytes(text);
  if (valid == text.size()) return absl::OkStatus();
  return OnLine(1 + std::ranges::count(text.substr(0, valid), '\n'),
                InvalidArgument("the text is not UTF-8; save the file in UTF-8"));
}

// Finds the format of a file that comes in blocks, and gives it to that format's reader.
class Reading {
 public:
  Reading(const FieldValues& overrides, const ModelOptions& model, const ModelFiles* files)
      : model_(model),
        files_(files),
        builder_(overrides, workload_),
        log_(builder_),
        trace_(builder_) {}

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
    if (!config_ && !model_.empty()) {
      return InvalidArgument(
          "--tokens, --tp, --ep, --forms and --trust-remote-code are for a model's config.json, "
          "and this file lists its "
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
      if (config_) HONE_RETURN_IF_ERROR(AddModelRows(*config_, text, files_, model_, builder_));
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
    if (config_ || (!is_first && IsModelConfig(record))) {
      return OnLine(line, InvalidArgument("a model's config must be alone in its file"));
    }
    if (IsModelConfig(record)) {
      config_ = record;
      return absl::OkStatus();
    }
    if (IsCutlassJson(record)) return ReadCutlassJson(line, record, builder_);
    if (!record.contains("m") && !record.contains("problem.m")) {
      return OnLine(
          line, InvalidArgument("the object has neither a problem's m nor a model's model_type"));
    }
    return ReadOwnJson(line, record, builder_);
  }

  const ModelOptions& model_;
  const ModelFiles* const files_;
  Workload workload_;
  WorkloadBuilder builder_;
  CublasLtLog log_;
  ProfilerTrace trace_;
  std::string text_;  // Kept until it proves to be a log or a trace.
  bool too_long_ = false;
  bool has_object_ = false;
  std::optional<FieldValues> config_;
};

}  // namespace

absl::StatusOr<Workload> ParseWorkload(absl::string_view text, const FieldValues& overrides,
                                       const ModelOptions& model) {
  Reading reading(overrides, model, /*files=*/nullptr);
  reading.Feed(text);
  return reading.Finish();
}

absl::StatusOr<Workload> ReadWorkload(const std::filesystem::path& path,
                                      const FieldValues& overrides, const ModelOptions& model) {
  HONE_ASSIGN_OR_RETURN(const ModelFiles files, FindModelFiles(path));
  Reading reading(overrides, model, &files);
  HONE_RETURN_IF_ERROR(
      ReadInflatedBlocks(files.file, [&](absl::string_view block) { return reading.Feed(block); }));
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
