#include "client/workloads/model_rows.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/workloads/model.h"
#include "client/workloads/python_model.h"
#include "kernels/layout/interleave.h"
#include "kernels/runtime/choice/ranges.h"
#include "support/arithmetic.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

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

// Makes a quantised weight's fields those that hone.pack gives its K. They hold for no other type.
void FitPacking(const WorkloadBuilder& builder, FieldValues& fields) {
  int64_t k = 0;
  if (builder.Overrides("dtype")) {
    for (const char* name : {"interleaved", "scale_dtype", "quantise"}) fields.erase(name);
  } else if (fields.contains("interleaved") && absl::SimpleAtoi(fields["k"], &k)) {
    if (k % layout::InterleavedRunValues(fields["b_dtype"] == "s8" ? 8 : 4) != 0)
      fields.erase("interleaved");
    const auto scaling = fields.find("scaling");
    if (scaling != fields.end() &&
        ParseScaling(scaling->second).value_or(Scaling()).group_depth >= k)
      scaling->second = "row";
  }
}

absl::Status AddPart(const Part& part, int index, const Tokens& tokens, WorkloadBuilder& builder) {
  const auto rows = [&part](int64_t count) {
    return DivideUp(count * part.rows_per_token, part.ranks_sharing_rows);
  };
  for (int form = 0; form < std::ssize(part.forms); ++form) {
    for (Entry entry : part.forms[form]) {
      FitPacking(builder, entry.fields);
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

absl::StatusOr<std::vector<Part>> ReadParts(const FieldValues& config, absl::string_view text,
                                            const ModelFiles* files, const ModelOptions& options,
                                            WorkloadBuilder& builder) {
  Ranks ranks;
  HONE_ASSIGN_OR_RETURN(ranks.tensor, ParseRanks("--tp", options.tensor_parallel));
  HONE_ASSIGN_OR_RETURN(ranks.expert, ParseRanks("--ep", options.expert_parallel));
  absl::StatusOr<std::vector<Part>> parts = PartsOf(config, ranks);
  if (!parts.ok() && !absl::IsUnimplemented(parts.status())) return parts;
  if (files != nullptr && !files->modelopt_file.empty())
    parts = absl::UnimplementedError("hf_quant_config.json");
  if (options.trust_remote_code) parts = absl::UnimplementedError("a model's own code");
  if (parts.ok()) return parts;

  const std::string subject(parts.status().message());
  if (files == nullptr) return InvalidArgument("hone needs transformers to read ", subject);
  parts = PartsFromPython(text, *files, ranks, options, builder);
  if (absl::IsUnavailable(parts.status())) {
    return InvalidArgument("hone needs transformers to read ", subject, ", but ",
                           parts.status().message(),
                           "; install hone's Python package, torch and transformers, or set "
                           "HONE_PYTHON to a Python that has them");
  }
  if (options.forms == "all") {
    builder.Warn("hone knows no joined or fused forms for " + subject + ", so it lists the layers");
  }
  return parts;
}

absl::Status KeepForms(const std::optional<std::string>& forms, std::vector<Part>& parts,
                       WorkloadBuilder& builder) {
  if (forms == "moe") {
    std::erase_if(parts, [](const Part& part) { return !part.is_moe; });
    if (!parts.empty()) return absl::OkStatus();
    return InvalidArgument("--forms moe: the model has no layer of experts that hone runs whole");
  }
  if (forms != "patch") std::erase_if(parts, [](const Part& part) { return part.is_moe; });
  if (forms == "all") return absl::OkStatus();
  for (Part& part : parts) part.forms = {part.forms[part.layers_form]};
  if (forms == "patch") {
    std::erase_if(parts, [](const Part& part) { return !part.is_patched; });
    if (parts.empty()) return InvalidArgument("--forms patch: patch runs no layer of this model");
  } else if (!forms && !std::ranges::all_of(parts, &Part::is_patched)) {
    builder.Warn(
        "hone.torch.patch does not run all of these layers; --forms patch leaves the others out, "
        "and --forms layers keeps them");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AddModelRows(const FieldValues& config, absl::string_view text,
                          const ModelFiles* files, const ModelOptions& options,
                          WorkloadBuilder& builder) {
  const std::string forms = options.forms.value_or("layers");
  if (forms != "layers" && forms != "patch" && forms != "moe" && forms != "all") {
    return InvalidArgument("--forms: ", Quoted(forms),
                           " is unknown; use layers, patch, moe or all");
  }
  HONE_ASSIGN_OR_RETURN(const Tokens tokens, ParseTokens(options.tokens.value_or(kDefaultTokens)));
  HONE_ASSIGN_OR_RETURN(std::vector<Part> parts, ReadParts(config, text, files, options, builder));
  HONE_RETURN_IF_ERROR(KeepForms(options.forms, parts, builder));
  for (int i = 0; i < std::ssize(parts); ++i) {
    HONE_RETURN_IF_ERROR(AddPart(parts[i], i, tokens, builder));
  }
  return absl::OkStatus();
}

}  // namespace hone
