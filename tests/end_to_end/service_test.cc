// honed as other programs meet it: over TCP, through gRPC's standard services, and by its metrics.
#include <csignal>
#include <future>

#include "absl/strings/str_cat.h"
#include "client/lib/connection.h"
#include "tests/end_to_end/harness.h"
#include "tests/end_to_end/raw_call.h"

namespace hone::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using Service = EndToEnd;

TEST_F(Service, AnswersHealthChecksAndReflection) {
  StartDaemon();
  const std::string serving = "\x08\x01";
  EXPECT_EQ(RawCall(address_, "/grpc.health.v1.Health/Check", "").value(), serving);
  const std::string list_services = "\x3a\x01*";
  EXPECT_THAT(RawCall(address_, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
                      list_services)
                  .value(),
              HasSubstr("hone.v1.Tuner"));
}

TEST_F(Service, KeepsProtobufsComplaintsAboutARequestOutOfItsLog) {
  StartDaemon();
  const std::string hash_that_is_not_utf8 = "\x0a\x01\xff";
  EXPECT_FALSE(RawCall(address_, "/hone.v1.Tuner/FetchPlan", hash_that_is_not_utf8).ok());
  EXPECT_THAT(daemon_->Err(), Not(HasSubstr("UTF-8")));
}

TEST_F(Service, ServesOverTcpDespiteAProxySetting) {
  StartDaemon("--listen 127.0.0.1:0");
  // The metrics port stands in for the proxy: it would not pass the call on.
  environment_["http_proxy"] = "http://" + Announced("metrics on ");
  environment_["no_proxy"] = "localhost";
  environment_["HONE_SERVER"] = Announced("listening on ");
  EXPECT_EQ(One<v1::Choice>("tune 8x8x8 --trials 2").match(), v1::MATCH_EXACT);
  ExpectRunIsRight("8x8x8");
}

TEST_F(Service, AClientWaitsForADaemonThatIsStarting) {
  auto connection =
      std::async([this] { return Connection::Open(address_, {}, {kPatience}).status(); });
  StartDaemon();
  EXPECT_EQ(connection.get(), absl::OkStatus());
}

TEST_F(Service, ChecksRequestsThatTheCommandLineWouldNeverSend) {
  StartDaemon();
  const std::unique_ptr<Connection> connection =
      Connection::Open(address_, {}, {kPatience}).value();
  v1::TuneRequest request;
  request.add_problems()->set_m(8);
  request.add_problems()->set_n(-8);
  const absl::Status status = connection->Tune(request, [](const auto&) { ADD_FAILURE(); });
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
  EXPECT_THAT(std::string(status.message()), HasSubstr("n: -8 is negative"));
  EXPECT_TRUE(absl::IsNotFound(connection->FetchBinary(std::string(64, 'a')).status()));
  EXPECT_TRUE(connection->ListJobs().value().empty());
}

TEST_F(Service, MetricsCountTheWorkAndNameNoProblem) {
  StartDaemon();
  ASSERT_THAT(Hone("lookup 1237x8x8"), Exits(3));
  ASSERT_THAT(Hone("tune 1237x8x8 --trials 2"), Exits(0));
  ASSERT_THAT(Hone("lookup 1237x8x8"), Exits(0));
  ASSERT_THAT(Hone("lookup 1236x8x8"), Exits(0));
  for (const char* match : {"none", "exact", "nearest"}) {
    EXPECT_EQ(Metric(absl::StrCat("hone_lookups_total{match=\"", match, "\"}")), 1) << match;
  }
  EXPECT_EQ(Metric("hone_trials_total"), All<v1::Trial>("trials 1237x8x8").size());
  EXPECT_EQ(Metric("hone_choice_speedup_ratio_count"), 1);
  EXPECT_EQ(Metric("hone_queued_jobs"), 0);
  EXPECT_GE(Metric("hone_rpcs_total"), 4);
  EXPECT_GT(Metric("hone_compile_duration_seconds_sum"), 0);
  EXPECT_GT(Metric("hone_measure_duration_seconds_sum"), 0);
  EXPECT_THAT(MetricsPage(), AllOf(HasSubstr("# HELP hone_trials_total"), Not(HasSubstr("1237x"))));
}

TEST_F(Service, LogsPairsWithTheJobsId) {
  StartDaemon();
  ASSERT_THAT(Hone("tune 8x8x8 --trials 2 --epilogue relu"), Exits(0));
  EXPECT_THAT(daemon_->Err(),
              testing::ContainsRegex(
                  R"re(time=[-0-9T:.]+Z level=info device=cpu job=1 caller=uid:[0-9]+ )re"
                  R"re(problem="8x8x8 [^"]*" message="chose cpu:[^"]*")re"));
}

TEST_F(Service, SigtermLeavesOnlyTheDatabase) {
  StartDaemon();
  ASSERT_THAT(Hone("tune 8x8x8 --trials 2"), Exits(0));
  daemon_->Signal(SIGTERM);
  EXPECT_THAT(daemon_->Wait(), Exits(0));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "test.sock"));
  EXPECT_FALSE(std::filesystem::exists(database_.string() + "-wal"));
}

}  // namespace
}  // namespace hone::test
