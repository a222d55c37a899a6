#include "kernels/user/kernel.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "kernels/runtime/plan/call.h"
#include "kernels/user/config_space.h"
#include "kernels/user/elements.h"
#include "kernels/user/spelling.h"
#include "support/sha256.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::user {
namespace {

constexpr int64_t kMaxArrayBytes = int64_t{1} << 38;
constexpr int kMaxOptions = 256;

// None reads or writes a file, or runs a program. A star stands for the rest of the option.
constexpr absl::string_view kOptions[] = {
    "-D*",
    "-U*",
    "-std=*",
    "--std=*",
    "-O*",
    "-w",
    "-Wall",
    "-Wextra",
    "-Wno-*",
    "-ffast-math",
    "-funroll-loops",
    "-use_fast_math",
    "--use_fast_math",
    "-ftz=*",
    "--ftz=*",
    "-fmad=*",
    "--fmad=*",
    "-prec-div=*",
    "--prec-div=*",
    "-prec-sqrt=*",
    "--prec-sqrt=*",
    "-maxrregcount=*",
    "--maxrregcount=*",
    "-lineinfo",
    "-restrict",
    "--restrict",
    "-default-device",
    "--extra-device-vectorization",
};

absl::Status CheckOption(absl::string_view option) {
  const auto matches = [option](absl::string_view pattern) {
    return absl::ConsumeSuffix(&pattern, "*")
               ? option.size() > pattern.size() && absl::StartsWith(option, pattern)
               : option == pattern;
  };
  if (IsMadeOf(option, "_-+=.,()*") && std::ranges::any_of(kOptions, matches)) {
    return absl::OkStatus();
  }
  return InvalidArgument("the compiler option ", Quoted(option),
                         " is not allowed; these are, with no quotes, slashes or spaces: ",
                         absl::StrJoin(kOptions, " "));
}

absl::Status CheckCode(const Code& code) {
  int64_t bytes = std::ssize(code.source());
  std::set<std::string> names;
  for (const Header& header : code.headers()) {
    bytes += std::ssize(header.text());
    if (!IsMadeOf(header.name(), "_.") || absl::StrContains(header.name(), "..") ||
        header.name() == "." || !names.insert(header.name()).second) {
      return InvalidArgument("the header ", Quoted(header.name()),
                             " needs a plain name of its own");
    }
  }
  if (bytes > kMaxCodeBytes || code.headers_size() > kMaxHeaders ||
      code.options_size() > kMaxOptions) {
    return InvalidArgument("a kernel can have ", kMaxCodeBytes >> 20, " MiB of source, ",
                           WithCommas(kMaxHeaders), " headers and ", kMaxOptions, " options");
  }
  if (code.source().empty()) return InvalidArgument("the source is empty");
  if (!IsMadeOf(code.function(), "_:<>,* -")) {
    return InvalidArgument(Quoted(code.function()), " is not a function's name");
  }
  for (const std::string& option : code.options()) HONE_RETURN_IF_ERROR(CheckOption(option));
  return absl::OkStatus();
}

absl::Status CheckFill(const Kernel& kernel, const Argument& argument, const Fill& fill) {
  HONE_ASSIGN_OR_RETURN(const ElementType* type, FindElementType(argument.type()));
  if (argument.elements() < 0 || argument.elements() > kMaxArrayBytes / type->bytes) {
    return InvalidArgument("an array can have up to ", kMaxArrayBytes >> 30, " GiB");
  }
  const int64_t bytes = std::max<int64_t>(argument.elements(), 1) * type->bytes;
  switch (fill.kind_case()) {
    case Fill::kData:
      if (std::ssize(fill.data()) == bytes) return absl::OkStatus();
      return InvalidArgument("it takes ", Counted(bytes, "byte"), ", but its data has ",
                             WithCommas(std::ssize(fill.data())));
    case Fill::kRandomBelow:
      // On an array of zeros, a wrong kernel may well give the right answer.
      if (!type->real && fill.random_below() <= 1) {
        return InvalidArgument("random integers below ", fill.random_below(),
                               " are all zero; give a higher bound");
      }
      if (fill.random_below() > 0 && std::isfinite(fill.random_below()) &&
          (type->real || fill.random_below() <= type->max + 1)) {
        return absl::OkStatus();
      }
      return InvalidArgument(type->name, " cannot be random from 0 up to ", fill.random_below());
    case Fill::kExpression: {
      Argument first;
      first.set_type(argument.type());
      return BytesOf(kernel, first, fill).status();
    }
    default:
      return InvalidArgument("it has no contents");
  }
}

absl::Status CheckArgument(const Kernel& kernel, const Argument& argument) {
  if (!Argument::Access_IsValid(argument.access()) ||
      !Argument::Passing_IsValid(argument.passing())) {
    return InvalidArgument("its access or passing is from a later version of hone");
  }
  const bool is_symbol = argument.passing() != Argument::PASSING_PARAMETER;
  if (is_symbol && (kernel.is_for_cpu() || !IsMadeOf(argument.name(), "_:"))) {
    return InvalidArgument("a symbol must name a variable of a CUDA kernel");
  }
  if ((is_symbol || argument.elements() == 0) && argument.access() != Argument::ACCESS_READ) {
    return InvalidArgument("a scalar or a symbol can only be read");
  }
  return CheckFill(kernel, argument, argument.fill());
}

absl::Status CheckAnswer(const Kernel& kernel, const Argument& argument, const Answer& answer) {
  if (argument.access() == Argument::ACCESS_READ) {
    return InvalidArgument("the kernel only reads that argument");
  }
  for (const double tolerance : {answer.absolute(), answer.relative()}) {
    if (tolerance < 0 || !std::isfinite(tolerance)) {
      return InvalidArgument("a tolerance cannot be ", tolerance);
    }
  }
  if (!answer.has_values() && !kernel.check().reference().empty()) return absl::OkStatus();
  return CheckFill(kernel, argument, answer.values());
}

absl::Status CheckAnswers(const Kernel& kernel) {
  std::set<int> answered;
  for (const Answer& answer : kernel.check().answers()) {
    const int position = answer.argument();
    if (position < 0 || position >= kernel.arguments_size() || !answered.insert(position).second) {
      return InvalidArgument("each answer must be for an argument of its own");
    }
    const Argument& argument = kernel.arguments(position);
    HONE_RETURN_IF_ERROR(WithContext(CheckAnswer(kernel, argument, answer),
                                     "the answer for " + Quoted(argument.name())));
  }
  return absl::OkStatus();
}

absl::Status CheckReference(const ConfigSpace& space, const Check& check) {
  if (check.reference().empty()) return absl::OkStatus();
  if (check.answers().empty()) return InvalidArgument("the kernel writes no argument to compare");
  return space.PointOf(check.reference()).status();
}

// Each piece follows its length, so no two kernels give one text. Protobuf's own bytes may change
// between its versions.
class Digest {
 public:
  void Add(const absl::AlphaNum& piece) { absl::StrAppend(&text_, piece.size(), ":", piece); }

  void AddAll(const google::protobuf::RepeatedPtrField<std::string>& pieces) {
    Add(pieces.size());
    for (const std::string& piece : pieces) Add(piece);
  }

  std::string Hex() const { return Sha256Hex(text_); }

 private:
  std::string text_;
};

}  // namespace

absl::Status Validate(const Kernel& kernel) {
  HONE_RETURN_IF_ERROR(CheckCode(kernel.code()));
  HONE_ASSIGN_OR_RETURN(const ConfigSpace space, ConfigSpace::Of(kernel));
  if (!std::ranges::is_sorted(kernel.sizes(), {}, &Size::name)) {
    return InvalidArgument("the sizes must be in the order of their names");
  }
  if (kernel.arguments_size() > kMaxArguments) {
    return InvalidArgument("a kernel can have ", kMaxArguments, " arguments");
  }
  if (static_cast<int64_t>(kernel.ByteSizeLong()) > kMaxKernelBytes) {
    return InvalidArgument("a kernel can bring ", WithCommas(kMaxDataBytes >> 20), " MiB of data");
  }
  for (const Argument& argument : kernel.arguments()) {
    HONE_RETURN_IF_ERROR(
        WithContext(CheckArgument(kernel, argument), "argument " + Quoted(argument.name())));
  }
  HONE_RETURN_IF_ERROR(CheckAnswers(kernel));
  if (!kernel.usual().empty())
    HONE_RETURN_IF_ERROR(WithContext(space.PointOf(kernel.usual()).status(), "the usual config"));
  return WithContext(CheckReference(space, kernel.check()), "the reference config");
}

std::string HashOf(const Kernel& kernel) {
  Digest digest;
  digest.Add(kernel.is_for_cpu() ? "cpu" : "gpu");
  digest.Add(kernel.code().source());
  digest.Add(kernel.code().function());
  digest.AddAll(kernel.code().options());
  digest.Add(kernel.code().headers_size());
  for (const Header& header : kernel.code().headers()) {
    digest.Add(header.name());
    digest.Add(header.text());
  }
  digest.Add(kernel.sizes_size());
  for (const Size& size : kernel.sizes()) digest.Add(absl::StrCat(size.name(), "=", size.value()));
  digest.Add(kernel.parameters_size());
  for (const Parameter& parameter : kernel.parameters()) {
    digest.Add(parameter.name());
    digest.AddAll(parameter.values());
    digest.Add(parameter.are_words() ? "words" : "");
  }
  digest.AddAll(kernel.conditions());
  digest.AddAll(kernel.blocks());
  digest.AddAll(kernel.threads());
  digest.Add(kernel.shared_bytes());
  for (const Argument& argument : kernel.arguments()) {
    digest.Add(absl::StrCat(argument.type(), " ", argument.elements(), " ", argument.passing()));
    digest.Add(argument.passing() == Argument::PASSING_PARAMETER ? "" : argument.name());
    digest.Add(SizeIn(kernel, argument));
  }
  return digest.Hex();
}

std::string NameOf(const Kernel& kernel) {
  constexpr size_t kMaxLabelBytes = 200;
  const auto add_size = [](std::string* out, const Size& size) {
    absl::StrAppend(out, size.name(), "=", size.value());
  };
  std::string label = kernel.code().function();
  if (!kernel.sizes().empty())
    absl::StrAppend(&label, "(", absl::StrJoin(kernel.sizes(), ",", add_size), ")");
  return absl::StrCat(label.substr(0, kMaxLabelBytes), "@",
                      HashOf(kernel).substr(0, kDigitsOfName));
}

// Such a scalar is a size as a rule, and a config is proved only for the one that it saw.
std::string SizeIn(const Kernel& kernel, const Argument& argument) {
  const absl::StatusOr<const ElementType*> type = FindElementType(argument.type());
  const bool is_symbol = argument.passing() != Argument::PASSING_PARAMETER;
  const bool is_size = argument.elements() <= (is_symbol ? 1 : 0) && type.ok() && !(*type)->real;
  return is_size ? BytesOf(kernel, argument, argument.fill()).value_or("") : "";
}

int64_t BytesOf(const Argument& argument) {
  return std::max<int64_t>(argument.elements(), 1) * (*FindElementType(argument.type()))->bytes;
}

}  // namespace hone::user
