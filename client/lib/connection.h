// The daemon's API with no gRPC in sight.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/lib/credentials.h"
#include "hone/v1/service.pb.h"
#include "support/descriptor.h"

namespace hone {
namespace user {
class Kernel;
}

// `given`, else $HONE_SERVER. Empty if neither names one.
std::string NamedServer(const std::string& given);

struct Patience {
  absl::Duration for_connection = absl::Seconds(3);
  bool retries = true;  // After a refusal, in case the daemon is still starting.
  absl::Duration for_answer = absl::Minutes(1);
};

// Errors carry the daemon's code and message. Only Cancel() may be called from a second thread.
class Connection {
 public:
  // `address` is HOST:PORT or unix:PATH, or empty for this host's daemon. A socket never uses TLS.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const std::string& address,
                                                          const Credentials& credentials = {},
                                                          const Patience& patience = {});
  // Takes over a Unix socket that is connected to a daemon. Errors call it by `address`.
  static absl::StatusOr<std::unique_ptr<Connection>> Over(Descriptor socket, std::string address,
                                                          const Credentials& credentials = {},
                                                          const Patience& patience = {});
  ~Connection();

  // Each returns when the stream has ended.
  absl::Status Tune(const v1::TuneRequest& request,
                    const std::function<void(const v1::TuneResponse&)>& on_response);
  absl::Status Bench(const v1::BenchRequest& request,
                     const std::function<void(const v1::BenchResponse&)>& on_response);

  // Gives up if the job has to wait for its device, and then as after Cancel(); or at the
  // deadline for an answer. It brings code, as FetchBinary() does.
  absl::StatusOr<v1::BuildResponse> Build(const v1::BuildRequest& request);

  // The result names it in a Tune or a Bench.
  absl::StatusOr<v1::Kernel> SendKernel(const user::Kernel& kernel);

  // Ends the open stream and any later one with CANCELLED, which cancels their jobs.
  void Cancel();

  // One choice for each problem, however many calls that takes.
  absl::StatusOr<std::vector<v1::Choice>> Lookup(const v1::LookupRequest& request);

  // Checked against its hash. These two and Backup() bring code, which is refused from another host
  // without TLS unless the credentials say `insecure`.
  absl::StatusOr<std::string> FetchBinary(const std::string& hash);
  absl::StatusOr<v1::Plan> FetchPlan(const std::string& hash);

  // Each gathers every page.
  absl::StatusOr<std::vector<v1::Device>> ListDevices();
  absl::StatusOr<v1::ListDevicesResponse> ListDevices(bool with_fleet);
  absl::StatusOr<std::vector<v1::Choice>> ListChoices(const std::string& device);
  absl::StatusOr<std::vector<v1::Trial>> ListTrials(const v1::Problem& problem,
                                                    const std::string& device);
  absl::StatusOr<std::vector<v1::Job>> ListJobs();

  // One page, for a caller that need not hold them all.
  absl::StatusOr<v1::ListChoicesResponse> PageOfChoices(const v1::ListChoicesRequest& request);

  absl::StatusOr<v1::Job> CancelJob(int64_t id);

  absl::StatusOr<v1::Choice> Pin(const v1::PinRequest& request);
  // Returns what is served in its place.
  absl::StatusOr<v1::Choice> Revoke(const v1::RevokeRequest& request);
  absl::StatusOr<v1::ImportResponse> Import(const std::filesystem::path& bundle);

  // The file is replaced only by a whole backup.
  absl::Status Backup(const std::filesystem::path& file);
  absl::StatusOr<v1::RestoreResponse> Restore(const std::filesystem::path& file);
  absl::StatusOr<v1::CheckStoreResponse> CheckStore();

 private:
  class Channel;

  explicit Connection(std::unique_ptr<Channel> channel);

  std::unique_ptr<Channel> channel_;
};

}  // namespace hone
