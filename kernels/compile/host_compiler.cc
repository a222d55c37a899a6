// Everything passes through files in memory, so a worker that is killed leaves nothing behind.
#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/compile/compilers.h"
#include "kernels/embedded_files.h"
#include "kernels/runtime/drivers/child_process.h"
#include "kernels/source_marks.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr const char* kCompiler = "c++";

#ifdef __aarch64__
constexpr absl::string_view kArchs[] = {"armv8-a"};
#else
constexpr absl::string_view kArchs[] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};
#endif

// Texts by path. A header's text is emptied once it has been included.
using Headers = absl::flat_hash_map<absl::string_view, absl::string_view>;

// Appends `text` with the embedded headers that it includes in place, each once.
void AppendExpanded(absl::string_view path, absl::string_view text, Headers& headers,
                    std::string& out) {
  int number = 1;
  const auto mark_line = [&] { absl::StrAppend(&out, "#line ", number, " \"", path, "\"\n"); };
  mark_line();
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    absl::string_view rest = line;
    const auto header = absl::ConsumePrefix(&rest, "#include \"")
                            ? headers.find(rest.substr(0, rest.find('"')))
                            : headers.end();
    if (header == headers.end()) {
      absl::StrAppend(&out, line == "#pragma once" ? "" : line, "\n");
    } else {
      AppendExpanded(header->first, std::exchange(header->second, ""), headers, out);
      mark_line();
    }
  }
}

std::string WithHeaders(absl::string_view source) {
  Headers headers;
  for (const EmbeddedFile& file : EmbeddedFiles()) headers[file.path] = file.text;
  std::string expanded;
  AppendExpanded("kernel.cc", source, headers, expanded);
  return expanded;
}

absl::StatusOr<CompilerRun> Run(const char* program, std::vector<std::string> arguments,
                                absl::string_view text) {
  arguments.insert(arguments.begin(), program);
  absl::StatusOr<ChildResult> child = RunChild(std::move(arguments), text);
  if (!child.ok()) {
    const absl::Status& status = child.status();
    return absl::Status(
        status.code(),
        absl::StrCat("cannot run `", program, "`, which builds CPU kernels (", status.message(),
                     ")", absl::IsFailedPrecondition(status) ? "; install g++ or clang" : ""));
  }
  if (child->signal != 0) return absl::AbortedError(absl::StrCat("`", program, "` was killed"));
  return CompilerRun{child->succeeded, std::move(child->output), std::move(child->errors)};
}

// The compiler's own link step would go through files in $TMPDIR. The few library functions that a
// kernel calls, such as memcpy, come from the loading process.
absl::StatusOr<CompilerRun> Link(absl::string_view object) {
  HONE_ASSIGN_OR_RETURN(const CompilerRun libgcc, Run(kCompiler, {"-print-libgcc-file-name"}, ""));
  return Run("ld",
             {"-shared", "-s", "-Bsymbolic", "--eh-frame-hdr", "-o", "/proc/self/fd/1",
              "/proc/self/fd/0", std::string(absl::StripAsciiWhitespace(libgcc.output))},
             object);
}

}  // namespace

absl::StatusOr<CompilerRun> RunHostCompiler(std::vector<std::string> arguments,
                                            absl::string_view text) {
  return Run(kCompiler, std::move(arguments), text);
}

absl::StatusOr<worker::CompileReply> CompileForHost(const worker::CompileRequest& request) {
  if (std::ranges::find(kArchs, request.arch()) == std::end(kArchs)) {
    return InvalidArgument("arch: this host cannot compile for ", Quoted(request.arch()),
                           "; use a GPU's, such as sm_90a, or ", absl::StrJoin(kArchs, ", "));
  }
  if (request.emit_ptx()) {
    return InvalidArgument("emit: ", request.arch(), " is a CPU, which has no PTX");
  }
  const bool contracts = !absl::StrContains(request.source(), kNoContractionMark);
  HONE_ASSIGN_OR_RETURN(
      CompilerRun compiler,
      RunHostCompiler({"-std=c++20", "-O2", "-march=" + request.arch(),
                       contracts ? "-ffp-contract=fast" : "-ffp-contract=off", "-ftree-vectorize",
                       "-fno-trapping-math", "-fno-math-errno", "-fno-exceptions",
                       "-fvisibility-inlines-hidden", "-fPIC", "-pipe", "-c", "-o",
                       "/proc/self/fd/1", "-x", "c++", "-"},
                      WithHeaders(request.source())));
  if (compiler.succeeded) {
    HONE_ASSIGN_OR_RETURN(compiler, Link(compiler.output));
  }
  worker::CompileReply reply;
  if (compiler.succeeded) {
    reply.set_binary(std::move(compiler.output));
  } else {
    reply.set_errors(std::move(compiler.errors));
  }
  return reply;
}

std::string HostCompilerVersion() {
  const absl::StatusOr<CompilerRun> compiler = RunHostCompiler({"--version"}, "");
  if (!compiler.ok() || !compiler->succeeded) return "";
  return compiler->output.substr(0, compiler->output.find('\n'));
}

}  // namespace hone
