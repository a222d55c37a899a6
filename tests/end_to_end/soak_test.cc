// 64 clients on loopback that look up, tune, cancel and send nonsense. $HONE_SOAK_SECONDS sets for
// how long; from a minute on, the daemon's memory must stay level too.
#include <algorithm>
#include <atomic>
#include <csignal>
#include <random>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/lib/connection.h"
#include "tests/end_to_end/harness.h"
#include "tests/end_to_end/raw_call.h"

namespace hone::test {
namespace {

constexpr int kClients = 64;

// Now and then, changed bytes make a valid request to pin.
void ExpectSoundEnd(const absl::Status& status) {
  EXPECT_TRUE(status.ok() || absl::IsCancelled(status) ||
              (absl::IsFailedPrecondition(status) &&
               absl::StrContains(status.message(), "choice is pinned")))
      << status;
}

class Client {
 public:
  Client(std::string address, int seed) : address_(std::move(address)), random_(seed) {}

  void Act() {
    const auto opened = Connection::Open(address_, {}, {kPatience});
    ASSERT_EQ(opened.status(), absl::OkStatus());
    Connection& connection = **opened;
    const unsigned kind = random_() % 16;
    if (kind < 9) {
      v1::LookupRequest request;
      for (int i = 0; i < 8; ++i) *request.add_problems() = SomeProblem();
      request.set_tune_on_miss(kind == 0);
      EXPECT_EQ(connection.Lookup(request).status(), absl::OkStatus());
    } else if (kind < 12) {
      Tune(connection);
    } else if (kind < 13) {
      const std::vector<v1::Job> jobs = connection.ListJobs().value();
      if (!jobs.empty())
        connection.CancelJob(jobs[random_() % jobs.size()].id()).status().IgnoreError();
    } else {
      SendNonsense();
    }
  }

 private:
  v1::Problem SomeProblem() {
    v1::Problem problem;
    problem.set_m(static_cast<int>(1 + random_() % 16));
    problem.set_n(static_cast<int>(1 + random_() % 4));
    problem.set_k(8);
    problem.set_a_dtype("f32");
    return problem;
  }

  // Most leave before their turn.
  void Tune(Connection& connection) {
    v1::TuneRequest request;
    *request.add_problems() = SomeProblem();
    request.mutable_options()->add_families("narrow");
    request.mutable_options()->set_force(true);
    const bool leaves = random_() % 16 != 0;
    const absl::Status status = connection.Tune(request, [&](const v1::TuneResponse& response) {
      if (leaves) connection.Cancel();
      const v1::Failure& failure = response.failure();
      ExpectSoundEnd({static_cast<absl::StatusCode>(failure.code()), failure.message()});
    });
    ExpectSoundEnd(status);
  }

  // A real request with some of its bytes changed, for any method.
  void SendNonsense() {
    v1::TuneRequest request;
    SomeProblem().Swap(request.add_problems());
    request.mutable_options()->add_spaces("unknown:a=1..3");
    request.mutable_problems(0)->set_epilogue("D = gleu(acc)");
    std::string bytes = request.SerializeAsString();
    for (unsigned i = random_() % 4; i > 0; --i)
      bytes[random_() % bytes.size()] = static_cast<char>(random_());
    const auto& service = *v1::TuneRequest::descriptor()->file()->service(0);
    const std::string& method =
        service.method(static_cast<int>(random_() % service.method_count()))->name();
    const absl::Status status = RawCall(address_, "/hone.v1.Tuner/" + method, bytes).status();
    EXPECT_FALSE(absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) << status;
  }

  const std::string address_;
  std::mt19937 random_;
};

class Soak : public EndToEnd {
 protected:
  std::filesystem::path Proc() const { return absl::StrCat("/proc/", daemon_->pid()); }

  int64_t Descriptors() const {
    return std::distance(std::filesystem::directory_iterator(Proc() / "fd"), {});
  }

  int64_t ResidentKib() const {
    const std::string status = Read(Proc() / "status");
    return std::stoll(status.substr(status.find("VmRSS:") + 6));
  }

  // Keeps the clients at work until `is_over`, and returns the daemon's median memory meanwhile.
  // One reading varies by 5% with the number of threads that gRPC has at that moment.
  int64_t Load(absl::FunctionRef<bool()> is_over) {
    const std::string address = Announced("listening on ");
    std::vector<std::jthread> clients;
    for (int i = 0; i < kClients; ++i) {
      clients.emplace_back([this, address, seed = ++seeds_](const std::stop_token& stop) {
        Client client(address, seed);
        do {
          client.Act();
          ++actions_;
        } while (!stop.stop_requested() && !HasFailure());
      });
    }
    std::vector<int64_t> readings_kib;
    do {
      absl::SleepFor(absl::Milliseconds(100));
      readings_kib.push_back(ResidentKib());
    } while (!is_over() && !HasFailure());
    for (std::jthread& client : clients) client.request_stop();
    std::ranges::sort(readings_kib);
    return readings_kib[readings_kib.size() / 2];
  }

  int seeds_ = 0;
  std::atomic<int64_t> actions_ = 0;
};

TEST_F(Soak, EndsWithNoCrashAndLevelMemoryAndDescriptors) {
  constexpr int kRounds = 5;
  // SQLite opens its journal late, and gRPC's pollers keep a few.
  constexpr int kSpareDescriptors = 16;
  // The list of recent jobs and the heap reach their full size after some 20,000 actions, however
  // long the host takes over them.
  constexpr int64_t kWarmUpActions = 30'000;
  const absl::Duration time = absl::Seconds(NumberOr("HONE_SOAK_SECONDS", 3));
  const bool checks_memory = time >= absl::Minutes(1);
  StartPlantedDaemon(
      "--listen 127.0.0.1:0 --idle-timeout 500ms --max-budget 20ms --log-level error");
  const int64_t idle_descriptors = Descriptors();
  if (checks_memory) Load([this] { return actions_ >= kWarmUpActions; });
  std::vector<int64_t> memory_kib;
  for (int round = 0; round < kRounds; ++round) {
    const absl::Time end = absl::Now() + time / kRounds;
    memory_kib.push_back(Load([end] { return absl::Now() >= end; }));
    std::cout << actions_ << " actions, "
              << Metric("hone_jobs_total{device=\"cpu\",state=\"done\"}")
              << " jobs done: " << memory_kib.back() << " KiB, " << Descriptors()
              << " descriptors\n";
  }
  EXPECT_TRUE(Eventually([&] { return Descriptors() <= idle_descriptors + kSpareDescriptors; }))
      << Descriptors() << " from " << idle_descriptors;
  if (checks_memory) {
    const int64_t first_two_kib = memory_kib[0] + memory_kib[1];
    EXPECT_LE(memory_kib[kRounds - 2] + memory_kib[kRounds - 1], first_two_kib * 21 / 20)
        << testing::PrintToString(memory_kib);
  }
  daemon_->Signal(SIGTERM);
  EXPECT_THAT(daemon_->Wait(), Exits(0));
}

}  // namespace
}  // namespace hone::test
