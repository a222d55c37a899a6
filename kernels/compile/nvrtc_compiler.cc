#include <nvrtc.h>

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "kernels/compile/c_headers.h"
#include "kernels/compile/compilers.h"
#include "kernels/embedded_files.h"
#include "kernels/runtime/drivers/cuda_library.h"
#include "kernels/source_marks.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

struct NvrtcApi : DynamicLibrary {
  NvrtcApi() : DynamicLibrary(OpenCudaLibrary("libnvrtc")) {}
#define HONE_DECLARE(function) decltype(&::function) function = Find(#function)
  // NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
  HONE_DECLARE(nvrtcAddNameExpression);
  HONE_DECLARE(nvrtcCompileProgram);
  HONE_DECLARE(nvrtcCreateProgram);
  HONE_DECLARE(nvrtcDestroyProgram);
  HONE_DECLARE(nvrtcGetCUBIN);
  HONE_DECLARE(nvrtcGetCUBINSize);
  HONE_DECLARE(nvrtcGetErrorString);
  HONE_DECLARE(nvrtcGetLoweredName);
  HONE_DECLARE(nvrtcGetPTX);
  HONE_DECLARE(nvrtcGetPTXSize);
  HONE_DECLARE(nvrtcGetProgramLog);
  HONE_DECLARE(nvrtcGetProgramLogSize);
  HONE_DECLARE(nvrtcVersion);
  // NOLINTEND(readability-identifier-naming)
#undef HONE_DECLARE
};

const NvrtcApi& Nvrtc() {
  static const NvrtcApi api;
  return api;
}

absl::Status ToStatus(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return absl::OkStatus();
  return {result == NVRTC_ERROR_OUT_OF_MEMORY ? absl::StatusCode::kResourceExhausted
                                              : absl::StatusCode::kInternal,
          Nvrtc().nvrtcGetErrorString(result)};
}

std::pair<int, int> Version() {
  std::pair<int, int> version;
  Nvrtc().nvrtcVersion(&version.first, &version.second);
  return version;
}

absl::Status CheckUsable() {
  constexpr std::pair kOldest(12, 8);
  if (Nvrtc().status().ok() && Version() >= kOldest) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("GPU kernels need NVRTC 12.8 or later (",
                   Nvrtc().status().ok() ? "found " + GpuCompilerVersion()
                                         : std::string(Nvrtc().status().message()),
                   "); install a PyTorch for CUDA 12.8 or 13, or the CUDA toolkit"));
}

absl::StatusOr<nvrtcProgram> CreateProgram(const worker::CompileRequest& request) {
  std::vector<const char*> texts;
  std::vector<const char*> paths;
  for (const std::string& text : request.user().header_texts()) texts.push_back(text.c_str());
  for (const std::string& name : request.user().header_names()) paths.push_back(name.c_str());
  for (const EmbeddedFile& file : request.has_user() ? CHeaders() : EmbeddedFiles()) {
    texts.push_back(file.text);
    paths.push_back(file.path);
  }
  nvrtcProgram program = nullptr;
  HONE_RETURN_IF_ERROR(ToStatus(
      Nvrtc().nvrtcCreateProgram(&program, request.source().c_str(), "kernel.cu",
                                 static_cast<int>(texts.size()), texts.data(), paths.data())));
  return program;
}

// Those of the toolkit that this NVRTC is from. PyPI's packages for CUDA 12 each have a folder.
std::vector<std::string> ToolkitIncludes() {
  Dl_info library = {};
  dladdr(reinterpret_cast<void*>(Nvrtc().nvrtcVersion), &library);
  std::error_code absent;
  const std::filesystem::path root =
      std::filesystem::canonical(library.dli_fname, absent).parent_path().parent_path();
  std::vector<std::string> options;
  for (const char* folder :
       {"include", "include/cccl", "../cuda_runtime/include", "../cuda_cccl/include"}) {
    if (std::filesystem::is_directory(root / folder, absent))
      options.push_back("-I" + (root / folder).string());
  }
  return options;
}

// NVRTC always optimises. Only errors are reported, and warnings would crowd them out.
std::vector<std::string> OptionsOf(const worker::UserCode& user) {
  std::vector<std::string> options = ToolkitIncludes();
  options.emplace_back("-w");
  for (const std::string& option : user.options()) {
    if (!option.starts_with("-O") && !option.starts_with("-W") && option != "-w" &&
        option != "-default-device")
      options.push_back(option);
  }
  return options;
}

nvrtcResult CompileProgram(nvrtcProgram program, const worker::CompileRequest& request) {
  std::vector<std::string> options =
      request.has_user() ? OptionsOf(request.user()) : std::vector<std::string>{"-std=c++20"};
  options.insert(options.end(),
                 {"--gpu-architecture=" + request.arch(), "-default-device", "--ptxas-options=-v"});
  if (!request.has_user() && absl::StrContains(request.source(), kNoContractionMark))
    options.emplace_back("--fmad=false");
  // From 12.9 NVRTC has a cache, and a hit in it prints no ptxas log.
  if (Version() >= std::pair(12, 9)) options.emplace_back("--no-cache");
  for (const std::string& name : request.user().names())
    Nvrtc().nvrtcAddNameExpression(program, name.c_str());
  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), &std::string::c_str);
  return Nvrtc().nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
}

absl::StatusOr<std::string> ReadBytes(nvrtcProgram program,
                                      nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                                      nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  HONE_RETURN_IF_ERROR(ToStatus(get_size(program, &size)));
  std::string bytes(size, '\0');
  HONE_RETURN_IF_ERROR(ToStatus(get(program, bytes.data())));
  return bytes;
}

std::string UpToNull(absl::string_view text) {
  return std::string(text.substr(0, text.find('\0')));
}

// The largest N in any "N unit" of the log, which has one for each function.
int LargestBefore(absl::string_view log, absl::string_view unit) {
  int largest = 0;
  std::vector<absl::string_view> pieces = absl::StrSplit(log, unit);
  pieces.pop_back();
  for (const absl::string_view piece : pieces) {
    int number = 0;
    if (absl::SimpleAtoi(piece.substr(piece.rfind(' ') + 1), &number)) {
      largest = std::max(largest, number);
    }
  }
  return largest;
}

}  // namespace

absl::StatusOr<worker::CompileReply> CompileForGpu(const worker::CompileRequest& request) {
  HONE_RETURN_IF_ERROR(CheckUsable());
  HONE_ASSIGN_OR_RETURN(nvrtcProgram program, CreateProgram(request));
  const absl::Cleanup destroy = [&program] { Nvrtc().nvrtcDestroyProgram(&program); };
  const nvrtcResult result = CompileProgram(program, request);
  if (result == NVRTC_ERROR_INVALID_OPTION && !request.has_user()) {
    return InvalidArgument("arch: ", GpuCompilerVersion(), " cannot compile for ",
                           Quoted(request.arch()), "; use one that it knows, such as sm_90a");
  }
  HONE_ASSIGN_OR_RETURN(const std::string log, ReadBytes(program, Nvrtc().nvrtcGetProgramLogSize,
                                                         Nvrtc().nvrtcGetProgramLog));
  worker::CompileReply reply;
  if (result == NVRTC_ERROR_COMPILATION || result == NVRTC_ERROR_INVALID_OPTION) {
    reply.set_errors(UpToNull(log));
    return reply;
  }
  if (result != NVRTC_SUCCESS) return WithContext(ToStatus(result), UpToNull(log));

  HONE_ASSIGN_OR_RETURN(*reply.mutable_binary(),
                        ReadBytes(program, Nvrtc().nvrtcGetCUBINSize, Nvrtc().nvrtcGetCUBIN));
  if (reply.binary().empty())
    return InvalidArgument("arch: ", Quoted(request.arch()),
                           " gives no cubin; use one such as sm_90a");
  if (request.emit_ptx()) {
    HONE_ASSIGN_OR_RETURN(const std::string ptx,
                          ReadBytes(program, Nvrtc().nvrtcGetPTXSize, Nvrtc().nvrtcGetPTX));
    reply.set_binary(UpToNull(ptx));
  }
  for (const std::string& name : request.user().names()) {
    const char* symbol = nullptr;
    HONE_RETURN_IF_ERROR(ToStatus(Nvrtc().nvrtcGetLoweredName(program, name.c_str(), &symbol)));
    reply.add_symbols(symbol);
  }
  reply.set_registers(LargestBefore(log, " registers"));
  reply.set_spill_bytes(LargestBefore(log, " bytes spill stores"));
  reply.set_serialized(absl::StrContains(log, "instructions are serialized"));
  return reply;
}

std::string GpuCompilerVersion() {
  if (!Nvrtc().status().ok()) return "";
  const std::pair<int, int> version = Version();
  return absl::StrCat("NVRTC ", version.first, ".", version.second);
}

}  // namespace hone
