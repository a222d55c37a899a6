// Several daemons on a three-server NATS cluster.
#include <csignal>
#include <set>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "server/fleet/broker.h"
#include "server/fleet/subjects.h"
#include "tests/end_to_end/cluster.h"
#include "tests/fake_gpu/state.h"

namespace hone::test {
namespace {

using absl::StrCat;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;
using testing::SizeIs;

constexpr const char* kClass = "sm_90a/132/0";
constexpr const char* kTaken = R"(hone_fleet_tickets_total{event="taken"})";

class Fleet : public FleetOfNodes {
 protected:
  void SetUp() override { cluster_.StartAll(); }

  // Looks a problem up on the node for as long as the result is held. Each must hit.
  std::jthread KeepLookingUp(char node, const std::string& problem) const {
    return std::jthread([=, this](const std::stop_token& stop) {
      do {
        EXPECT_THAT(Hone(On(node, "lookup " + problem)), Exits(0));
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
      } while (!stop.stop_requested());
    });
  }

  static void ExpectChoices(Process& tune, size_t count) {
    const Finished finished = tune.Wait();
    ASSERT_THAT(finished, Exits(0));
    EXPECT_THAT(ParseJsonLines<v1::Choice>(finished.out),
                AllOf(SizeIs(count), Each(Property(&v1::Choice::match, v1::MATCH_EXACT))));
  }

  std::string ChoiceIn(char node, const std::string& space) const {
    return One<v1::Choice>(On(node, "tune 8x64x64 --dtype f32 --space simt:tile=" + space))
        .config()
        .text();
  }

  void ExpectAllServe(absl::string_view nodes, const std::string& choice) const {
    for (const char node : nodes)
      EXPECT_TRUE(Eventually([&] { return ChoicesOf(node)["8x64x64"] == choice; }))
          << node << " lacks " << choice;
  }

  bool HasJob(char node, const std::function<bool(const v1::Job&)>& test) const {
    return Eventually([&] { return std::ranges::any_of(All<v1::Job>(On(node, "jobs")), test); });
  }
};

TEST_F(Fleet, AWorkloadSpreadsAndEqualJobsMergeAndCancel) {
  StartNodes("abc");
  Hold("abc");
  const auto workload = StartHone(On('a', TuneLine(1, 9)));
  for (const char* node : {"a", "b", "c"}) AwaitHeld(node);
  EXPECT_TRUE(HasJob('a', [](const v1::Job& job) {
    return job.node() == "c" && job.state() == v1::JOB_STATE_SEARCHING;
  }));
  Release("abc");
  ExpectChoices(*workload, 9);
  Agreed("abc", 9);
  const auto taken = [this] {
    return MetricOf('a', kTaken) + MetricOf('b', kTaken) + MetricOf('c', kTaken);
  };
  EXPECT_EQ(taken(), 9);

  Hold("abc");
  const auto first = StartHone(On('a', TuneLine(20, 1)));
  AwaitHeld("abc");
  const auto twin = StartHone(On('b', TuneLine(20, 1)));
  EXPECT_TRUE(Eventually(
      [this] { return MetricOf('b', R"(hone_fleet_tickets_total{event="merged"})") == 1; }));
  Release("abc");
  ExpectChoices(*first, 1);
  ExpectChoices(*twin, 1);
  EXPECT_EQ(taken(), 10);
  Agreed("abc", 10);

  Hold("abc");
  const auto cancelled = StartHone(On('a', TuneLine(30, 20)));
  for (const char* node : {"a", "b", "c"}) AwaitHeld(node);
  cancelled->Signal(SIGINT);
  EXPECT_THAT(cancelled->Wait(), Exits(128 + SIGINT));
  for (const char node : {'a', 'b', 'c'})
    EXPECT_TRUE(Eventually([&] { return MetricOf(node, "hone_running_jobs") == 0; }));
  EXPECT_TRUE(Eventually([this] { return cluster_.MessagesIn(subjects::kJobsStream) == 0; }));
  Release("abc");
  EXPECT_THAT(Hone(On('b', "lookup 99x64x128 --dtype f64 --tune-on-miss")), Exits(3));
  Agreed("abc", 11);
}

TEST_F(Fleet, ANodeWithNoGpuAsksAndKilledNodesLoseNoJob) {
  StartNode('x', "--devices cpu", "honed");
  StartNodes("abc");
  AwaitConnected("x");
  std::vector<std::string> devices;
  // On a busy host, a node's entry can lapse for a moment.
  Eventually([&] {
    devices.clear();
    for (const v1::Device& device : All<v1::Device>(On('x', "devices")))
      devices.push_back(device.node() + " " + device.id());
    return devices.size() >= 4;
  });
  EXPECT_THAT(devices, ElementsAre("x cpu", StrCat("a ", kClass), StrCat("b ", kClass),
                                   StrCat("c ", kClass)));
  EXPECT_THAT(Hone(On('x', "tune 8x8x8 --device sm_80/108/80")), Exits(2, kClass));

  Hold("abc");
  const auto tune = StartHone(On('x', StrCat(TuneLine(1, 1), " --device ", kClass)));
  const char victim = AwaitHeld("abc");
  nodes_.erase(victim);
  Release("abc");
  const auto choice = ParseJsonLines<v1::Choice>(tune->Wait().out).at(0);
  EXPECT_THAT(choice.node(), AllOf(SizeIs(1), testing::Ne(std::string(1, victim))));
  EXPECT_EQ(choice.binary_hash(), "");
  EXPECT_EQ(All<v1::Job>(On('x', "jobs")).at(0).trials(), 2);

  // The node that accepted them dies too, with most of them not yet offered.
  StartNodes(std::string(1, victim));
  Agreed("abc", 1);  // Else a node might be held in verifying that, before any job is accepted.
  Hold("abc");
  const auto lost = StartHone(On('x', StrCat(TuneLine(2, 14), " --device ", kClass)));
  AwaitHeld("abc");
  StartNode('x', "--devices cpu", "honed");
  Release("abc");
  Agreed("abc", 15);
}

TEST_F(Fleet, ASpentTicketThatTheBrokerKeepsBlocksNoJob) {
  cluster_.KeepSpentTickets();
  StartNodes("a");
  for (int run = 1; run <= 2; ++run) {
    ExpectChoices(*StartHone(On('a', TuneLine(1, 1) + " --force")), 1);
    EXPECT_EQ(cluster_.MessagesIn(subjects::kJobsStream), 1);
    EXPECT_EQ(MetricOf('a', kTaken), run);
  }
}

TEST_F(Fleet, ASubscriptionCanEndWhileItsMessagesArrive) {
  std::shared_ptr<Broker> broker;
  ASSERT_TRUE(Eventually([&] {
    broker = Broker::Connect({.urls = absl::StrSplit(cluster_.urls(), ',')}).value_or(nullptr);
    return broker != nullptr;
  }));
  const std::string large(500'000, 'x');
  for (int round = 0; round < 200; ++round) {
    Broker::Subscription news = broker->Subscribe("news").value();
    for (int i = 0; i < 4; ++i) broker->Send("news", large);
    while (!news.Next()) ASSERT_FALSE(broker->closed());
  }
  EXPECT_TRUE(Eventually([&] { return broker->Announce("node", "").ok(); }));
}

TEST_F(Fleet, TheStreamsLeaderDiesInMidWorkload) {
  StartNodes("abc");
  ExpectChoices(*StartHone(On('b', TuneLine(1, 1))), 1);
  const std::jthread lookups = KeepLookingUp('b', "1x64x64 --dtype f32");
  for (const char* node : {"a", "b", "c"}) Write(StrCat(node, "/race_ms"), "200");
  Hold("abc");
  const auto workload = StartHone(On('a', TuneLine(2, 20)));
  AwaitHeld("abc");
  cluster_.Kill(cluster_.LeaderOf(subjects::kJobsStream));
  Release("abc");
  ExpectChoices(*workload, 20);
  Agreed("abc", 21);
  // The queue works again, and not only each node on its own.
  AwaitConnected("abc");
  Hold("a");
  const auto later = StartHone(On('a', TuneLine(40, 6)));
  EXPECT_TRUE(Eventually([this] { return ChoicesOf('b').size() >= 26; }));
  Release("a");
  ExpectChoices(*later, 6);
  Agreed("abc", 27);
}

TEST_F(Fleet, WithTheBrokerAwayNodesWorkAloneAndAgreeLater) {
  StartNodes("abc");
  ExpectAllServe("abc", ChoiceIn('a', "32x32x16"));
  const std::string second = ChoiceIn('b', "32x64x16");
  ExpectAllServe("abc", second);
  const std::jthread lookups = KeepLookingUp('a', "8x64x64 --dtype f32");
  Hold("abc");
  const auto stranded = StartHone(On('a', TuneLine(20, 5)));
  AwaitHeld("abc");
  cluster_.KillAll();
  Release("abc");
  ExpectChoices(*stranded, 5);
  EXPECT_THAT(Hone(On('a', "devices")), Exits(0, "broker is away"));

  // In ignorance of each other: a pin, a later choice, and a revocation.
  ASSERT_THAT(Hone(On('a', "pin 8x64x64 --dtype f32")), Exits(0));
  ChoiceIn('b', "64x64x16");
  constexpr const char* kTune = "tune 60x64x64 --dtype f32 --space simt:tile=32x32x16 --trials 1";
  const auto revoked = One<v1::Choice>(On('c', kTune));
  ASSERT_THAT(Hone(On('c', "revoke 60x64x64 --dtype f32")), Exits(0));
  ASSERT_EQ(One<v1::Choice>(On('a', kTune)).config().text(), revoked.config().text());
  EXPECT_TRUE(Eventually([this] { return MetricOf('b', "hone_fleet_unsent_records") > 0; }));
  cluster_.StartAll();
  ExpectAllServe("abc", second + " pinned");
  EXPECT_TRUE(Eventually([this] { return !ChoicesOf('a').contains("60x64x64"); }));
  Agreed("abc", 6);

  ASSERT_THAT(Hone(On('c', "revoke 8x64x64 --dtype f32")), Exits(0));
  EXPECT_NE(Agreed("abc", 6)["8x64x64"], second);
  ExpectChoices(*StartHone(On('c', TuneLine(40, 3))), 3);
  Agreed("abc", 9);
}

TEST_F(Fleet, LateNodesCatchUpEvenAfterTheBrokerLosesItsData) {
  devices_ = "0";
  StartFakeGpuDaemon("--db a/hone.db");
  ExpectChoices(*StartHone(TuneLine(1, 3)), 3);
  ASSERT_THAT(Hone("pin 2x64x64 --dtype f32"), Exits(0));
  daemon_.reset();
  StartNodes("ab");
  EXPECT_THAT(Agreed("ab", 3)["2x64x64"], HasSubstr("pinned"));

  nodes_.erase('b');
  ASSERT_THAT(Hone(On('a', "pin --release 2x64x64 --dtype f32")), Exits(0));
  ASSERT_THAT(Hone(On('a', "revoke 3x64x64 --dtype f32")), Exits(0));
  cluster_.KillAll();
  cluster_.EraseData();
  cluster_.StartAll();
  StartNodes("bc");
  EXPECT_THAT(Agreed("abc", 2)["2x64x64"], testing::Not(HasSubstr("pinned")));
  EXPECT_THAT(Hone(On('c', "check")), Exits(0));
}

TEST_F(Fleet, AChoiceOutlivesItsAuthorAndTheBrokersData) {
  StartNodes("a");
  ExpectChoices(*StartHone(On('a', TuneLine(1, 2))), 2);
  ASSERT_THAT(Hone(On('a', "pin 2x64x64 --dtype f32")), Exits(0));
  StartNodes("b");
  const auto choices = Agreed("ab", 2);
  nodes_.erase('a');
  cluster_.KillAll();
  cluster_.EraseData();
  cluster_.StartAll();
  StartNodes("c");
  EXPECT_EQ(Agreed("bc", 2), choices);
}

TEST_F(Fleet, MessagesThatComeTwiceOrLateOrMalformedChangeNothing) {
  StartNodes("ab");
  const std::string first = ChoiceIn('a', "32x32x16");
  ExpectAllServe("ab", first);
  EXPECT_TRUE(Eventually([this] { return cluster_.MessagesIn(subjects::kResultsStream) == 2; }));
  const auto [subject, early] = cluster_.LastOf(subjects::kResultsStream);
  Hold("ab");
  const auto tune = StartHone(On('a', TuneLine(1, 1)));
  AwaitHeld("ab");
  const auto [ticket_subject, ticket] = cluster_.LastOf(subjects::kJobsStream);
  Release("ab");
  ExpectChoices(*tune, 1);
  ChoiceIn('b', "32x64x16");
  ASSERT_THAT(Hone(On('b', "revoke 8x64x64 --dtype f32")), Exits(0));
  ASSERT_THAT(Hone(On('b', "tune 8x64x64 --dtype f32 --space simt:tile=64x64x16")), Exits(0));
  const auto before = Agreed("ab", 2);

  fleet::Record newer;
  ASSERT_TRUE(newer.ParseFromString(early));
  newer.mutable_entries(0)->set_stamp(uint64_t{1} << 60);
  v1::Problem::GetReflection()->MutableUnknownFields(newer.mutable_problem())->AddVarint(999, 1);
  int count = 0;
  for (const std::string& bytes :
       {early, early, std::string("\xff no record"), std::string(), newer.SerializeAsString()}) {
    cluster_.Store(StrCat(subject, ++count), bytes);
  }
  cluster_.Store(ticket_subject, ticket);
  cluster_.Store(ticket_subject + "x", "\xff no ticket");
  for (const char node : {'a', 'b'}) {
    EXPECT_TRUE(Eventually(
        [&] { return MetricOf(node, R"(hone_fleet_records_total{event="unreadable"})") >= 3; }));
  }
  EXPECT_TRUE(Eventually([this] { return cluster_.MessagesIn(subjects::kJobsStream) == 0; }));
  EXPECT_EQ(Agreed("ab", 2), before);
  StartNodes("c");
  EXPECT_EQ(Agreed("abc", 2), before);
}

TEST_F(Fleet, ABusyNodeServesWhatItHadAndHandsJobsOn) {
  StartNodes("ab");
  const std::string first = ChoiceIn('a', "32x32x16");
  ExpectAllServe("ab", first);
  Write("b/other_processes", "1");
  Write("b/busy_percent", "90");
  const std::string second = ChoiceIn('a', "32x64x16");
  EXPECT_TRUE(HasJob('b', [](const v1::Job& job) {
    return job.state() == v1::JOB_STATE_WAITING && job.caller().name() == "fleet";
  }));
  ExpectChoices(*StartHone(On('a', TuneLine(1, 4))), 4);
  EXPECT_THAT(ChoicesOf('b'), ElementsAre(testing::Pair("8x64x64", first)));
  Write("b/other_processes", "0");
  Write("b/busy_percent", "0");
  EXPECT_EQ(Agreed("ab", 5)["8x64x64"], second);
}

TEST_F(Fleet, LongJobsStarveNoCallAndAJobThatNobodyTakesSaysSo) {
  StartNode('x', "--devices cpu --turn 300ms", "honed");
  StartNodes("a", "--devices 0 --turn 300ms");
  AwaitConnected("x");
  Write("a/trial_ms", "500");
  const std::string device = StrCat(" --device ", kClass);
  const auto workload = StartHone(
      On('x',
         StrCat(absl::StrReplaceAll(TuneLine(100, 20), {{"--trials 2", "--exhaustive"}}), device)));
  EXPECT_TRUE(Eventually([this] { return MetricOf('a', kTaken) >= 1; }));
  const double taken = MetricOf('a', kTaken);
  const auto other = StartHone(On('x', "tune 200x64x64 --dtype f32 --exhaustive" + device));
  EXPECT_TRUE(Eventually([&] { return MetricOf('a', kTaken) > taken; }));
  ExpectChoices(*StartHone(On('x', TuneLine(1, 2) + device)), 2);
  EXPECT_TRUE(workload->Running() && other->Running());

  nodes_.erase('a');
  const auto orphan = StartHone(On('x', TuneLine(5, 1) + device));
  EXPECT_TRUE(HasJob('x', [](const v1::Job& job) {
    return absl::StrContains(job.detail(), "no node has taken it");
  }));
}

TEST_F(Fleet, AConfigThatIsWrongOnANodeDoesNotComeBackAsTheNearest) {
  StartNodes("ab");
  const std::string config = ChoiceIn('a', "32x32x16");
  ExpectAllServe("ab", config);
  nodes_.erase('b');
  Write("b/wrong", config);
  ASSERT_THAT(Hone(On('a', "tune 9x64x64 --dtype f32 --space " + config)), Exits(0));
  StartNodes("b");
  EXPECT_TRUE(
      Eventually([this] { return Hone(On('b', "lookup 9x64x64 --dtype f32")).status == 3; }));
  EXPECT_THAT(Hone(On('b', "check")), Exits(0));

  // The verdict is the node's own, and lasts until its next start.
  std::filesystem::remove(folder_ / "b/wrong");
  StartNodes("b");
  EXPECT_EQ(Agreed("ab", 2)["9x64x64"], config);
}

TEST_F(Fleet, AJobThatKeepsKillingWorkersOrNodesEndsWithItsReason) {
  StartNode('x', "--devices cpu", "honed");
  StartNodes("ab");
  AwaitConnected("x");
  for (const char* file : {"a/fatal", "b/fatal"}) Write(file, "");
  EXPECT_THAT(Hone(On('x', StrCat("tune 8x8x8 --device ", kClass))),
              Exits(1, "cannot set the problem up"));

  nodes_.erase('b');
  std::filesystem::remove(folder_ / "a/fatal");
  Hold("a");
  StartNodes("a");
  const auto tune = StartHone(On('x', StrCat("tune 9x8x8 --device ", kClass)));
  for (int death = 0; death < 4; ++death) {
    AwaitHeld("a");
    nodes_.erase('a');
    EXPECT_TRUE(Eventually([this] {
      Hold("a");
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      return !exists(folder_ / "a" / fake_gpu::kUuids[0]);
    }));
    StartNode('a');
  }
  EXPECT_THAT(tune->Wait(), Exits(1, "4 nodes died or fell silent"));
}

// These nodes really compile and verify. One is a later version, with families that the other
// lacks.
TEST_F(Fleet, WrongAndUnknownConfigsAreNeverServed) {
  StartNode('a', "--devices cpu", "honed-planted");
  StartNodes("b", "--devices cpu", "honed");
  AwaitConnected("a");
  constexpr const char* kProblem = "16x16x16 --dtype f32";
  const auto good =
      One<v1::Choice>(On('b', StrCat("tune ", kProblem, " --families cpu --trials 2")));
  Agreed("ab", 1);
  EXPECT_TRUE(Eventually([this] { return cluster_.MessagesIn(subjects::kResultsStream) == 2; }));
  const auto [subject, bytes] = cluster_.LastOf(subjects::kResultsStream);
  fleet::Record record;
  ASSERT_TRUE(record.ParseFromString(bytes));
  EXPECT_EQ(record.entries(0).choice().binary_hash(), "");
  record.mutable_entries(0)->mutable_choice()->mutable_config()->set_text("planted:flaw=short_k");
  record.mutable_entries(0)->mutable_choice()->set_binary_hash(good.binary_hash());
  record.mutable_entries(0)->set_stamp(uint64_t{1} << 60);
  record.mutable_entries(0)->set_pins(1);
  cluster_.Store(subject + "x", record.SerializeAsString());
  for (const char node : {'a', 'b'}) {
    EXPECT_TRUE(Eventually(
        [&] { return MetricOf(node, R"(hone_fleet_records_total{event="rejected"})") == 1; }));
    ExpectRunIsRight(kProblem, On(node, ""));
  }
  EXPECT_EQ(Agreed("ab", 1)["16x16x16"], good.config().text());
  EXPECT_THAT(Hone(On('a', StrCat("trials ", kProblem))).out,
              testing::ContainsRegex("wrong .*planted:flaw=short_k"));

  // Only the later version can take this job, or serve its result.
  for (const char* m : {"8", "9"}) {
    EXPECT_EQ(One<v1::Choice>(On('a', StrCat("tune ", m, "x16x16 --dtype f32 --families narrow")))
                  .config()
                  .family(),
              "narrow");
  }
  EXPECT_THAT(ChoicesOf('b'), SizeIs(1));
}

}  // namespace
}  // namespace hone::test
