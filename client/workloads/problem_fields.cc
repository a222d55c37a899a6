#include "client/workloads/problem_fields.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "hone/v1/problem.pb.h"
#include "support/status.h"

namespace hone {
namespace {

// Apart from dtype, each is named after its field in v1::Problem.
constexpr ProblemField kOptionalFields[] = {
    {"dtype", "A[,B]",
     "Type of A and B: bf16 (default), f16, f32, f64, tf32, e4m3, e5m2, s8, mxfp8, mxfp4 or nvfp4; "
     "or bf16,s4 and its kin"},
    {"out_dtype", "TYPE",
     "Type of D, which may also be s32 (default: that of A, or a wider one after 8 bits)"},
    {"layout", "ABD", "r (row-major) or c for each of A, B and D (default: rcr)"},
    {"batch", "N", "Number of products (default: 1)", true},
    {"lda", "N", "Leading dimension of A, in elements (default: packed)", true},
    {"ldb", "N", "The same for B", true},
    {"ldd", "N", "The same for D", true},
    {"align", "BYTES", "What every operand's address is a multiple of (default: 256)", true},
    {"epilogue", "TEXT", "Such as 'D = gelu(acc + bias[n])', or a name from `hone presets`"},
    {"numerics", "MODE", "reproducible (default), batch-invariant or fast"},
    {"cache", "STATE", "Time with operands cold (default) or warm in the cache"},
    {"overlap", "on|off", "May start while the previous kernel ends (default: on with --constant)"},
    {"constant", "b", "No recent kernel writes B, so it may be read during that overlap"},
    {"scaling", "MODE",
     "Scales of 8- and 4-bit operands: none (default), tensor, row, block or group:G"},
    {"zero_points", "on|off", "Integer weights have a zero point with each scale (default: off)"},
    {"interleaved", "on|off", "Quantised weights lie in hone's faster order (default: off)"},
    {"groups", "G", "Experts that share the M rows, each with a B of its own", true},
    {"spread", "HOW", "Their sizes in tuning: even (default) or skewed"},
    {"gather", "ROWS", "With groups: A has this many rows, which indices pick from", true},
    {"scatter", "on|off", "With groups: indices say where each row of D goes (default: off)"},
    {"objective", "GOAL",
     "time (default), or energy[:P]: the fewest joules within P% of the fastest (default: 10)"},
};

absl::Status SetField(const std::string& name, const std::string& text, v1::Problem& message) {
  if (name == "m") return ParseM(name, text, message);
  if (name == "dtype") {
    const std::pair<std::string, std::string> types = absl::StrSplit(text, absl::MaxSplits(',', 1));
    message.set_a_dtype(types.first);
    if (!types.second.empty()) message.set_b_dtype(types.second);
    return absl::OkStatus();
  }
  const auto* field = v1::Problem::descriptor()->FindFieldByName(name);
  if (field == nullptr) return InvalidArgument("a problem has no field ", name);
  if (field->type() == google::protobuf::FieldDescriptor::TYPE_STRING) {
    v1::Problem::GetReflection()->SetString(&message, field, text);
    return absl::OkStatus();
  }
  HONE_ASSIGN_OR_RETURN(const int32_t size, ParseSize(name, text));
  // The message would read it as the default.
  if (size == 0 && name != "n" && name != "k") {
    return InvalidArgument(name, ": 0 is too small; leave it out for the default");
  }
  v1::Problem::GetReflection()->SetInt32(&message, field, size);
  return absl::OkStatus();
}

}  // namespace

std::span<const ProblemField> OptionalProblemFields() { return kOptionalFields; }

std::string FieldName(absl::string_view title) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(title), {{"-", "_"}, {" ", "_"}});
}

std::string ValueOr(const FieldValues& values, const std::string& name, absl::string_view usual) {
  const auto found = values.find(name);
  return found == values.end() ? std::string(usual) : found->second;
}

absl::Status SetFields(const FieldValues& values, v1::Problem& message) {
  for (const auto& [name, text] : values) HONE_RETURN_IF_ERROR(SetField(name, text, message));
  return absl::OkStatus();
}

absl::StatusOr<Problem> ProblemFromFields(const FieldValues& values) {
  v1::Problem message;
  HONE_RETURN_IF_ERROR(SetFields(values, message));
  return ProblemFromProto(message);
}

absl::StatusOr<Problem> ProblemFromShape(absl::string_view shape, const FieldValues& values) {
  v1::Problem message;
  HONE_RETURN_IF_ERROR(ParseShape(shape, message));
  HONE_RETURN_IF_ERROR(SetFields(values, message));
  return ProblemFromProto(message);
}

}  // namespace hone
