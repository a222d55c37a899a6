// Where a client's choices come from.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/client.h"
#include "hone/v1/choice.pb.h"
#include "hone/v1/plan.pb.h"
#include "kernels/problem/subject_key.h"
#include "kernels/runtime/choice/bundle.h"

namespace hone {
class Connection;
}

namespace hone::client {

// A device of this process, which a daemon or a bundle may know by another number or not at all.
struct LocalDevice {
  static absl::StatusOr<LocalDevice> Of(int ordinal);

  // Whether it runs that class's kernels. A CPU's cores depend on the process, so they may differ.
  bool Runs(const v1::DeviceClass& other) const;

  // Its own class among these, which are by key, else one that it runs. Null if there is none.
  const v1::DeviceClass* BestOf(const std::map<std::string, v1::DeviceClass>& classes) const;

  std::string uuid;  // Empty for the CPU.
  v1::DeviceClass device_class;
};

struct Kernel {
  v1::Plan plan;
  std::string binary;
  std::string id;  // Equal exactly for equal plans and binaries.
};

// A choice comes with its kernels, so that it can run whatever becomes of its source.
struct Answer {
  v1::Choice choice;
  std::shared_ptr<const Kernel> kernel;  // Null with MATCH_NONE.
  std::shared_ptr<const Kernel> alternative;
  absl::Status failure;  // Why the source could not be asked.

  // Whether asking again later may give a real one: the daemon is away, or is renewing the choice.
  bool is_pending() const {
    return absl::IsUnavailable(failure) || absl::IsDeadlineExceeded(failure) ||
           (kernel == nullptr && !choice.withdrawn().empty());
  }
};

// Not thread-safe.
class Source {
 public:
  virtual ~Source() = default;

  // One for each problem.
  virtual absl::StatusOr<std::vector<v1::Choice>> Lookup(const LocalDevice& device,
                                                         const std::vector<SubjectKey>& problems,
                                                         bool tune_on_miss) = 0;
  // `binary_hash` may be empty.
  virtual absl::StatusOr<Kernel> Fetch(const std::string& plan_hash,
                                       const std::string& binary_hash) = 0;
};

// It never waits for a daemon that is down, and for one that hangs only now and then. An empty
// `server` means this host's.
std::unique_ptr<Source> DaemonSource(std::string server);
absl::StatusOr<std::unique_ptr<Source>> BundleSource(const std::string& path);
std::unique_ptr<Source> BundleSource(Bundle bundle);

// Has the daemon compile and verify one kernel, and waits for that. Its `id` is set.
absl::StatusOr<Kernel> BuildKernel(const std::string& server, const LocalDevice& device,
                                   const hone::Problem& problem);

// The daemon's id of this very device, else of one like it.
absl::StatusOr<std::string> DaemonsIdOf(const LocalDevice& device, Connection& connection);

}  // namespace hone::client
