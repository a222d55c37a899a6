#include "kernels/user/program.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "kernels/runtime/plan/call.h"
#include "kernels/user/elements.h"
#include "kernels/user/kernel.h"

namespace hone::user {
namespace {

constexpr const char* kHostEntry = "hone_call";
constexpr const char* kAxes[] = {"x", "y", "z"};

// In C++11, which a user may ask for. An enum or a struct takes any scalar of its size.
constexpr absl::string_view kSignatures = R"(
template <class... hone_T> struct hone_list { enum { count = sizeof...(hone_T) }; };
template <class hone_R, class... hone_T> hone_list<hone_T...> hone_parameters(hone_R (*)(hone_T...));
template <int, class> struct hone_at { typedef void* type; };
template <class hone_F, class... hone_T> struct hone_at<0, hone_list<hone_F, hone_T...>> {
  typedef hone_F type;
};
template <int hone_i, class hone_F, class... hone_T>
struct hone_at<hone_i, hone_list<hone_F, hone_T...>> : hone_at<hone_i - 1, hone_list<hone_T...>> {};
template <class> struct hone_kind { enum { array = 0, real = 1, integer = 1 }; };
template <class hone_T> struct hone_kind<hone_T*> { enum { array = 1, real = 0, integer = 0 }; };
#define HONE_KIND(type, is_real) \
  template <> struct hone_kind<type> { enum { array = 0, real = is_real, integer = !is_real }; };
HONE_KIND(float, 1) HONE_KIND(double, 1) HONE_KIND(bool, 0)
HONE_KIND(char, 0) HONE_KIND(signed char, 0) HONE_KIND(unsigned char, 0)
HONE_KIND(short, 0) HONE_KIND(unsigned short, 0) HONE_KIND(int, 0) HONE_KIND(unsigned, 0)
HONE_KIND(long, 0) HONE_KIND(unsigned long, 0)
HONE_KIND(long long, 0) HONE_KIND(unsigned long long, 0)
)";

bool IsInName(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Kernel Tuner's rule, since `#pragma unroll` expands no macro.
bool IsUnrollFactor(const Kernel& kernel, const std::string& name) {
  return !kernel.is_for_cpu() && absl::StrContains(name, "loop_unroll_factor");
}

// A factor of zero leaves the loop to the compiler.
std::string WithoutUnrolling(const std::string& source, const std::string& factor) {
  std::vector<absl::string_view> lines = absl::StrSplit(source, '\n');
  for (absl::string_view& line : lines) {
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.size() >= 3 && words[0] == "#pragma" && words[1] == "unroll" && words[2] == factor)
      line = "";
  }
  return absl::StrJoin(lines, "\n");
}

bool Mentions(const Code& code, absl::string_view word) {
  return absl::StrContains(code.source(), word) ||
         std::ranges::any_of(code.headers(), [word](const Header& header) {
           return absl::StrContains(header.text(), word);
         });
}

// A launch size is defined only where it is used, so that other sizes can share the binary.
std::string Macros(const Kernel& kernel, const Config& config, const Launch& launch) {
  std::string text;
  for (const auto& [name, value] : config.knobs) {
    absl::SubstituteAndAppend(
        &text, IsUnrollFactor(kernel, name) ? "constexpr int $0 = $1;\n" : "#define $0 $1\n", name,
        value);
  }
  const auto define_if_used = [&](const std::string& name, int64_t value) {
    if (config.Find(name) == nullptr && Mentions(kernel.code(), name))
      absl::SubstituteAndAppend(&text, "#define $0 $1\n", name, value);
  };
  for (size_t axis = 0; axis < 3 && !kernel.is_for_cpu(); ++axis) {
    define_if_used(absl::StrCat("grid_size_", kAxes[axis]), launch.blocks[axis]);
    define_if_used(absl::StrCat("block_size_", kAxes[axis]), launch.threads[axis]);
  }
  // Sources that were written for Kernel Tuner leave their own defaults out under this.
  define_if_used("kernel_tuner", 1);
  return text;
}

// With values in place of the parameters among its template's arguments.
std::string FunctionOf(const Kernel& kernel, const Config& config) {
  std::string function;
  for (absl::string_view rest = kernel.code().function(); !rest.empty();) {
    const size_t size =
        std::max<size_t>(std::ranges::find_if_not(rest, IsInName) - rest.begin(), 1);
    const std::string* const value = config.Find(rest.substr(0, size));
    absl::StrAppend(&function, value == nullptr ? rest.substr(0, size) : *value);
    rest.remove_prefix(size);
  }
  return function;
}

bool IsParameter(const Argument& argument) {
  return argument.passing() != Argument::PASSING_SYMBOL;
}

bool IsVariable(const Argument& argument) {
  return argument.passing() != Argument::PASSING_PARAMETER;
}

// A launch copies bytes, so a float that is passed for an int would go unseen.
std::string CheckOf(const Argument& argument, int position) {
  const std::string type = absl::StrCat("hone_at<", position, ", hone_signature>::type");
  if (argument.elements() > 0) {
    return absl::Substitute(
        "static_assert(hone_kind<$0>::array, \"parameter $1 gets an array, but is no pointer\");\n",
        type, position + 1);
  }
  const ElementType& element = **FindElementType(argument.type());
  return absl::Substitute(
      "static_assert(hone_kind<$0>::$1 && sizeof($0) == $2, "
      "\"parameter $3 gets a scalar of type $4, but has another type\");\n",
      type, element.real ? "real" : "integer", element.bytes, position + 1, element.name);
}

std::string Trailer(const Kernel& kernel, const Config& config, const std::string& function) {
  // The empty line ends a last line of the source that is continued.
  std::string text = "\n\n#line 1 \"the kernel's arguments\"\n";
  for (const auto& [name, value] : config.knobs) absl::StrAppend(&text, "#undef ", name, "\n");
  absl::StrAppend(&text, kSignatures, "typedef decltype(hone_parameters(&", function,
                  ")) hone_signature;\n");
  std::string checks;
  std::vector<std::string> values;
  for (const Argument& argument : kernel.arguments()) {
    if (!IsParameter(argument)) continue;
    checks += CheckOf(argument, static_cast<int>(values.size()));
    values.push_back(absl::Substitute(
        "*static_cast<hone_at<$0, hone_signature>::type*>(hone_p[$0])", values.size()));
  }
  absl::SubstituteAndAppend(
      &text,
      "static_assert(hone_signature::count == $0, "
      "\"the function has another number of parameters than the $0 that it is given\");\n$1",
      values.size(), checks);
  if (kernel.is_for_cpu()) {
    absl::SubstituteAndAppend(&text,
                              "extern \"C\" void $0(void** hone_p) { (void)hone_p; $1($2); }\n",
                              kHostEntry, function, absl::StrJoin(values, ", "));
  }
  return text;
}

}  // namespace

worker::CompileRequest ProgramOf(const Kernel& kernel, const Config& config, const Launch& launch) {
  const Code& code = kernel.code();
  const auto for_config = [&](std::string text) {
    for (const auto& [name, value] : config.knobs) {
      if (IsUnrollFactor(kernel, name) && value == "0") text = WithoutUnrolling(text, name);
    }
    return text;
  };
  const std::string function = FunctionOf(kernel, config);
  worker::CompileRequest request;
  request.set_source(absl::StrCat(Macros(kernel, config, launch), "#line 1 \"source\"\n",
                                  for_config(code.source()), Trailer(kernel, config, function)));
  worker::UserCode& user = *request.mutable_user();
  for (const Header& header : code.headers()) {
    user.add_header_names(header.name());
    user.add_header_texts(for_config(header.text()));
  }
  *user.mutable_options() = code.options();
  if (kernel.is_for_cpu()) return request;
  user.add_names(function);
  for (const Argument& argument : kernel.arguments()) {
    if (IsVariable(argument)) user.add_names("&" + argument.name());
  }
  return request;
}

v1::Plan PlanOf(const Kernel& kernel, const std::string& name, const Launch& launch,
                std::span<const std::string> symbols) {
  size_t taken = 0;
  const auto next_symbol = [&] { return taken < symbols.size() ? symbols[taken++] : ""; };
  v1::Plan plan;
  plan.set_version(kPlanVersionWithFunctions);
  plan.set_kernel(name);
  v1::FunctionStep function;
  function.set_name(kernel.is_for_cpu() ? kHostEntry : next_symbol());
  function.mutable_blocks()->Assign(launch.blocks.begin(), launch.blocks.end());
  function.mutable_threads()->Assign(launch.threads.begin(), launch.threads.end());
  function.set_shared_bytes(static_cast<int32_t>(launch.shared_bytes));
  for (const Argument& argument : kernel.arguments()) {
    const int position = plan.operands_size();
    v1::Operand& operand = *plan.add_operands();
    operand.set_name(argument.name());
    operand.set_dtype(argument.type());
    operand.set_bytes(BytesOf(argument));
    operand.set_is_scalar(argument.elements() == 0);
    operand.set_is_written(argument.access() != Argument::ACCESS_READ);
    if (operand.is_scalar()) operand.set_value(SizeIn(kernel, argument));
    if (IsParameter(argument)) function.add_operands(position);
    if (!IsVariable(argument)) continue;
    v1::VariableStep& variable = *plan.add_steps()->mutable_variable();
    variable.set_name(next_symbol());
    variable.set_operand(position);
  }
  *plan.add_steps()->mutable_function() = std::move(function);
  return plan;
}

}  // namespace hone::user
