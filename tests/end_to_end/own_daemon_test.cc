// The daemon that a client starts when it finds none, and `hone doctor`.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "support/descriptor.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

constexpr const char* kTune = "tune 8x8x8 --dtype f32 --trials 1 --device cpu";

class OwnDaemon : public EndToEnd {
 protected:
  void SetUp() override {
    if (fs::exists("/run/hone/honed.sock")) GTEST_SKIP() << "This host runs hone's service.";
    environment_["HONE_SERVER"] = "";
  }

  void TearDown() override {
    if (const pid_t daemon = Daemon()) kill(daemon, SIGKILL);
  }

  // The process that listens on the default socket. Zero for none.
  pid_t Daemon() const {
    const Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_un address = {.sun_family = AF_UNIX};
    (folder_ / "hone/honed.sock").string().copy(address.sun_path, sizeof address.sun_path - 1);
    if (connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
      return 0;
    ucred peer = {};
    socklen_t bytes = sizeof peer;
    getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &bytes);
    return peer.pid;
  }
};

TEST_F(OwnDaemon, ManyClientsAtOnceGetOneAndTuneOnce) {
  std::vector<std::unique_ptr<Process>> clients(8);
  for (std::unique_ptr<Process>& client : clients) client = StartHone(kTune);
  for (const std::unique_ptr<Process>& client : clients) EXPECT_THAT(client->Wait(), Exits(0));
  const pid_t daemon = Daemon();
  ASSERT_NE(daemon, 0);
  const std::vector<v1::Trial> trials = All<v1::Trial>("trials 8x8x8 --dtype f32 --device cpu");
  EXPECT_THAT(trials.size(), testing::AnyOf(1, 2)) << "one of hone's, and the baseline";
  EXPECT_EQ(Daemon(), daemon);
  EXPECT_EQ(Read("hone/honed.log").find("another honed"), std::string::npos);
}

TEST_F(OwnDaemon, HoldsNothingOfItsParents) {
  Shell(StrCat("HONE_SERVER= XDG_STATE_HOME=$PWD ", Program("hone").string(), " ", kTune,
               " < /etc/passwd > out 2> err 9> inherited"));
  const fs::path process = StrCat("/proc/", Daemon());
  EXPECT_EQ(fs::read_symlink(process / "cwd"), "/");
  for (const fs::directory_entry& each : fs::directory_iterator(process / "fd")) {
    std::error_code closed;
    EXPECT_THAT(fs::read_symlink(each, closed).string(),
                testing::Not(ContainsRegex("/(passwd|out|err|inherited|start.lock)$")));
  }
}

TEST_F(OwnDaemon, LeavesWhenIdleAndComesBackForItsStore) {
  environment_["HONE_IDLE_EXIT"] = "1s";
  ASSERT_THAT(Hone(kTune), Exits(0));
  ASSERT_TRUE(Eventually([this] { return Daemon() == 0; }));
  EXPECT_THAT(Hone("lookup 8x8x8 --dtype f32 --device cpu"), Exits(0));
}

TEST_F(OwnDaemon, IsNotStartedForANamedServerNorToLookInAStoreThatIsAbsent) {
  EXPECT_THAT(Hone(StrCat("--server ", address_, " ", kTune)), Exits(1, "no daemon answers"));
  EXPECT_THAT(Hone("lookup 8x8x8"), Exits(1, "no daemon answers"));
  EXPECT_FALSE(fs::exists(folder_ / "hone"));
}

TEST_F(OwnDaemon, SaysWhyItCannotStart) {
  Write("hone/hone.db", "notes of another program");
  EXPECT_THAT(Hone(kTune), Exits(1, "is not a hone database"));
  EXPECT_EQ(Read("hone/hone.db"), "notes of another program");
}

TEST_F(OwnDaemon, NamesTheVariableThatKeepsItFromStarting) {
  environment_["HONE_IDLE_EXIT"] = "soon";
  EXPECT_THAT(Hone(kTune), Exits(1, "HONE_IDLE_EXIT: \"soon\" is not a duration"));
  environment_["XDG_STATE_HOME"] = folder_ / std::string(100, 'x');
  EXPECT_THAT(Hone(kTune), Exits(1, "too long for a socket; set XDG_STATE_HOME"));
  EXPECT_THAT(Hone("doctor").out, ContainsRegex("fault +daemon .*set XDG_STATE_HOME"));
}

TEST_F(OwnDaemon, DoctorFindsAHealthyHostSoundAndStartsNothing) {
  const Finished fresh = Hone("doctor");
  EXPECT_THAT(fresh, Exits(0));
  EXPECT_THAT(fresh.out, ContainsRegex("ok +CPU compiler .* compiles for "));
  EXPECT_THAT(fresh.out, HasSubstr("tuning will start one"));
  EXPECT_FALSE(fs::exists(folder_ / "hone"));
  ASSERT_THAT(Hone(kTune), Exits(0));
  EXPECT_THAT(Hone("doctor").out, HasSubstr("the daemon's store is sound"));
  kill(Daemon(), SIGTERM);
  ASSERT_TRUE(Eventually([this] { return Daemon() == 0; }));
  EXPECT_THAT(Hone("doctor").out, HasSubstr("hone.db is sound"));
}

TEST_F(OwnDaemon, DoctorFindsTheCompilerUnderAParentThatIgnoresItsChildren) {
  Shell(StrCat("HONE_SERVER= XDG_STATE_HOME=$PWD env --ignore-signal=CHLD ",
               Program("hone").string(), " doctor > out"));
  EXPECT_THAT(Read("out"), ContainsRegex("ok +CPU compiler"));
}

TEST_F(OwnDaemon, DoctorSaysHowToMendEachFault) {
  environment_["PATH"] = folder_;
  environment_["CUDA_VISIBLE_DEVICES"] = "-1";
  Write("hone/hone.db", std::string(4096, 'x'));
  const Finished broken = Hone("doctor");
  EXPECT_THAT(broken, Exits(1, "2 faults"));
  EXPECT_THAT(broken.out, ContainsRegex("fault +CPU compiler .*install g\\+\\+"));
  EXPECT_THAT(broken.out, ContainsRegex("fault +store .*hone.db"));
  EXPECT_THAT(Hone(StrCat("--server ", address_, " doctor")).out,
              ContainsRegex("fault +daemon .*start it"));
}

TEST_F(OwnDaemon, DoctorChecksTheBundleThatProgramsWouldUse) {
  environment_["HONE_BUNDLE"] = folder_ / "choices.hone";
  EXPECT_THAT(Hone("doctor").out, ContainsRegex("fault +bundle .*choices.hone.*unset HONE_BUNDLE"));
  ASSERT_THAT(Hone(kTune), Exits(0));
  ASSERT_THAT(Hone("export choices.hone"), Exits(0));
  EXPECT_THAT(Hone("doctor").out, ContainsRegex("ok +bundle +programs use the 1 choice in"));
}

}  // namespace
}  // namespace hone::test
