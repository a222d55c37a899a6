#include <filesystem>

#include "absl/strings/numbers.h"
#include "client/cli/inputs.h"
#include "client/cli/local_worker.h"
#include "client/cli/operands.h"
#include "client/cli/output/json.h"
#include "client/cli/session.h"
#include "client/cli/verbs/verbs.h"
#include "kernels/families/registry.h"
#include "kernels/problem/routing.h"
#include "kernels/runtime/drivers/cuda_driver.h"
#include "kernels/runtime/drivers/host_cpu.h"
#include "kernels/runtime/drivers/host_driver.h"
#include "kernels/runtime/plan/launcher.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {
namespace {

struct Runnable {
  v1::Device device;
  v1::Config config;
  v1::Plan plan;
  std::string binary;
};

absl::StatusOr<Runnable> FetchChoice(const Arguments& arguments, const Problem& problem) {
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  Connection& connection = session.connection();
  Runnable runnable;
  HONE_ASSIGN_OR_RETURN(const std::vector<v1::Device> devices, connection.ListDevices());
  HONE_ASSIGN_OR_RETURN(runnable.device, FindDevice(devices, arguments.device));
  HONE_ASSIGN_OR_RETURN(const std::vector<v1::Choice> choices,
                        connection.Lookup(LookupRequestOf(arguments, {{.subject = problem}})));
  const v1::Choice& choice = choices.front();
  if (choice.match() == v1::MATCH_NONE) {
    return absl::NotFoundError(absl::StrCat("no choice for ", ToString(problem),
                                            "; `hone tune` makes one, or give --config"));
  }
  runnable.config = choice.config();
  HONE_ASSIGN_OR_RETURN(runnable.plan, connection.FetchPlan(choice.plan_hash()));
  if (!choice.binary_hash().empty()) {
    HONE_ASSIGN_OR_RETURN(runnable.binary, connection.FetchBinary(choice.binary_hash()));
  }
  return runnable;
}

absl::StatusOr<Runnable> BuildConfig(const Arguments& arguments, const Problem& problem) {
  HONE_ASSIGN_OR_RETURN(const Config given, ParseConfig(*arguments.config));
  HONE_ASSIGN_OR_RETURN(const Family* family, FindFamily(given.family));
  HONE_ASSIGN_OR_RETURN(const worker::ProbeReply probe, ProbeDevices());
  const std::vector<v1::Device> devices(probe.devices().begin(), probe.devices().end());
  HONE_ASSIGN_OR_RETURN(const v1::Device device, FindDevice(devices, arguments.device));
  const Target target = TargetOf(device);
  HONE_ASSIGN_OR_RETURN(const Config config, Complete(problem, target, given));
  Runnable runnable{device, ToProto(config), family->Plan(problem, target, config)};
  if (const std::string source = family->Source(problem, target, config); !source.empty()) {
    HONE_ASSIGN_OR_RETURN(const auto built, CompileSource(source, target.arch, false));
    runnable.binary = built.binary();
  }
  return runnable;
}

absl::Status CheckFits(const Problem& problem, const v1::Device& device) {
  int64_t bytes = 0;
  for (const OperandSpec& operand : OperandsOf(problem)) bytes += StoredBytes(operand);
  if (bytes <= device.memory_bytes()) return absl::OkStatus();
  return InvalidArgument("the operands take ", WithCommas(bytes), " bytes, and device ",
                         device.id(), " has ", WithCommas(device.memory_bytes()),
                         "; use a smaller problem");
}

// The daemon may number GPUs otherwise than this process does, or be on another host.
absl::StatusOr<std::unique_ptr<Driver>> OpenHere(const v1::Device& device) {
  if (!device.uuid().empty()) {
    HONE_ASSIGN_OR_RETURN(const Gpu gpu, FindGpu(device.uuid()));
    return OpenGpu(gpu);
  }
  if (device.device_class().arch() == HostArch()) return MakeHostDriver();
  return absl::FailedPreconditionError(
      absl::StrCat("the daemon's CPU is ", device.device_class().arch(), " and this one is ",
                   HostArch(), "; run hone on the daemon's host"));
}

std::filesystem::path FileOf(const std::string& folder, const OperandSpec& operand) {
  return std::filesystem::path(folder) / (operand.name + ".bin");
}

absl::StatusOr<double> ParseScale(absl::string_view flag, const std::string& text) {
  double value = 0;
  if (absl::SimpleAtod(text, &value)) return value;
  return InvalidArgument(flag, ": ", Quoted(text), " is not a number");
}

absl::Status LaunchOnce(const Arguments& arguments, const Problem& problem, Call call,
                        Driver& driver, const Launcher& launcher) {
  const std::vector<OperandSpec> specs = OperandsOf(problem);
  Operands operands(driver);
  const Routing routing = StatedRouting(problem);
  const auto make = [&](const OperandSpec& spec) {
    if (spec.is_output) return operands.Dirty(StoredBytes(spec));
    if (!arguments.inputs.empty()) return operands.Read(spec, FileOf(arguments.inputs, spec));
    const std::vector<int32_t>* indices = routing.Find(spec.name);
    return indices == nullptr ? operands.Random(spec)
                              : operands.Holding(std::as_bytes(std::span(*indices)));
  };
  for (size_t i = 0; i < specs.size(); ++i) {
    HONE_ASSIGN_OR_RETURN(call.tensors[i].address, make(specs[i]));
  }
  HONE_ASSIGN_OR_RETURN(call.scratch, operands.Dirty(launcher.ScratchBytes(call)));
  HONE_RETURN_IF_ERROR(launcher.Launch(call));
  HONE_RETURN_IF_ERROR(driver.Synchronize());
  if (arguments.outputs.empty()) return absl::OkStatus();
  std::error_code ignored;  // Writing a file says why.
  std::filesystem::create_directories(arguments.outputs, ignored);
  for (size_t i = 0; i < specs.size(); ++i) {
    if (!specs[i].is_output) continue;
    HONE_RETURN_IF_ERROR(
        operands.Write(specs[i], call.tensors[i].address, FileOf(arguments.outputs, specs[i])));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemOf(arguments));
  Call call = CallOf(problem);
  HONE_ASSIGN_OR_RETURN(call.alpha, ParseScale("alpha", arguments.alpha));
  HONE_ASSIGN_OR_RETURN(call.beta, ParseScale("beta", arguments.beta));
  HONE_ASSIGN_OR_RETURN(const Runnable runnable, arguments.config
                                                     ? BuildConfig(arguments, problem)
                                                     : FetchChoice(arguments, problem));
  const auto& [device, config, plan, binary] = runnable;
  HONE_RETURN_IF_ERROR(CheckFits(problem, device));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Driver> driver, OpenHere(device));
  HONE_ASSIGN_OR_RETURN(const auto launcher, Launcher::Load(*driver, plan, binary));
  HONE_RETURN_IF_ERROR(LaunchOnce(arguments, problem, call, *driver, *launcher));
  PrintEither(arguments.json,
              {{"problem", ValueOf(ToProto(problem))},
               {"device", device.id()},
               {"config", ValueOf(config)}},
              "Ran ", ToString(problem), " on device ", device.id(), " with ", config.text());
  return absl::OkStatus();
}

}  // namespace hone::cli
