// honed: puts the parts together, and runs until it is told to stop.
#include <sys/prctl.h>

#include <csignal>
#include <deque>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "server/daemon/settings.h"
#include "server/jobs/device_runner.h"
#include "server/jobs/devices.h"
#include "server/rpc/api.h"
#include "server/rpc/rpc_server.h"
#include "server/search/catalog.h"
#include "support/address.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// Before any thread starts, so that all inherit the mask and only sigwait() takes these signals.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A write that fails says so by its result.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

absl::Status Serve(const DaemonSettings& settings) {
  const sigset_t stop_signals = BlockStopSignals();
  if (settings.exit_with_parent) prctl(PR_SET_PDEATHSIG, SIGTERM);
  SetLogLevel(settings.log_level);

  Metrics metrics;
  HONE_ASSIGN_OR_RETURN(const Devices devices, Devices::Probe(settings.devices));
  HONE_ASSIGN_OR_RETURN(const auto database, Database::Open(settings.database));
  HONE_ASSIGN_OR_RETURN(const auto catalog, Catalog::Load(*database, metrics));
  JobQueue queue(*database, metrics);
  HONE_RETURN_IF_ERROR(queue.Resume(devices.all()));

  Api api(devices, *database, *catalog, queue, metrics);
  HONE_ASSIGN_OR_RETURN(const auto server, RpcServer::Start(settings.listen, api, metrics));
  const absl::Cleanup end_streams = [&queue] { queue.Close(); };
  std::string announcement;
  for (const std::string& address : server->addresses()) {
    absl::StrAppend(&announcement, "listening on ", address, "\n");
  }
  if (!settings.metrics.empty()) {
    HONE_ASSIGN_OR_RETURN(const int port, metrics.Serve(settings.metrics));
    absl::StrAppend(&announcement, "metrics on ", WithPort(settings.metrics, port), "\n");
  }

  const WorkerFactory start_worker = [] { return WorkerProcess::Start(); };
  CompilePool compilers({settings.compile_workers, settings.compile_timeout, settings.idle_timeout},
                        start_worker, *database, metrics);
  std::deque<WorkerSlot> measure_workers;
  std::deque<DeviceRunner> runners;
  for (const v1::Device& device : devices.all()) {
    Log(LogLevel::kInfo, "device ", device.id(), ": ", device.name());
    WorkerSlot& worker = measure_workers.emplace_back(start_worker, kMeasureRole, metrics);
    runners.emplace_back(SearchTools{device, *database, *catalog, compilers, worker, metrics,
                                     settings.trial_timeout},
                         queue, settings.idle_timeout);
  }
  std::cout << announcement << "ready" << std::endl;

  int signal = 0;
  sigwait(&stop_signals, &signal);
  Log(LogLevel::kInfo, "stopping");
  queue.Close();
  return absl::OkStatus();
}

absl::Status Run(int argc, const char* const* argv) {
  HONE_ASSIGN_OR_RETURN(const auto settings, ParseDaemonSettings(argc, argv));
  return settings ? Serve(*settings) : absl::OkStatus();
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  const absl::Status status = hone::Run(argc, argv);
  if (status.ok()) return 0;
  std::cerr << "honed: " << hone::OneLine(status.message()) << "\n";
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
