// honed: puts the parts together, and runs until it is told to stop.
#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <deque>
#include <iostream>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "server/daemon/settings.h"
#include "server/fleet/fleet.h"
#include "server/jobs/device_runner.h"
#include "server/jobs/devices.h"
#include "server/jobs/renewer.h"
#include "server/rpc/api.h"
#include "server/rpc/rpc_server.h"
#include "server/store/device_store.h"
#include "server/store/uploads.h"
#include "server/telemetry/activity.h"
#include "support/address.h"
#include "support/defaults.h"
#include "support/pause.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// Before any thread starts, so that all inherit the mask and only sigwait() takes these signals.
sigset_t BlockSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A write that fails says so by its result.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

// It serves all of the user's programs, whichever GPUs each of them sees. A process can have only
// one MIG instance, and must name it.
absl::Status Detach() {
  if (!Variable("CUDA_VISIBLE_DEVICES").starts_with("MIG-")) unsetenv("CUDA_VISIBLE_DEVICES");
  if (daemon(/*nochdir=*/0, /*noclose=*/1) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot detach");
}

// By itself, glibc gives back only the top of a heap, so the daemon would stay as large as its
// worst burst of requests.
void ReleaseFreePages(const std::stop_token& stop) {
  while (Pause(stop, absl::Seconds(1))) malloc_trim(0);
}

// A job that waits for its GPU may do so for days, and so does not count.
bool HasWork(const JobQueue& queue) {
  return std::ranges::any_of(queue.List(0, SIZE_MAX), [](const v1::Job& job) {
    return job.state() < v1::JOB_STATE_DONE && job.state() != v1::JOB_STATE_WAITING;
  });
}

// Returns SIGTERM once the daemon has been idle for `on_demand`, unless that is zero.
int AwaitSignal(const sigset_t& signals, const Daemon& daemon, absl::Duration on_demand) {
  const timespec interval = absl::ToTimespec(on_demand / 4);
  while (true) {
    const bool stays = on_demand == absl::ZeroDuration();
    const int signal = sigtimedwait(&signals, nullptr, stays ? nullptr : &interval);
    if (signal > 0) return signal;
    if (!stays && !HasWork(daemon.queue) && daemon.activity.CloseIfIdleFor(on_demand))
      return SIGTERM;
  }
}

void ReloadUntilStopped(const sigset_t& signals, const Daemon& daemon, absl::Duration on_demand,
                        Access& access) {
  Metrics& metrics = daemon.metrics;
  metrics.SetCredentials(true, access.tls()->expiry);
  while (AwaitSignal(signals, daemon, on_demand) == SIGHUP) {
    const absl::Status status = access.Load();
    metrics.SetCredentials(status.ok(), access.tls()->expiry);
    if (status.ok()) {
      Log(LogLevel::kInfo, "reloaded the tokens and certificates");
    } else {
      Log(LogLevel::kError, "keeping the old tokens and certificates: ", status.message());
    }
  }
}

absl::Status Serve(const DaemonSettings& settings) {
  if (settings.on_demand != absl::ZeroDuration()) HONE_RETURN_IF_ERROR(Detach());
  const sigset_t signals = BlockSignals();
  if (settings.exit_with_parent) prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (settings.connection) fcntl(*settings.connection, F_SETFD, FD_CLOEXEC);
  SetLogLevel(settings.log_level);

  Access access(settings.access);
  HONE_RETURN_IF_ERROR(access.Load());
  Metrics metrics;
  const Limits& limits = settings.limits;
  // Before the devices, which take a while: a client then starts no daemon of its own meanwhile.
  HONE_ASSIGN_OR_RETURN(const auto database, Database::Open(settings.database));
  HONE_ASSIGN_OR_RETURN(const auto devices, Devices::Probe(settings.devices));
  if (!devices->gpu_fault().empty()) metrics.SetDeviceUp("gpu", false);
  HONE_ASSIGN_OR_RETURN(const auto catalog, Catalog::Load(*database, metrics));
  Uploads uploads(settings.database, *database, BytesOfMib(limits.store_mib));
  StoreKeeper keeper(*database, uploads, metrics, BytesOfMib(limits.store_mib));
  for (const absl::Status& status : {database->writable(), keeper.MakeRoom()}) {
    if (!status.ok()) Log(LogLevel::kError, "serving look-ups only: ", status.message());
  }
  const bool in_fleet = !settings.fleet.urls.empty();
  const Routing alone;
  SharedLane shared_lane;
  JobQueue queue(*database, metrics, limits, in_fleet ? shared_lane : alone);
  HONE_RETURN_IF_ERROR(queue.Resume(devices->all(), uploads));

  std::optional<Fleet> fleet;
  if (in_fleet) {
    HONE_RETURN_IF_ERROR(Broker::Check(settings.fleet));
    HONE_ASSIGN_OR_RETURN(const std::string id, NodeId(settings.fleet.name, *database));
    fleet.emplace(settings.fleet, id, *devices, *database, *catalog, queue, shared_lane, metrics,
                  limits);
  }

  Renewer renewer(*devices, *catalog, queue);
  Activity activity;
  const Daemon daemon = {*devices,
                         *database,
                         uploads,
                         keeper,
                         *catalog,
                         queue,
                         renewer,
                         metrics,
                         activity,
                         limits,
                         fleet ? &fleet->link() : nullptr};
  HONE_ASSIGN_OR_RETURN(const auto server,
                        RpcServer::Start(settings.listen, settings.socket_group, daemon, access));
  const absl::Cleanup end_streams = [&queue] { queue.Close(); };
  std::string announcement;
  for (const std::string& address : server->addresses()) {
    absl::StrAppend(&announcement, "listening on ", address, "\n");
  }
  if (!settings.metrics.empty()) {
    HONE_ASSIGN_OR_RETURN(const int port, metrics.Serve(settings.metrics));
    absl::StrAppend(&announcement, "metrics on ", WithPort(settings.metrics, port), "\n");
  }

  CompilePool compilers({settings.compile_workers, settings.compile_timeout, settings.times.idle,
                         BytesOfMib(limits.compile_mib)},
                        *database, metrics);
  std::deque<WorkerSlot> measure_workers;
  std::deque<DeviceStore> stores;
  std::deque<DeviceRunner> runners;
  for (const v1::Device& device : devices->all()) {
    const LogField id("device", device.id());
    Log(LogLevel::kInfo, "tuning on ", device.name(), device.uuid().empty() ? "" : ", ",
        device.uuid());
    WorkerSlot& worker = measure_workers.emplace_back(kMeasureRole, metrics);
    runners.emplace_back(MeasureTools{device, worker, compilers, metrics, settings.trial_timeout,
                                      BytesOfMib(limits.device_mib), !settings.no_yield},
                         stores.emplace_back(device, *catalog, *database), queue, *devices, keeper,
                         settings.times);
  }
  renewer.CatchUp();
  if (settings.connection) server->ServeConnection(*settings.connection);
  std::cout << announcement << "ready" << std::endl;

  const std::jthread releaser(ReleaseFreePages);
  ReloadUntilStopped(signals, daemon, settings.on_demand, access);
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
  // gRPC's threads come and go. Each arena that they get stays as large as its worst burst.
  mallopt(M_ARENA_MAX, 2);
  const absl::Status status = hone::Run(argc, argv);
  if (status.ok()) return 0;
  std::cerr << "honed: " << hone::OneLine(status.message()) << "\n";
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
