#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/workloads/readers.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

using Words = std::vector<std::string>;

constexpr absl::string_view kOperationMark = "tunableop_";
constexpr absl::string_view kValidator = "validator";

bool IsOperation(const std::string& cell) {
  return cell.find_first_of(",;\t ") == std::string::npos &&
         (cell == kValidator || absl::StrContains(cell, kOperationMark));
}

// The cells that hold anything, in lower case, from the operation round to the one before it.
absl::StatusOr<Words> NextCells(CsvReader& reader) {
  HONE_ASSIGN_OR_RETURN(Words cells, reader.NextRow());
  std::erase(cells, "");
  for (std::string& cell : cells) absl::AsciiStrToLower(&cell);
  std::ranges::rotate(cells, std::ranges::find_if(cells, IsOperation));
  return cells;
}

// Splits at each underscore but those inside a type's name, such as float8_e4m3fn or f32_r.
Words WordsOf(absl::string_view text) {
  Words words;
  for (const absl::string_view word : absl::StrSplit(text, '_')) {
    const bool goes_on = !words.empty() && (words.back() == "float8" || words.back() == "float4" ||
                                            word == "x2" || word == "r");
    absl::StrAppend(goes_on ? &words.back() : &words.emplace_back(), goes_on ? "_" : "", word);
  }
  return words;
}

// It describes the transposed product, so its operands and its m and n change places. Returns the
// pairs of words that follow the sizes, such as "act" and "gelu".
absl::StatusOr<FieldValues> ReadSignature(absl::string_view signature, FieldValues& fields) {
  constexpr absl::string_view kSuffixes[] = {"a",       "act", "as", "ast",    "b",    "bias", "bs",
                                             "compute", "bst", "c",  "dscale", "fast", "rw"};
  const absl::Status malformed = InvalidArgument(
      Quoted(signature), " is not a signature such as tn_1024_77_4096_ld_4096_4096_1024");
  const Words words = WordsOf(signature);
  if (words.size() < 4 || words[0].size() != 2 ||
      words[0].find_first_not_of("nt") != std::string::npos) {
    return malformed;
  }
  const auto letter = [](char transposed) { return transposed == 't' ? 'c' : 'r'; };
  fields["layout"] = {letter(words[0][1]), letter(words[0][0]), 'r'};
  fields.insert({{"n", words[1]}, {"m", words[2]}, {"k", words[3]}});
  FieldValues suffixes;
  for (size_t i = 4; i < words.size(); i += words[i] == "ld" ? 4 : 2) {
    if (i + 1 == words.size()) return malformed;
    const std::string& value = words[i + 1];
    if (words[i] == "ld" && i + 3 < words.size()) {
      fields.insert({{"ldb", value}, {"lda", words[i + 2]}, {"ldd", words[i + 3]}});
    } else if (words[i] == "b" && i == 4) {  // Further on, it names the second operand's type.
      fields["batch"] = value;
    } else if (std::ranges::count(kSuffixes, words[i]) > 0) {
      suffixes[words[i]] = value;
    } else {
      return malformed;
    }
  }
  return suffixes;
}

void SetEpilogue(bool adds, const FieldValues& suffixes, Entry& entry) {
  const bool has_bias = ValueOr(suffixes, "bias", adds ? "" : "none") != "none";
  const std::string activation = ValueOr(suffixes, "act", "none");
  std::string value = has_bias ? "acc + bias[n]" : adds ? "alpha * acc + beta * C[m,n]" : "acc";
  if (activation == "gelu" || activation == "relu") {
    value = absl::StrCat(activation == "gelu" ? "gelu_tanh(" : "relu(", value, ")");
  } else if (activation != "none") {
    entry.obstacle = "no preset stands for the activation " + Quoted(activation);
  }
  if (ValueOr(suffixes, "dscale", "0") != "0") value = "alpha * (" + value + ")";
  const bool is_linear = adds && !has_bias && activation == "none";
  entry.fields["epilogue"] = is_linear ? "linear" : "D = " + value;
}

// `types` are those of the first operand, the second and the output.
void SetScaledTypes(const Words& types, const FieldValues& suffixes, Entry& entry) {
  // The numbers of at::blas::ScalingType, for A and then for B.
  const FieldValues scalings = {{"0,0", "tensor"}, {"1,1", "row"}, {"4,5", "block"}};
  const std::string by_row = ValueOr(suffixes, "rw", "0");
  const std::string kinds =
      ValueOr(suffixes, "bst", by_row) + "," + ValueOr(suffixes, "ast", by_row);
  const std::string a = ValueOr(suffixes, "b", types[1]);
  const std::string b = ValueOr(suffixes, "a", types[0]);
  const std::string d = ValueOr(suffixes, "c", types[2]);
  if (kinds == "3,3" && a == "float8_e4m3fn" && b == a) {
    entry.SetTypes("mxfp8", "", d);
    return;
  }
  entry.SetTypes(a, b, d);
  if (scalings.contains(kinds)) {
    entry.fields["scaling"] = scalings.at(kinds);
    return;
  }
  const FieldValues names = {{"0", "tensor"}, {"1", "row"},   {"2", "1x16"},
                             {"3", "1x32"},   {"4", "1x128"}, {"5", "128x128"}};
  const auto name = [&](const char* key) {
    const std::string kind = ValueOr(suffixes, key, by_row);
    return ValueOr(names, kind, kind);
  };
  entry.obstacle = absl::StrCat("hone does not read TunableOp's scales by ", name("bst"), " and ",
                                name("ast"), " for ", a);
}

// Emulation by bf16x9 keeps f32's precision, so it is one more way to run the same problem.
void SetPrecision(const FieldValues& suffixes, Entry& entry) {
  const std::string compute = ValueOr(suffixes, "compute", "f32_r");
  if (compute == "f16_r" || ValueOr(suffixes, "fast", "0") != "0") {
    entry.fields["numerics"] = "fast";
  } else if (compute == "xf32_r") {
    entry.SetTypes("tf32", "", "");
  } else if (compute != "f32_r" && compute != "f64_r" && compute != "bf16x9_r") {
    entry.obstacle = "no kernel computes in " + Quoted(compute);
  }
}

absl::StatusOr<Entry> EntryOf(const Words& cells) {
  const std::pair<std::string, std::string> halves = absl::StrSplit(cells[0], kOperationMark);
  const std::string& kind = halves.first;
  Words types = WordsOf(halves.second);
  types.pop_back();  // The transposes.
  const bool is_scaled = kind == "scaledgemm";
  const bool is_plain = kind == "gemm" || kind == "gemmandbias" || kind == "gemmstridedbatched";
  if (!(is_scaled && types.size() == 3) && !(is_plain && types.size() == 1)) {
    return InvalidArgument(Quoted(cells[0]), " is not one of TunableOp's products");
  }
  Entry entry;
  HONE_ASSIGN_OR_RETURN(const FieldValues suffixes,
                        ReadSignature(cells.size() > 1 ? cells[1] : "", entry.fields));
  if (is_scaled) {
    SetScaledTypes(types, suffixes, entry);
  } else {
    entry.SetTypes(types[0], types[0], types[0]);
  }
  SetEpilogue(kind == "gemmandbias", suffixes, entry);
  SetPrecision(suffixes, entry);
  return entry;
}

}  // namespace

std::optional<CsvReader> FindTunableOps(absl::string_view text) {
  for (const char separator : kCsvSeparators) {
    CsvReader reader(text, separator);
    while (!reader.done() && reader.line() <= kMaxLinesAboveHeader + 1) {
      const CsvReader before = reader;
      const Words cells = NextCells(reader).value_or(Words());
      if (cells.size() > 1 && IsOperation(cells[0])) return before;
    }
  }
  return std::nullopt;
}

absl::Status ReadTunableOps(CsvReader& reader, WorkloadBuilder& builder) {
  while (!reader.done()) {
    const int line = reader.line();
    const absl::StatusOr<Words> cells = NextCells(reader);
    if (!cells.ok()) {
      builder.Skip(line, cells.status());
    } else if (!cells->empty() && cells->front() != kValidator && cells->front()[0] != '#') {
      HONE_RETURN_IF_ERROR(builder.AddOrSkip(line, EntryOf(*cells)));
    }
  }
  return absl::OkStatus();
}

}  // namespace hone
