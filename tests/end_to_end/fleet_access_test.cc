// TLS and credentials on the way to a lone NATS server, and settings that cannot work.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/end_to_end/cluster.h"

namespace hone::test {
namespace {

using absl::StrCat;
using testing::HasSubstr;
using testing::Not;

using FleetAccess = EndToEnd;

TEST_F(FleetAccess, NeedsTheRightCertificatesAndPassword) {
  constexpr const char* kSecret = "a-secret-of-the-fleet";
  Certify("ca", "");
  Certify("other", "");
  MakeCertificate("server",
                  "-subj /CN=server -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost");
  Certify("node", "ca");
  const int port = FreePort();
  Write("nats.conf", absl::Substitute(R"(listen: "127.0.0.1:$0"
      jetstream {store_dir: "data"}
      tls {cert_file: "server.crt", key_file: "server.key", ca_file: "ca.crt", verify: true}
      authorization {user: "hone", password: "$1"})",
                                      port, kSecret));
  const Process server({.words = {NatsServer(), "--config=nats.conf"}, .folder = folder_});
  ASSERT_TRUE(Eventually([&] { return absl::StrContains(server.Err(), "Server is ready"); }));
  const std::string flags = StrCat(
      "--fleet-cert node.crt --fleet-key node.key --fleet-password password --fleet "
      "tls://localhost:",
      port, " --fleet-ca ");
  const auto expect_log = [this](const char* text) {
    EXPECT_TRUE(Eventually([&] { return absl::StrContains(daemon_->Err(), text); })) << text;
  };

  Write("password", "hone:wrong-one");
  StartFakeGpuDaemon(flags + "other.crt");
  expect_log("cannot reach the fleet's broker: SSL");
  StartFakeGpuDaemon(flags + "ca.crt");
  expect_log("Authorization Violation");
  EXPECT_EQ(Metric("hone_fleet_connected"), 0);

  // As Windows would save it. It needs no restart.
  Write("password", StrCat("\xef\xbb\xbfhone:", kSecret, "\r\n"));
  expect_log("in the fleet as");
  EXPECT_THAT(Hone("tune 8x8x8 --dtype f32 --trials 2"), Exits(0));
  EXPECT_EQ(Metric(R"(hone_fleet_tickets_total{event="taken"})"), 1);
  EXPECT_THAT(daemon_->Err() + MetricsPage(), Not(HasSubstr(kSecret)));
}

TEST_F(FleetAccess, BadSettingsAreRefusedAtTheStart) {
  Write("empty", "");
  for (const auto& [flags, cause] :
       {std::pair{"--fleet 127.0.0.1:1", "write nats://HOST:PORT"},
        {"--fleet nats://me:hunter2@127.0.0.1:1", "put it in a file"},
        {"--fleet nats://broker.invalid", "--insecure"},
        {"--fleet tls://127.0.0.1:1", "--fleet-ca"},
        {"--fleet nats://127.0.0.1:1 --fleet-ca empty", "--fleet-ca: "},
        {"--fleet nats://127.0.0.1:1 --fleet-password empty", "TOKEN or USER:PASSWORD"},
        {"--fleet nats://127.0.0.1:1 --fleet-credentials absent", "--fleet-credentials: "},
        {"--fleet nats://127.0.0.1:1 --fleet-patience 1s", "2s or more"},
        {"--fleet-name a", "requires --fleet"}}) {
    const Finished finished = Process(DaemonCommand(flags)).Wait();
    EXPECT_THAT(finished, Exits(2, cause));
    EXPECT_THAT(finished.err, Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace hone::test
