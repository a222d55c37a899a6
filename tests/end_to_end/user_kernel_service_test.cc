// A user's kernel in the daemon: who may send it, where it is kept, and how far it travels.
#include <csignal>

#include "absl/strings/str_cat.h"
#include "tests/end_to_end/cluster.h"
#include "tests/end_to_end/raw_call.h"
#include "tests/end_to_end/user_kernels.h"

namespace hone::test {
namespace {

using std::filesystem::perms;
using ::testing::IsEmpty;
using ::testing::SizeIs;

using SentKernel = WithKernel<EndToEnd>;

TEST_F(SentKernel, TakesARightOfItsOwn) {
  std::string tokens;
  for (const auto& [name, role] :
       {std::pair("reader", "read"), std::pair("listed-reader", "read"), std::pair("ann", "tune"),
        std::pair("listed", "tune"), std::pair("root", "admin")}) {
    const std::string token = absl::StrCat("secret-of-", name, "-0123456789");
    absl::StrAppend(&tokens, name, " ", role, " ", token, "\n");
    Write(name, token);
  }
  Write("tokens", tokens);
  Save({.variants = "[0]"});
  StartDaemon("--tokens tokens --allow-source listed,listed-reader");
  for (const char* verb : {"tune", "bench"}) {
    const auto as = [&](const char* name) {
      return Hone(absl::StrCat("--token-file ", name, " ", verb, kKernel));
    };
    EXPECT_THAT(as("reader"), Exits(1, "needs the tune role"));
    EXPECT_THAT(as("listed-reader"), Exits(1, "needs the tune role"));
    EXPECT_THAT(as("ann"), Exits(1, "--allow-source"));
    EXPECT_THAT(as("listed"), Exits(0));
    EXPECT_THAT(as("root"), Exits(0));
  }
  EXPECT_THAT(Hone("bench" + kKernel), Exits(0)) << "The daemon's own user needs no token.";
  EXPECT_THAT(Hone("--token-file reader lookup" + kKernel), Exits(0));
  ASSERT_THAT(Hone("--token-file root tune --force" + kKernel), Exits(0));
  EXPECT_THAT(Hone("--token-file listed tune --atol 1" + kKernel), Exits(1, "that root made"));

  // Jobs show their uploads to every caller.
  v1::TuneRequest again;
  *again.add_problems() = All<v1::Job>("jobs").at(0).problem();
  EXPECT_EQ(
      RawCall(address_, "/hone.v1.Tuner/Tune", again.SerializeAsString(), {.token = Read("ann")})
          .status()
          .code(),
      absl::StatusCode::kPermissionDenied);
}

TEST_F(SentKernel, IsRefusedFromAnAnonymousCaller) {
  Save({});
  StartDaemon("--listen 127.0.0.1:0 --allow-source anonymous");
  EXPECT_THAT(
      Hone("--server 127.0.0.1:" + Announced("listening on 127.0.0.1:") + " tune" + kKernel),
      Exits(1, "anonymous has neither"));
}

TEST_F(SentKernel, ReachesAnOlderClientWhichCanThenSayWhyItRefuses) {
  Save({.variants = "[0]"});
  StartDaemon();
  v1::LookupRequest request;
  *request.add_problems() = One<v1::Choice>("tune" + kKernel).problem();
  request.set_plan_version(2);
  v1::LookupResponse response;
  ASSERT_TRUE(response.ParseFromString(
      RawCall(address_, "/hone.v1.Tuner/Lookup", request.SerializeAsString(), {}).value()));
  EXPECT_EQ(response.choices(0).match(), v1::MATCH_EXACT);
}

TEST_F(SentKernel, IsKeptPrivatelyUntilItsResumedJobEnds) {
  Save({.body = R"(while (VARIANT == 2 && access("gate", F_OK) != 0) usleep(1000);
                   for (int i = 0; i < n; ++i) out[i] = 2 * in[i];)",
        .variants = "[0, 1, 2]",
        .head = "#include <unistd.h>",
        .check = kByReference});
  StartDaemon();
  const auto tune = StartHone("tune --budget 10m" + kKernel);
  ASSERT_TRUE(Eventually([&] { return !All<v1::Trial>("trials" + kKernel).empty(); }));
  daemon_->Signal(SIGKILL);
  EXPECT_THAT(tune->Wait(), Exits(1, "lost honed"));
  const std::filesystem::path uploads = database_.string() + "-kernels";
  EXPECT_EQ(std::filesystem::status(uploads).permissions(), perms::owner_all);

  Write("gate", "");
  StartDaemon("--idle-timeout 100ms");
  ASSERT_TRUE(Eventually([&] { return Hone("lookup" + kKernel).status == 0; }));
  EXPECT_THAT(All<v1::Trial>("trials" + kKernel), SizeIs(3));
  EXPECT_TRUE(Eventually([&] { return !exists(uploads); }));
}

TEST_F(SentKernel, LeavesNoFileAfterAPrivateDaemon) {
  Save({.variants = "[0]"});
  ASSERT_THAT(Hone("--local --db own.db tune" + kKernel), Exits(0));
  EXPECT_FALSE(exists(folder_ / "own.db-kernels"));
}

TEST_F(SentKernel, CanBeTunedForEnergy) {
  Save({.variants = "list(range(12))", .language = "CUDA"});
  StartFakeGpuDaemon();
  const auto fastest = One<v1::Choice>("tune" + kKernel);
  const auto thrifty = One<v1::Choice>("tune --objective energy:500" + kKernel);
  EXPECT_EQ(thrifty.energy().fastest().config().text(), fastest.config().text());
  EXPECT_LT(thrifty.energy().thriftiest().joules(), thrifty.energy().fastest().joules());
}

using KernelInFleet = WithKernel<FleetOfNodes>;

TEST_F(KernelInFleet, StaysOnItsNode) {
  Save({.language = "CUDA"});
  cluster_.StartAll();
  StartNodes("ab");
  StartNodes("c", "--devices cpu", "honed");
  EXPECT_THAT(Hone(On('c', "tune --device sm_90a/132/0" + kKernel)), Exits(2, "does not travel"));
  EXPECT_EQ(One<v1::Choice>(On('a', "tune" + kKernel)).node(), "");
  EXPECT_THAT(All<v1::Job>(On('b', "jobs")), IsEmpty());

  // Once a later choice has reached the other node, the kernel's would have.
  ASSERT_THAT(Hone(On('a', TuneLine(1, 1))), Exits(0));
  EXPECT_TRUE(Eventually([&] { return !ChoicesOf('b').empty(); }));
  EXPECT_THAT(ChoicesOf('b'), SizeIs(1));
  EXPECT_THAT(Hone(On('b', "lookup" + kKernel)), Exits(3));
}

}  // namespace
}  // namespace hone::test
