#include "tests/end_to_end/cluster.h"

#include <arpa/inet.h>
#include <nats/nats.h>
#include <unistd.h>

#include <sys/un.h>
#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/fleet/subjects.h"
#include "tests/fake_gpu/state.h"

namespace hone::test {
namespace {

using absl::StrCat;

std::string UrlsOf(const std::array<int, Cluster::kServers>& ports) {
  return "nats://127.0.0.1:" + absl::StrJoin(ports, ",nats://127.0.0.1:");
}

// Tries until `use` is content.
void WithJetStream(const std::array<int, Cluster::kServers>& ports,
                   const std::function<bool(jsCtx*)>& use) {
  EXPECT_TRUE(Eventually([&] {
    natsConnection* connection = nullptr;
    jsCtx* context = nullptr;
    const absl::Cleanup destroy = [&] {
      jsCtx_Destroy(context);
      natsConnection_Destroy(connection);
    };
    return natsConnection_ConnectTo(&connection, UrlsOf(ports).c_str()) == NATS_OK &&
           natsConnection_JetStream(&context, connection, nullptr) == NATS_OK && use(context);
  }));
}

void WithInfo(const std::array<int, Cluster::kServers>& ports, const char* stream,
              const std::function<bool(jsCtx*, const jsStreamInfo&)>& use) {
  WithJetStream(ports, [&](jsCtx* context) {
    jsStreamInfo* info = nullptr;
    const absl::Cleanup destroy = [&info] { jsStreamInfo_Destroy(info); };
    return js_GetStreamInfo(&info, context, stream, nullptr, nullptr) == NATS_OK &&
           info->Cluster != nullptr && info->Cluster->Leader != nullptr && use(context, *info);
  });
}

}  // namespace

// Below the ports that the system hands out, so that no connection takes it meanwhile. A socket
// named after it stays open, so that no other test takes it while its server is yet to start, or is
// down.
int FreePort() {
  for (int port = 10'000;; ++port) {
    sockaddr_un name = {.sun_family = AF_UNIX};
    StrCat("hone-test-port-", port).copy(name.sun_path + 1, sizeof name.sun_path - 1);
    const sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool is_free =
        bind(claim, reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0 &&
        bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    close(probe);
    if (is_free) return port;
    close(claim);
  }
}

std::string NatsServer() {
  return std::filesystem::exists("/usr/sbin/nats-server") ? "/usr/sbin/nats-server" : "nats-server";
}

Cluster::Cluster(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::filesystem::create_directories(folder_);
  std::ranges::generate(ports_, FreePort);
  std::ranges::generate(route_ports_, FreePort);
}

void Cluster::Start(int server) {
  servers_.at(server) = std::make_unique<Process>(
      Command{.words = {NatsServer(), "--jetstream", "--addr=127.0.0.1",
                        StrCat("--port=", ports_.at(server)), StrCat("--name=", server),
                        StrCat("--store_dir=data/", server), "--cluster_name=test",
                        StrCat("--cluster=nats://127.0.0.1:", route_ports_.at(server)),
                        "--routes=" + UrlsOf(route_ports_)},
              .folder = folder_});
}

void Cluster::StartAll() {
  for (int server = 0; server < kServers; ++server) Start(server);
}

void Cluster::KillAll() { servers_ = {}; }

void Cluster::EraseData() const { std::filesystem::remove_all(folder_ / "data"); }

std::string Cluster::urls() const { return UrlsOf(ports_); }

int Cluster::LeaderOf(const char* stream) const {
  int leader = 0;
  WithInfo(ports_, stream, [&](jsCtx*, const jsStreamInfo& info) {
    return absl::SimpleAtoi(info.Cluster->Leader, &leader) && info.Config->Replicas == kServers;
  });
  return leader;
}

int64_t Cluster::MessagesIn(const char* stream) const {
  int64_t count = -1;
  WithInfo(ports_, stream, [&](jsCtx*, const jsStreamInfo& info) {
    return (count = static_cast<int64_t>(info.State.Msgs)) >= 0;
  });
  return count;
}

void Cluster::KeepSpentTickets() const {
  const std::string wildcard = StrCat(subjects::kJobs, ".>");
  const char* subject = wildcard.c_str();
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = subjects::kJobsStream;
  config.Subjects = &subject;
  config.SubjectsLen = 1;
  config.MaxMsgsPerSubject = 1;
  config.Replicas = kServers;
  WithJetStream(ports_, [&](jsCtx* context) {
    return js_AddStream(nullptr, context, &config, nullptr, nullptr) == NATS_OK;
  });
}

void Cluster::Store(const std::string& subject, const std::string& bytes) const {
  WithJetStream(ports_, [&](jsCtx* context) {
    return js_Publish(nullptr, context, subject.c_str(), bytes.data(),
                      static_cast<int>(bytes.size()), nullptr, nullptr) == NATS_OK;
  });
}

std::pair<std::string, std::string> Cluster::LastOf(const char* stream) const {
  std::pair<std::string, std::string> last;
  WithInfo(ports_, stream, [&](jsCtx* context, const jsStreamInfo& info) {
    natsMsg* message = nullptr;
    if (js_GetMsg(&message, context, stream, info.State.LastSeq, nullptr, nullptr) != NATS_OK)
      return false;
    last = {natsMsg_GetSubject(message),
            std::string(natsMsg_GetData(message), natsMsg_GetDataLength(message))};
    natsMsg_Destroy(message);
    return true;
  });
  return last;
}

FleetOfNodes::~FleetOfNodes() {
  for (const auto& [node, process] : nodes_) {
    ExpectNoSanitizerReport(process.get());
    if (HasFailure()) std::cerr << "The log of " << node << ":\n" << process->Err();
  }
}

void FleetOfNodes::StartNode(char node, const std::string& flags, const char* program) {
  const std::string name(1, node);
  nodes_.erase(node);
  Command command =
      CommandOf(program, StrCat(flags,
                                " --db hone.db --listen unix:socket --metrics 127.0.0.1:0 "
                                "--compile-workers 1 --fleet-patience 3s --fleet-name ",
                                name, " --fleet ", cluster_.urls()));
  std::filesystem::create_directories(command.folder /= name);
  Process& process = *(nodes_[node] = std::make_unique<Process>(command));
  ASSERT_TRUE(
      Eventually([&] { return absl::EndsWith(process.Out(), "ready\n") || !process.Running(); }) &&
      process.Running())
      << process.Err();
}

void FleetOfNodes::StartNodes(absl::string_view nodes, const std::string& flags,
                              const char* program) {
  for (const char node : nodes) StartNode(node, flags, program);
  AwaitConnected(nodes);
}

void FleetOfNodes::AwaitConnected(absl::string_view nodes) const {
  for (const char node : nodes)
    ASSERT_TRUE(Eventually([&] { return MetricOf(node, "hone_fleet_connected") == 1; })) << node;
}

std::string FleetOfNodes::On(char node, absl::string_view line) const {
  return StrCat("--server unix:", std::string(1, node), "/socket ", line);
}

double FleetOfNodes::MetricOf(char node, absl::string_view prefix) const {
  return Metric(prefix, nodes_.at(node).get());
}

std::map<std::string, std::string> FleetOfNodes::ChoicesOf(char node) const {
  std::map<std::string, std::string> choices;
  for (const v1::Choice& choice : All<v1::Choice>(On(node, "list"))) {
    choices[StrCat(choice.problem().m(), "x", choice.problem().n(), "x", choice.problem().k())] =
        choice.config().text() + (choice.pinned() ? " pinned" : "");
  }
  return choices;
}

std::map<std::string, std::string> FleetOfNodes::Agreed(absl::string_view nodes,
                                                        size_t count) const {
  std::map<std::string, std::string> first;
  const bool agree = Eventually([&] {
    first = ChoicesOf(nodes.front());
    return first.size() == count && std::ranges::all_of(nodes.substr(1), [&](char node) {
             return ChoicesOf(node) == first;
           });
  });
  for (const char node : agree ? "" : nodes)
    ADD_FAILURE() << node << " has " << testing::PrintToString(ChoicesOf(node));
  return first;
}

std::string FleetOfNodes::TuneLine(int first_m, int count) const {
  std::string rows = "m,n,k,dtype\n";
  for (int m = first_m; m < first_m + count; ++m) absl::StrAppend(&rows, m, ",64,64,f32\n");
  Write(StrCat(first_m, ".csv"), rows);
  return StrCat("--json tune --trials 2 --workload ", first_m, ".csv");
}

void FleetOfNodes::Hold(absl::string_view nodes) const {
  for (const char node : nodes) {
    std::filesystem::remove(folder_ / std::string(1, node) / fake_gpu::kUuids[0]);
    Write(std::string(1, node) + "/held", "");
  }
}

void FleetOfNodes::Release(absl::string_view nodes) const {
  for (const char node : nodes) std::filesystem::remove(folder_ / std::string(1, node) / "held");
}

char FleetOfNodes::AwaitHeld(absl::string_view nodes) const {
  char held = nodes.front();
  EXPECT_TRUE(Eventually([&] {
    return std::ranges::any_of(nodes, [&](char node) {
      return exists(folder_ / std::string(1, held = node) / fake_gpu::kUuids[0]);
    });
  }));
  return held;
}

}  // namespace hone::test
