// Everything passes through files in memory, so a worker that is killed leaves nothing behind.
#include <unistd.h>
#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/compile/compilers.h"
#include "kernels/embedded_files.h"
#include "kernels/runtime/drivers/child_process.h"
#include "kernels/runtime/drivers/memory_file.h"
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

// The compiler's own link step would go through files in $TMPDIR. The few library functions that
// hone's kernels call, such as memcpy, come from the loading process.
absl::StatusOr<CompilerRun> Link(absl::string_view object, bool is_users) {
  std::vector<std::string> arguments = {"-shared",        "-s", "-Bsymbolic",
                                        "--eh-frame-hdr", "-o", "/proc/self/fd/1"};
  const auto add = [&arguments](const std::string& query) -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const CompilerRun library, Run(kCompiler, {query}, ""));
    arguments.emplace_back(absl::StripAsciiWhitespace(library.output));
    return absl::OkStatus();
  };
  if (is_users) HONE_RETURN_IF_ERROR(add("-print-file-name=crtbeginS.o"));
  arguments.emplace_back("/proc/self/fd/0");
  HONE_RETURN_IF_ERROR(add("-print-libgcc-file-name"));
  if (is_users) {
    arguments.emplace_back("--as-needed");
    for (const char* file : {"libstdc++.so", "libm.so", "libc.so", "crtendS.o"})
      HONE_RETURN_IF_ERROR(add(absl::StrCat("-print-file-name=", file)));
  }
  return Run("ld", std::move(arguments), object);
}

absl::StatusOr<CompilerRun> CompileOwn(const worker::CompileRequest& request) {
  const bool contracts = !absl::StrContains(request.source(), kNoContractionMark);
  return RunHostCompiler(
      {"-std=c++20", "-O2", "-march=" + request.arch(),
       contracts ? "-ffp-contract=fast" : "-ffp-contract=off", "-ftree-vectorize",
       "-fno-trapping-math", "-fno-math-errno", "-fno-exceptions", "-fvisibility-inlines-hidden",
       "-fPIC", "-pipe", "-c", "-o", "/proc/self/fd/1", "-x", "c++", "-"},
      WithHeaders(request.source()));
}

// Its headers are this process's files in memory, and its includes are changed to their paths.
absl::StatusOr<CompilerRun> CompileUsers(const worker::CompileRequest& request) {
  const worker::UserCode& user = request.user();
  std::vector<MemoryFile> headers;
  std::vector<std::pair<std::string, std::string>> paths;
  for (const std::string& name : user.header_names()) {
    HONE_ASSIGN_OR_RETURN(MemoryFile file, MemoryFile::Create());
    const std::string path = absl::StrCat("/proc/", getpid(), "/fd/", file.descriptor());
    for (const char* before : {"include \"", "__has_include( \""})
      paths.emplace_back(absl::StrCat(before, name, "\""), absl::StrCat(before, path, "\""));
    headers.push_back(std::move(file));
  }
  for (int i = 0; i < user.header_names_size(); ++i) {
    const std::string text = absl::StrCat("#line 1 \"", user.header_names(i), "\"\n",
                                          absl::StrReplaceAll(user.header_texts(i), paths));
    if (!WriteAll(headers[i].descriptor(), text))
      return absl::ResourceExhaustedError("cannot fill a file in memory");
  }
  // A `#line` can name any file, whose text a caret would quote. The loader would make all
  // binaries in a process share each unique symbol, such as a template's static table.
  std::vector<std::string> arguments = {"-std=c++20",
                                        "-O3",
                                        "-march=" + request.arch(),
                                        "-fno-diagnostics-show-caret",
                                        "-fno-gnu-unique",
                                        "-w",
                                        "-fPIC",
                                        "-pipe"};
  arguments.insert(arguments.end(), user.options().begin(), user.options().end());
  arguments.insert(arguments.end(), {"-x", "c++", "-", "-c", "-o", "/proc/self/fd/1"});
  return RunHostCompiler(std::move(arguments), absl::StrReplaceAll(request.source(), paths));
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
  HONE_ASSIGN_OR_RETURN(CompilerRun compiler,
                        request.has_user() ? CompileUsers(request) : CompileOwn(request));
  if (compiler.succeeded) {
    HONE_ASSIGN_OR_RETURN(compiler, Link(compiler.output, request.has_user()));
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
