#include <unistd.h>

#include <set>

#include "absl/strings/str_format.h"
#include "client/cli/local_worker.h"
#include "client/cli/output/json.h"
#include "client/cli/verbs/verbs.h"
#include "client/lib/connection.h"
#include "client/lib/own_daemon.h"
#include "client/workloads/problem_fields.h"
#include "kernels/families/registry.h"
#include "kernels/runtime/choice/bundle.h"
#include "support/defaults.h"
#include "support/status.h"
#include "support/text.h"
#include "tuning_db/database.h"

namespace hone::cli {
namespace {

struct Finding {
  std::string part;
  absl::StatusOr<std::string> state;  // An error says how to mend it.
  bool is_needed = true;              // If not, hone still tunes and serves on the default device.
};

// By compiling a real kernel, since a compiler that starts may still lack its headers.
absl::StatusOr<std::string> CheckCompiler(const v1::Device& device) {
  const Target target = TargetOf(device);
  HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemFromShape("64x64x64", {}));
  HONE_ASSIGN_OR_RETURN(const Config config, BestEstimate(problem, target));
  HONE_ASSIGN_OR_RETURN(const Family* family, FindFamily(config.family));
  HONE_RETURN_IF_ERROR(
      CompileSource(family->Source(problem, target, config), target.arch, false).status());
  return absl::StrCat(device.environment().compiler(), " compiles for ", target.arch);
}

absl::StatusOr<std::string> CheckLibrary(const v1::Device& device) {
  if (!device.environment().library().empty()) return device.environment().library();
  return absl::NotFoundError(
      TargetOf(device).is_gpu()
          ? "cuBLASLt is missing, so no choice has a baseline to beat; install a PyTorch for CUDA "
            "12.8 or 13, or the CUDA toolkit"
          : "OpenBLAS is missing, so no choice has a baseline to beat; install libopenblas0");
}

void CheckDevices(std::vector<Finding>& findings) {
  const absl::StatusOr<worker::ProbeReply> probe = ProbeDevices();
  if (!probe.ok()) return findings.push_back({"worker", probe.status()});
  if (!probe->no_gpu_reason().empty()) {
    findings.push_back({"driver",
                        absl::NotFoundError(probe->no_gpu_reason() +
                                            "; if this host has a GPU, make `nvidia-smi` list it"),
                        /*is_needed=*/false});
  }
  std::set<std::string> archs;
  for (const v1::Device& device : probe->devices()) {
    const bool is_gpu = TargetOf(device).is_gpu();
    if (is_gpu) {
      findings.push_back({"driver", absl::StrCat(device.environment().driver(), " runs GPU ",
                                                 device.id(), ", ", device.name())});
    }
    if (!archs.insert(device.device_class().arch()).second) continue;
    const std::string kind = is_gpu ? "GPU" : "CPU";
    findings.push_back({kind + " compiler", CheckCompiler(device), is_gpu || archs.size() == 1});
    findings.push_back({kind + " library", CheckLibrary(device), is_gpu});
  }
}

absl::StatusOr<std::string> StateOfStore(const std::string& name,
                                         const std::vector<std::string>& faults) {
  if (faults.empty()) return name + " is sound";
  return absl::DataLossError(absl::StrCat(
      name, " is damaged (", faults.front(),
      "); stop honed, move the database aside, and `hone restore` a backup or tune again"));
}

absl::StatusOr<std::string> CheckOwnStore(const std::filesystem::path& path) {
  std::filesystem::path nearest = path;
  for (std::error_code absent; nearest.has_relative_path() && !exists(nearest, absent);)
    nearest = nearest.parent_path();
  if (access(nearest.empty() ? "." : nearest.c_str(), W_OK) != 0) {
    return absl::PermissionDeniedError(absl::StrCat(
        "you may not write ", nearest.string(), "; set XDG_STATE_HOME to a folder that you may"));
  }
  if (nearest != path) return path.string() + " will be made by the first tuning";
  const auto database = Database::OpenToRead(path);
  if (absl::IsNotFound(database.status())) return path.string() + " will be upgraded by honed";
  HONE_RETURN_IF_ERROR(database.status());
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> faults, (*database)->Check());
  return StateOfStore(path.string(), faults);
}

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Arguments& arguments,
                                                    const std::string& server) {
  HONE_ASSIGN_OR_RETURN(Credentials credentials, ReadCredentials(arguments.credentials));
  credentials.insecure |= arguments.insecure;
  return Connection::Open(server, credentials, {.retries = false});
}

// It starts no daemon.
void CheckDaemon(const Arguments& arguments, std::vector<Finding>& findings) {
  if (arguments.local) {
    const std::filesystem::path named = arguments.database;
    return findings.push_back(
        {"store", CheckOwnStore(named.empty() ? DefaultDatabasePath() : named)});
  }
  const std::string server = NamedServer(arguments.server.value_or(""));
  const absl::StatusOr<std::unique_ptr<Connection>> connection = Connect(arguments, server);
  if (absl::IsUnavailable(connection.status()) && server.empty()) {
    findings.push_back({"daemon", "none runs; tuning will start one"});
    if (const absl::Status status = CheckOwnSocketPath(); !status.ok())
      findings.back().state = status;
    return findings.push_back({"store", CheckOwnStore(DefaultDatabasePath())});
  }
  const absl::StatusOr<v1::ListDevicesResponse> listed =
      connection.ok() ? (*connection)->ListDevices(/*with_fleet=*/false) : connection.status();
  if (!listed.ok()) {
    const char* const advice = absl::IsUnavailable(listed.status())
                                   ? "; start it, or leave out --server and HONE_SERVER"
                                   : "";
    return findings.push_back(
        {"daemon", absl::UnavailableError(absl::StrCat(listed.status().message(), advice))});
  }
  findings.push_back(
      {"daemon", "it answers, and tunes on " + Counted(listed->devices_size(), "device")});
  if (!listed->gpu_fault().empty())
    findings.back().state = absl::UnavailableError(listed->gpu_fault());
  const absl::StatusOr<v1::CheckStoreResponse> checked = (*connection)->CheckStore();
  findings.push_back({"store",
                      checked.ok() ? StateOfStore("the daemon's store", {checked->faults().begin(),
                                                                         checked->faults().end()})
                                   : checked.status(),
                      /*is_needed=*/!absl::IsPermissionDenied(checked.status())});
}

// Programs take their choices from it, and fail if they cannot read it.
void CheckBundle(std::vector<Finding>& findings) {
  const std::string path = Variable("HONE_BUNDLE");
  if (path.empty()) return;
  const absl::StatusOr<Bundle> bundle = ReadBundle(path);
  if (!bundle.ok()) {
    return findings.push_back(
        {"bundle", absl::FailedPreconditionError(absl::StrCat(
                       bundle.status().message(), "; `hone export` one, or unset HONE_BUNDLE"))});
  }
  findings.push_back(
      {"bundle", absl::StrCat("programs use the ", Counted(std::ssize(bundle->choices), "choice"),
                              " in ", path, ", and no daemon")});
}

}  // namespace

absl::Status Doctor(const Arguments& arguments) {
  std::vector<Finding> findings;
  CheckDevices(findings);
  CheckDaemon(arguments, findings);
  CheckBundle(findings);
  int64_t faults = 0;
  for (const auto& [part, state, is_needed] : findings) {
    const char* const verdict = state.ok() ? "ok" : is_needed ? "fault" : "note";
    const std::string text = state.ok() ? *state : std::string(state.status().message());
    PrintEither(arguments.json, {{"part", part}, {"verdict", verdict}, {"detail", text}},
                absl::StrFormat("%-7s%-14s", verdict, part), OneLine(text));
    faults += !state.ok() && is_needed ? 1 : 0;
  }
  return faults == 0 ? absl::OkStatus()
                     : absl::FailedPreconditionError(Counted(faults, "fault") + " to mend");
}

}  // namespace hone::cli
