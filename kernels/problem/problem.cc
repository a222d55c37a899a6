#include "kernels/problem/problem.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "hone/v1/problem.pb.h"
#include "kernels/layout/interleave.h"
#include "kernels/problem/fields.h"
#include "kernels/problem/full_epilogue.h"
#include "kernels/problem/moe.h"
#include "kernels/problem/parts.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int kMaxAlignBytes = 256;
constexpr absl::string_view kDefaultLayout = "rcr";
// In the order of the enumeration.
constexpr std::array<absl::string_view, 3> kNumerics = {"reproducible", "batch-invariant", "fast"};

std::string Normalized(absl::string_view text) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
}

int64_t PackedLeading(const Matrix& matrix) { return std::max<int64_t>(matrix.inner(), 1); }

std::string LayoutLetters(const Problem& problem) {
  const auto letter = [](const Matrix& matrix) { return matrix.column_major ? 'c' : 'r'; };
  return {letter(problem.a), letter(problem.b), letter(problem.d)};
}

absl::Status CheckSign(absl::string_view field, int32_t size) {
  return size < 0 ? InvalidArgument(field, ": ", size, " is negative; use 0 or more")
                  : absl::OkStatus();
}

absl::Status CheckSign(absl::string_view /*field*/, const std::string& /*text*/) {
  return absl::OkStatus();
}

absl::Status SetSizes(const v1::Problem& message, Problem& problem) {
  absl::Status status;
#define HONE_CHECK_SIGN(name, ...) status.Update(CheckSign(#name, message.name()));
  HONE_PROBLEM_FIELDS(HONE_CHECK_SIGN, HONE_SKIP_FIELD)
#undef HONE_CHECK_SIGN
  HONE_RETURN_IF_ERROR(status);
  problem.a.rows = problem.d.rows = message.m();
  problem.b.columns = problem.d.columns = message.n();
  problem.a.columns = problem.b.rows = message.k();
  problem.batch = std::max(message.batch(), 1);
  if (message.min_m() > message.m()) {
    return InvalidArgument("min_m: ", message.min_m(), " is more than m; use up to ", message.m());
  }
  problem.min_m = message.min_m() == message.m() ? 0 : message.min_m();
  return absl::OkStatus();
}

absl::Status ReadSwitch(absl::string_view field, absl::string_view text, absl::string_view usual,
                        absl::string_view other, bool& is_other) {
  const std::string word = Normalized(text);
  is_other = word == other;
  if (word.empty() || word == usual || is_other) return absl::OkStatus();
  return InvalidArgument(field, ": unknown mode ", Quoted(text), "; use ", usual, " or ", other);
}

absl::Status SetSwitches(const v1::Problem& message, Problem& problem) {
  absl::Status status;
#define HONE_READ_SWITCH(name, role, usual, other, member, help) \
  status.Update(ReadSwitch(#name, message.name(), usual, other, problem.member));
  HONE_PROBLEM_FIELDS(HONE_SKIP_FIELD, HONE_READ_SWITCH)
#undef HONE_READ_SWITCH
  problem.may_overlap |= problem.constant_b && Normalized(message.overlap()).empty();
  return status;
}

absl::StatusOr<DType> TypeOr(absl::string_view field, absl::string_view text, DType fallback,
                             decltype(ParseDType)* parse = ParseDType) {
  if (text.empty()) return fallback;
  absl::StatusOr<DType> type = parse(text);
  return type.ok() ? type : WithContext(type.status(), field);
}

absl::Status SetTypes(const v1::Problem& message, Problem& problem) {
  HONE_ASSIGN_OR_RETURN(problem.a.type, TypeOr("a_dtype", message.a_dtype(), DType::kBF16));
  HONE_ASSIGN_OR_RETURN(problem.b.type, TypeOr("b_dtype", message.b_dtype(), problem.a.type));
  HONE_ASSIGN_OR_RETURN(problem.scaling, ParseScaling(message.scaling()));
  HONE_ASSIGN_OR_RETURN(problem.scaling.type,
                        TypeOr("scale_dtype", message.scale_dtype(), DType::kF32));
  HONE_RETURN_IF_ERROR(SetSwitches(message, problem));
  return CheckOperandTypes(problem.a.type, problem.b.type, problem.scaling);
}

absl::Status SetGroups(const v1::Problem& message, Problem& problem) {
  problem.groups = message.groups();
  problem.gathers = message.gather() > 0;
  if (problem.gathers) problem.a.rows = message.gather();
  if (!problem.is_grouped()) {
    if (!problem.skewed && !problem.gathers && !problem.scatters) return absl::OkStatus();
    return InvalidArgument(problem.skewed    ? "spread"
                           : problem.gathers ? "gather"
                                             : "scatter",
                           ": it needs groups; give 1 or more");
  }
  if (problem.groups > kMaxGroups) {
    return InvalidArgument("groups: ", problem.groups, " are too many; use up to ", kMaxGroups);
  }
  if (problem.batch > 1)
    return InvalidArgument("batch: groups cannot be batched; give only one of the two");
  if (problem.a.column_major || problem.d.column_major) {
    return InvalidArgument(
        "layout: groups are runs of rows, so A and D are row-major; use rcr or rrr");
  }
  return absl::OkStatus();
}

absl::Status CheckOrders(const Problem& problem) {
  if (problem.scaling.quantises_a && problem.a.column_major)
    return InvalidArgument("layout: an A that is quantised is row-major; use rcr");
  if (!problem.interleaved) return absl::OkStatus();
  if (!problem.has_quantised_weights() || !problem.b.column_major)
    return InvalidArgument(
        "interleaved: it needs a 16-bit A that stays so, and a column-major B of 8 or 4 bits");
  const int run = layout::InterleavedRunValues(ValueBits(problem.b.type));
  if (problem.k() % run == 0) return absl::OkStatus();
  return InvalidArgument("k: ", problem.k(), " is not a multiple of the ", run,
                         " weights that are interleaved together; pad it");
}

// From values to bytes.
absl::Status PackPairs(bool is_a, Matrix& matrix) {
  if (ValuesInElement(matrix.type) == 1) return absl::OkStatus();
  if (matrix.column_major == is_a) {
    return InvalidArgument("layout: ", Name(matrix.type), " is packed along K, so ",
                           is_a ? "A is row-major" : "B is column-major", "; use rcr");
  }
  int64_t& depth = is_a ? matrix.columns : matrix.rows;
  for (const auto& [field, size] :
       {std::pair("k", depth), {is_a ? "lda" : "ldb", depth == 0 ? 0 : matrix.leading}}) {
    if (size % 2 == 0) continue;
    return InvalidArgument(field, ": ", size, " is odd, and two values of ", Name(matrix.type),
                           " share a byte");
  }
  depth /= 2;
  matrix.leading = DivideUp(matrix.leading, 2);
  return absl::OkStatus();
}

// Problems come in runs with one epilogue, and parsing it is most of the work of reading one.
absl::StatusOr<SharedGraph> GraphOf(const std::string& text, const epilogue::Context& context) {
  struct Parsed {
    std::string text;
    epilogue::Context context;
    SharedGraph graph;
  };
  thread_local std::optional<Parsed> last;
  if (last && last->context == context && last->text == text) return last->graph;
  absl::StatusOr<epilogue::Graph> graph = epilogue::Parse(text, context);
  HONE_RETURN_IF_ERROR(WithContext(graph.status(), "epilogue"));
  return last.emplace(Parsed{text, context, SharedGraph(*std::move(graph))}).graph;
}

absl::Status CheckNames(const Problem& problem) {
  if (problem.scaling.mode == Scaling::kNone && !IsBlockScaled(problem.b.type) &&
      !problem.is_grouped())
    return absl::OkStatus();
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    for (const char* name :
         {kScaleOfA, kScaleOfB, kTensorScaleOfB, kZeroOfB, kGroupEnds, kRowsOfA, kRowsOfD}) {
      if (tensor.name != name) continue;
      return InvalidArgument("epilogue: ", name,
                             " is a name of the problem's own scales and indices, which it applies "
                             "itself; rename the tensor");
    }
  }
  return absl::OkStatus();
}

// It settles D's type and width too.
absl::Status SetEpilogue(const v1::Problem& message, Problem& problem) {
  epilogue::Context context = {.operand_type = UsualOutputType(problem),
                               .d_column_major = problem.d.column_major};
  if (!message.out_dtype().empty()) {
    HONE_ASSIGN_OR_RETURN(
        context.d_type, TypeOr("out_dtype", message.out_dtype(), problem.a.type, ParseOutputType));
  }
  HONE_ASSIGN_OR_RETURN(problem.epilogue, GraphOf(message.epilogue(), context));
  HONE_RETURN_IF_ERROR(CheckNames(problem));
  // A layer's products each make their own.
  if ((problem.scaling.follows_the_sum() || problem.is_grouped()) && message.topk() == 0) {
    absl::StatusOr<epilogue::Graph> full = FullEpilogue(problem, *problem.epilogue);
    HONE_RETURN_IF_ERROR(WithContext(full.status(), "epilogue"));
    problem.epilogue = SharedGraph(*std::move(full));
  }
  const SharedGraph& graph = problem.epilogue;
  problem.d.type = graph->tensors[0].port.type;
  if ((problem.d.type == DType::kF64) != (problem.a.type == DType::kF64)) {
    return InvalidArgument("out_dtype: no kernel stores a product of ", Name(problem.a.type),
                           " as ", Name(problem.d.type), "; use f64 for all operands or for none");
  }
  if (graph->pairing != epilogue::Pairing::kNone) {
    if (problem.n() % 2 != 0) {
      return InvalidArgument("n: ", problem.n(),
                             " is odd, and the epilogue takes columns in pairs");
    }
    problem.d.columns /= 2;
  }
  if (const int span = 2 * graph->partner; span > 0 && problem.n() % span != 0) {
    return InvalidArgument("n: ", problem.n(), " is not a multiple of ", span,
                           ", so some columns have no partner n^", graph->partner);
  }
  return absl::OkStatus();
}

absl::Status SetLayout(absl::string_view text, Problem& problem) {
  const std::string letters = Normalized(text.empty() ? kDefaultLayout : text);
  if (letters.size() != 3 || letters.find_first_not_of("rc") != std::string::npos) {
    return InvalidArgument("layout: unknown layout ", Quoted(text),
                           "; use three letters, r (row-major) or c, for A, B and D, such as rcr");
  }
  problem.a.column_major = letters[0] == 'c';
  problem.b.column_major = letters[1] == 'c';
  problem.d.column_major = letters[2] == 'c';
  return absl::OkStatus();
}

absl::Status SetLeading(absl::string_view field, absl::string_view name, int64_t leading,
                        int64_t batch, Matrix& matrix) {
  matrix.leading = leading == 0 ? PackedLeading(matrix) : leading;
  if (matrix.leading < matrix.inner()) {
    return InvalidArgument(field, ": ", leading, " is less than the ", matrix.inner(),
                           " elements in a ", matrix.column_major ? "column" : "row", " of ", name,
                           "; use ", matrix.inner(), " or more");
  }
  if (matrix.batch_stride() > kMaxOperandBytes / SizeBytes(matrix.type) / batch) {
    return InvalidArgument("m, n, k, batch: ", name, " would take more than ",
                           kMaxOperandBytes >> 40, " TiB; use a smaller problem");
  }
  return absl::OkStatus();
}

absl::Status SetAlignment(int bytes, Problem& problem) {
  int least = kMaxAlignBytes;
  for (const OperandSpec& operand : OperandsOf(problem))
    least = std::min(least, SizeBytes(operand.matrix.type));
  if (bytes != 0 && (bytes < least || !std::has_single_bit(static_cast<unsigned>(bytes)))) {
    return InvalidArgument("align: ", bytes, " bytes will not do; use a power of two, ", least,
                           " (the narrowest element) or more");
  }
  problem.align_bytes = bytes == 0 ? kMaxAlignBytes : std::min(bytes, kMaxAlignBytes);
  return absl::OkStatus();
}

absl::Status SetNumerics(absl::string_view text, Problem& problem) {
  const std::string given = Normalized(text);
  const auto* const word = given.empty() ? kNumerics.begin() : std::ranges::find(kNumerics, given);
  if (word == kNumerics.end()) {
    return InvalidArgument("numerics: unknown mode ", Quoted(text),
                           "; use reproducible, batch-invariant or fast");
  }
  problem.numerics = static_cast<Numerics>(word - kNumerics.begin());
  if (problem.numerics != Numerics::kBatchInvariant) return absl::OkStatus();
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    const epilogue::Reducer reducer = tensor.port.reducer;
    if (tensor.port.HasRows() && (reducer == epilogue::Reducer::kSum ||
                                  reducer == epilogue::Reducer::kProd || tensor.port.IsRowSum())) {
      return InvalidArgument("numerics: the order of ", tensor.name,
                             "'s terms follows the tile, so it cannot be batch-invariant; reduce "
                             "it outside the epilogue, or use reproducible");
    }
  }
  return absl::OkStatus();
}

absl::Status SetObjective(absl::string_view text, Problem& problem) {
  constexpr int kUsualPercent = 10;
  constexpr int kMaxPercent = 1000;
  const std::string word = Normalized(text);
  if (word.empty() || word == "time") return absl::OkStatus();
  absl::string_view number = absl::StripSuffix(word, "%");
  int percent = kUsualPercent;
  if (word != "energy" &&
      !(absl::ConsumePrefix(&number, "energy:") && absl::SimpleAtoi(number, &percent) &&
        percent >= 0 && percent <= kMaxPercent)) {
    return InvalidArgument("objective: ", Quoted(text),
                           " is none; use time, energy, or energy:P for a slowdown of 0 to ",
                           kMaxPercent, " whole percent");
  }
  if (problem.is_range())
    return InvalidArgument(
        "objective: energy is measured at one M; name one in place of the range, or list some with "
        "--tokens");
  problem.energy_slowdown = percent;
  return absl::OkStatus();
}

absl::Status CheckEpilogueSizes(const Problem& problem) {
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    Matrix matrix = MatrixOf(problem, tensor);
    HONE_RETURN_IF_ERROR(SetLeading("epilogue", tensor.name, matrix.leading,
                                    tensor.port.HasRows() ? problem.batch : problem.matrices(),
                                    matrix));
  }
  return absl::OkStatus();
}

// What each flag would be if the problem's text left it out.
v1::Problem DefaultsOf(const Problem& problem) {
  v1::Problem message = ToProto(Problem());
  message.set_out_dtype(std::string(Name(UsualOutputType(problem))));
  message.set_layout(std::string(kDefaultLayout));
  const auto packed = [](const Matrix& matrix) {
    return static_cast<int32_t>(PackedLeading(matrix) * ValuesInElement(matrix.type));
  };
  message.set_lda(packed(problem.a));
  message.set_ldb(packed(problem.b));
  message.set_ldd(packed(problem.d));
  if (problem.is_grouped()) message.set_spread("even");
  if (problem.constant_b) message.set_overlap("on");
  return message;
}

}  // namespace

SharedGraph::SharedGraph() {
  static const auto kPlain = std::make_shared<const epilogue::Graph>();
  graph_ = kPlain;
}

SharedGraph::SharedGraph(epilogue::Graph graph)
    : graph_(std::make_shared<const epilogue::Graph>(std::move(graph))) {}

DType UsualOutputType(const Problem& problem) {
  const DType a = problem.a.type;
  if (a == DType::kTF32) return DType::kF32;
  if (a == DType::kS8 && problem.scaling.mode == Scaling::kNone) return DType::kS32;
  return IsWideFloat(a) ? a : DType::kBF16;
}

Problem WithM(Problem problem, int64_t m) {
  if (!problem.gathers) problem.a.rows = m;
  problem.d.rows = m;
  problem.min_m = 0;
  return problem;
}

Problem AfterQuantising(Problem problem) {
  if (!std::exchange(problem.scaling.quantises_a, false)) return problem;
  problem.a.type = problem.b.type;
  problem.a.leading = RoundUp(PackedLeading(problem.a), kQuantisedRowBytes);
  // The step that quantises lets the next one start only once B is safe to read.
  problem.may_overlap = problem.constant_b = true;
  return problem;
}

absl::StatusOr<Problem> ProblemFromProto(const v1::Problem& message) {
  // Without its field, the problem would be taken for another.
  if (!v1::Problem::GetReflection()->GetUnknownFields(message).empty())
    return InvalidArgument("the problem is one of a newer hone; upgrade this one");
  if (message.has_kernel()) return InvalidArgument("kernel: this takes a product, not a kernel");
  Problem problem;
  HONE_RETURN_IF_ERROR(SetSizes(message, problem));
  HONE_RETURN_IF_ERROR(SetTypes(message, problem));

  HONE_RETURN_IF_ERROR(SetLayout(message.layout(), problem));
  HONE_RETURN_IF_ERROR(SetGroups(message, problem));
  HONE_RETURN_IF_ERROR(CheckOrders(problem));
  HONE_RETURN_IF_ERROR(SetEpilogue(message, problem));
  int32_t ldb = message.ldb();
  HONE_RETURN_IF_ERROR(SetParts(message.parts(), ldb, problem));
  HONE_RETURN_IF_ERROR(SetLeading("lda", "A", message.lda(), problem.batch, problem.a));
  HONE_RETURN_IF_ERROR(SetLeading("ldb", "B", ldb, problem.matrices(), problem.b));
  HONE_RETURN_IF_ERROR(PackPairs(true, problem.a));
  HONE_RETURN_IF_ERROR(PackPairs(false, problem.b));
  HONE_RETURN_IF_ERROR(SetMoe(message, problem));
  HONE_RETURN_IF_ERROR(SetLeading("ldd", "D", message.ldd(), problem.batch, problem.d));
  HONE_RETURN_IF_ERROR(SetAlignment(message.align(), problem));
  if (!problem.is_moe()) HONE_RETURN_IF_ERROR(CheckEpilogueSizes(problem));
  HONE_RETURN_IF_ERROR(SetObjective(message.objective(), problem));
  HONE_RETURN_IF_ERROR(SetNumerics(message.numerics(), problem));
  return problem;
}

v1::Problem ToProto(const Problem& problem) {
  v1::Problem message;
  message.set_m(static_cast<int32_t>(problem.m()));
  message.set_min_m(static_cast<int32_t>(problem.min_m));
  message.set_n(static_cast<int32_t>(problem.n()));
  message.set_k(static_cast<int32_t>(problem.k()));
  message.set_batch(static_cast<int32_t>(problem.batch));
  message.set_a_dtype(std::string(Name(problem.a.type)));
  message.set_b_dtype(std::string(Name(problem.b.type)));
  message.set_out_dtype(std::string(Name(problem.d.type)));
  message.set_layout(LayoutLetters(problem));
  message.set_lda(static_cast<int32_t>(problem.a.leading * ValuesInElement(problem.a.type)));
  message.set_ldb(static_cast<int32_t>(problem.b.leading * ValuesInElement(problem.b.type)));
  message.set_ldd(static_cast<int32_t>(problem.d.leading));
  message.set_align(problem.align_bytes);
  message.set_epilogue(problem.epilogue->text);
  message.set_numerics(std::string(kNumerics.at(static_cast<size_t>(problem.numerics))));
  message.set_scaling(ToString(problem.scaling));
  if (problem.scaling.type != DType::kF32)
    message.set_scale_dtype(std::string(Name(problem.scaling.type)));
  message.set_parts(PartsText(problem));
  message.set_groups(static_cast<int32_t>(problem.groups));
  if (problem.gathers) message.set_gather(static_cast<int32_t>(problem.a.rows));
  message.set_topk(problem.moe.topk);
  message.set_all_groups(static_cast<int32_t>(problem.moe.all_groups));
  // The API spells these out. Any other switch is left empty while it is as usual.
  message.set_overlap("off");
  message.set_constant("none");
  message.set_cache("cold");
  if (problem.is_grouped()) message.set_spread("even");
#define HONE_WRITE_SWITCH(name, role, usual, other, member, help) \
  if (problem.member) message.set_##name(other);
  HONE_PROBLEM_FIELDS(HONE_SKIP_FIELD, HONE_WRITE_SWITCH)
#undef HONE_WRITE_SWITCH
  if (problem.energy_slowdown)
    message.set_objective(absl::StrCat("energy:", *problem.energy_slowdown));
  return message;
}

absl::StatusOr<int32_t> ParseSize(absl::string_view field, absl::string_view text) {
  int32_t size = 0;
  if (absl::SimpleAtoi(text, &size) && size >= 0) return size;
  return InvalidArgument(field, ": ", Quoted(text),
                         " is not a size; use a whole number from 0 to 2147483647");
}

absl::Status ParseM(absl::string_view field, absl::string_view text, v1::Problem& message) {
  const std::vector<absl::string_view> ends = absl::StrSplit(text, absl::MaxSplits("..", 1));
  HONE_ASSIGN_OR_RETURN(const int32_t least, ParseSize(field, ends.front()));
  HONE_ASSIGN_OR_RETURN(const int32_t most, ParseSize(field, ends.back()));
  if (ends.size() > 1 && (least == 0 || least > most)) {
    return InvalidArgument(field, ": ", Quoted(text),
                           " is not a range; go up from 1 or more, such as 1..8192");
  }
  message.set_m(most);
  message.set_min_m(least == most ? 0 : least);
  return absl::OkStatus();
}

absl::Status ParseShape(absl::string_view text, v1::Problem& message) {
  const std::vector<absl::string_view> sizes = absl::StrSplit(text, absl::ByAnyChar("xX"));
  if (sizes.size() != 3) {
    return InvalidArgument(Quoted(text), " is not a shape; write MxNxK, such as 4096x4096x4096");
  }
  HONE_RETURN_IF_ERROR(ParseM("m", sizes[0], message));
  HONE_ASSIGN_OR_RETURN(const int32_t n, ParseSize("n", sizes[1]));
  HONE_ASSIGN_OR_RETURN(const int32_t k, ParseSize("k", sizes[2]));
  message.set_n(n);
  message.set_k(k);
  return absl::OkStatus();
}

std::string ToString(const Problem& problem) {
  std::string text = problem.is_range() ? absl::StrCat(problem.min_m, "..") : "";
  absl::StrAppend(&text, problem.m(), "x", problem.n(), "x", problem.k());
  if (problem.a.type != DType::kBF16 || problem.b.type != problem.a.type)
    absl::StrAppend(&text, " --dtype ", Name(problem.a.type));
  if (problem.b.type != problem.a.type) absl::StrAppend(&text, ",", Name(problem.b.type));
  const auto add = [&text](absl::string_view name, const auto& value, const auto& usual) {
    if (value == usual) return;
    const char* quote = name == "epilogue" ? "'" : "";
    absl::StrAppend(&text, " --", absl::StrReplaceAll(name, {{"_", "-"}}), " ", quote, value,
                    quote);
  };
  const v1::Problem message = ToProto(problem);
  const v1::Problem defaults = DefaultsOf(problem);
#define HONE_ADD_FLAG(name, role, value, ...) \
  if (*(value) != '\0') add(#name, message.name(), defaults.name());
  HONE_PROBLEM_FIELDS(HONE_ADD_FLAG, HONE_ADD_FLAG)
#undef HONE_ADD_FLAG
  return text;
}

}  // namespace hone
