// A real NATS cluster on loopback, and daemons in a fleet on it.
#pragma once

#include <array>

#include "hone/fleet/fleet.pb.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {

// One that nothing listens on now.
int FreePort();

// Debian keeps it in sbin, which a user's path may lack.
std::string NatsServer();

class Cluster {
 public:
  static constexpr int kServers = 3;

  explicit Cluster(std::filesystem::path folder);

  void Start(int server);
  void Kill(int server) { servers_.at(server).reset(); }
  void StartAll();
  void KillAll();
  // Of all servers, which must be stopped.
  void EraseData() const;

  std::string urls() const;
  int LeaderOf(const char* stream) const;
  int64_t MessagesIn(const char* stream) const;
  // Makes the stream of jobs one that keeps tickets after they are acknowledged.
  void KeepSpentTickets() const;
  // Returns once a stream holds it.
  void Store(const std::string& subject, const std::string& bytes) const;
  // The one that a stream got last.
  std::pair<std::string, std::string> LastOf(const char* stream) const;

 private:
  const std::filesystem::path folder_;
  std::array<int, kServers> ports_{};
  std::array<int, kServers> route_ports_{};
  std::array<std::unique_ptr<Process>, kServers> servers_;
};

// Nodes are named by a letter, and each has a folder of that name. They have one fake GPU unless
// told otherwise.
class FleetOfNodes : public EndToEnd {
 protected:
  ~FleetOfNodes() override;

  void StartNode(char node, const std::string& flags = "--devices 0 --turn 10m",
                 const char* program = "fake_gpu/honed");
  // Returns once they are in the fleet.
  void StartNodes(absl::string_view nodes, const std::string& flags = "--devices 0 --turn 10m",
                  const char* program = "fake_gpu/honed");
  void AwaitConnected(absl::string_view nodes) const;

  // A command line for `hone`, aimed at the node.
  std::string On(char node, absl::string_view line) const;
  double MetricOf(char node, absl::string_view prefix) const;

  // Each problem's config, and whether it is pinned.
  std::map<std::string, std::string> ChoicesOf(char node) const;
  // Waits until they list the same `count` choices, and returns those.
  std::map<std::string, std::string> Agreed(absl::string_view nodes, size_t count) const;

  // Writes a workload with these Ms, and returns the command that tunes it.
  std::string TuneLine(int first_m, int count) const;

  // A held node stops at its next trial.
  void Hold(absl::string_view nodes) const;
  void Release(absl::string_view nodes) const;
  // One of these that has stopped so.
  char AwaitHeld(absl::string_view nodes) const;

  Cluster cluster_{folder_ / "nats"};
  std::map<char, std::unique_ptr<Process>> nodes_;
};

}  // namespace hone::test
