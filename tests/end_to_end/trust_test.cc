// Whose code a client runs, and who can reach a daemon and its store, under default settings.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kShape = " 8x8x8 --dtype f32";
constexpr const char* kTune = "tune --families narrow 8x8x8 --dtype f32";

class Trust : public Gated {
 protected:
  void SetUp() override { environment_["PLANTED_GATE"] = folder_ / "gate"; }

  // Returns the port's number.
  std::string ServePort() {
    StartPlantedDaemon("--listen 127.0.0.1:0 --listen " + address_ + " --trial-timeout 5m");
    return Announced("listening on 127.0.0.1:");
  }
};

TEST_F(Trust, ByDefaultThereIsASocketAndNoPort) {
  environment_["HONE_SERVER"] = "";
  StartDaemon(CommandOf("honed", "--metrics none --devices cpu"));
  EXPECT_EQ(daemon_->Out(),
            StrCat("listening on unix:", folder_.string(), "/hone/honed.sock\nready\n"));
  EXPECT_THAT(Hone("devices"), Exits(0));
  daemon_.reset();
  if (fs::exists("/run/hone/honed.sock")) return;
  fs::remove(database_);
  EXPECT_THAT(Hone("devices").err,
              testing::AllOf(HasSubstr("no daemon answers at unix:"), Not(HasSubstr("127.0.0.1"))));
}

TEST_F(Trust, ASocketThatAStrangerServesIsRefused) {
  constexpr uid_t kNobody = 65534;
  if (geteuid() != 0) GTEST_SKIP() << "Only root can listen as another user.";
  fs::create_directories(database_.parent_path());
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_un address = {.sun_family = AF_UNIX};
  (folder_ / "hone/honed.sock").string().copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  ASSERT_EQ(seteuid(kNobody), 0);
  const int listening = listen(listener, 1);
  ASSERT_EQ(seteuid(0), 0);
  ASSERT_EQ(listening, 0);

  environment_["HONE_SERVER"] = "";
  environment_["HONE_TOKEN"] = "a-secret-of-sixteen-bytes";
  ASSERT_THAT(Hone(StrCat("run", kShape)), Exits(1, "served by another user, uid 65534"));
  const int connection = accept(listener, nullptr, nullptr);
  char byte = 0;
  EXPECT_EQ(read(connection, &byte, 1), 0) << "the client spoke to it";
  close(connection);
  close(listener);
}

// 0.0.0.0 reaches this host, but by its spelling could be any.
TEST_F(Trust, CodeFromAnotherHostNeedsTls) {
  const std::string remote = StrCat("--server 0.0.0.0:", ServePort(), " ");
  ASSERT_THAT(Hone(remote + kTune), Exits(0));
  EXPECT_THAT(Hone(StrCat(remote, "lookup", kShape)), Exits(0));
  for (const std::string& line :
       {StrCat("run", kShape), StrCat("export a.hone"), StrCat("backup a.db")})
    EXPECT_THAT(Hone(remote + line), Exits(1, "without TLS")) << line;
  EXPECT_THAT(Hone(StrCat(remote, "--insecure run", kShape)), Exits(0));
  for (const auto& [value, status] : {std::pair("0", 1), {"1", 0}, {"perhaps", 2}}) {
    environment_["HONE_INSECURE"] = value;
    EXPECT_THAT(Hone(StrCat(remote, "run", kShape)), Exits(status)) << value;
  }
}

TEST_F(Trust, AnonymousCallersOwnNothing) {
  const std::string anonymous = StrCat("--server 127.0.0.1:", ServePort(), " ");
  ASSERT_THAT(Hone(anonymous + kTune), Exits(0));
  for (const char* verb : {"pin", "revoke"})
    EXPECT_THAT(Hone(StrCat(anonymous, verb, kShape)), Exits(1, "anonymous caller")) << verb;
  const auto held = StartHone(anonymous + TuneLine());
  ASSERT_TRUE(Eventually([this] { return Metric("hone_running_jobs") == 1; }));
  const std::string cancel = StrCat("cancel ", All<v1::Job>("jobs").back().id());
  EXPECT_THAT(Hone(anonymous + cancel), Exits(1, "anonymous caller"));
  EXPECT_THAT(Hone(cancel), Exits(0));
}

TEST_F(Trust, ARangeCannotTakeThePlaceOfAnothersChoice) {
  Write("tokens", "ann tune secret-of-ann-0123456789\nbob tune secret-of-bob-0123456789\n");
  StartPlantedDaemon("--tokens tokens");
  const auto as = [this](const char* name, const std::string& line) {
    environment_["HONE_TOKEN"] = StrCat("secret-of-", name, "-0123456789");
    return Hone(line + " --dtype f32");
  };
  ASSERT_THAT(as("ann", "tune --families narrow 5x8x8"), Exits(0));
  ASSERT_THAT(as("bob", "tune --families narrow 1..16x8x8"), Exits(0));
  EXPECT_THAT(as("bob", "pin 1..8x8x8"), Exits(1, "over the choice of ann"));
  EXPECT_THAT(as("bob", "pin 9..16x8x8"), Exits(0));
  EXPECT_THAT(as("ann", "tune --families cpu 6x8x8"), Exits(1, "that bob made"));
  EXPECT_THAT(as("ann", "tune --trials 1 6x8x8").out, HasSubstr("range: 1..8x8x8"));
  ASSERT_THAT(as("bob", "tune --families cpu --trials 2 40..60x8x8"), Exits(0));
  EXPECT_THAT(as("ann", "tune --families cpu --trials 2 50..64x8x8"), Exits(1, "that bob made"));
  ASSERT_THAT(as("ann", "revoke 5x8x8"), Exits(0));
  EXPECT_THAT(as("bob", "pin 1..8x8x8"), Exits(0));
}

TEST_F(Trust, TheDatabaseIsPrivateAlsoIfItWasNot) {
  const auto expect_private = [this] {
    for (const char* suffix : {"", "-wal", "-shm"}) {
      EXPECT_EQ(fs::status(database_.string() + suffix).permissions(),
                fs::perms::owner_read | fs::perms::owner_write)
          << suffix;
    }
  };
  StartPlantedDaemon();
  ASSERT_THAT(Hone(kTune), Exits(0));
  expect_private();
  Shell("chmod 644 hone/hone.db*");
  StartPlantedDaemon();
  expect_private();
}

TEST_F(Trust, AClientNoticesADaemonThatFallsSilent) {
  StartPlantedDaemon("--trial-timeout 5m");
  const auto held = StartHeldTune();
  daemon_->Signal(SIGSTOP);
  EXPECT_THAT(held->Wait(), Exits(1, "lost honed"));
}

}  // namespace
}  // namespace hone::test
