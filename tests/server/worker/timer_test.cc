// The timing method, on a device whose clock is made up.
#include "server/worker/timer.h"

#include <gmock/gmock.h>

#include <set>

#include <atomic>
#include <cmath>
#include "server/worker/gpu_lock.h"
#include "server/worker/workbench.h"
#include "tests/server/worker/test_problems.h"

namespace hone {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::SizeIs;

struct Logged {
  double time_us;
  Address a;
};

// Each call takes a set time, and each burst pays the overhead of a launch.
class PaperTestbed final : public Testbed {
 public:
  static constexpr double kOverheadUs = 5;

  Driver& driver() override { return cpu_->driver(); }
  Reference& reference() override { return cpu_->reference(); }
  const TestbedLimits& limits() const override { return limits_; }
  absl::StatusOr<std::shared_ptr<void>> Claim() override { return cpu_->Claim(); }
  absl::StatusOr<std::vector<std::string>> VendorConfigs(const Problem& problem) override {
    return cpu_->VendorConfigs(problem);
  }
  void Observe(v1::Conditions& conditions) override { conditions.set_other_users(1); }

  std::optional<double> Joules() const override { return std::floor(joules); }

  absl::StatusOr<Stopwatch> MakeStopwatch(const Burst& burst) override {
    return [this, burst]() -> absl::StatusOr<double> {
      bursts.emplace_back();
      HONE_RETURN_IF_ERROR(burst.Enqueue(burst.warm_up_calls + burst.timed_calls, nullptr));
      return kOverheadUs + stall_us() +
             static_cast<double>(burst.timed_calls) * bursts.back().back().time_us;
    };
  }

  std::vector<std::vector<Logged>> bursts = {{}};
  std::atomic<double> joules = 0;
  std::function<double()> stall_us = [] { return 0; };

 private:
  std::unique_ptr<Testbed> cpu_ = OpenCpuTestbed();
  TestbedLimits limits_{
      .memory_bytes = 1 << 30, .l2_bytes = 1 << 20, .max_calls = 384, .trial_span_us = 500};
};

class PaperRunner final : public Runner {
 public:
  PaperRunner(PaperTestbed& testbed, double time_us) : testbed_(testbed), time_us_(time_us) {}

  int64_t ScratchBytes(const Call& /*call*/) const override { return 0; }

  absl::Status Run(const Call& call, Stream /*stream*/) const override {
    testbed_.bursts.back().push_back({time_us_, call.tensors[kOperandA].address});
    testbed_.joules += time_us_ * 500e-6;  // At 500 W.
    return absl::OkStatus();
  }

 private:
  PaperTestbed& testbed_;
  double time_us_;
};

class Timing : public testing::Test {
 protected:
  std::vector<double> Trial(const char* shape, double time_us, double best_us) {
    const auto workbench = Workbench::Create(testbed_, TestProblem(shape)).value();
    return Timer(testbed_).Trial(CallsOf(*workbench, {time_us}).front(), best_us).value();
  }

  std::vector<Calls> CallsOf(Workbench& workbench, const std::vector<double>& times_us) {
    std::vector<Calls> calls;
    calls.reserve(times_us.size());
    for (const double time_us : times_us)
      calls.push_back(workbench.CallsOf(std::make_shared<PaperRunner>(testbed_, time_us)));
    return calls;
  }

  PaperTestbed testbed_;
};

// The counter moves by whole joules. Leaving the untimed calls out would add a half.
TEST_F(Timing, EnergyIsThatOfOneCall) {
  using std::chrono::milliseconds;
  const auto workbench = Workbench::Create(testbed_, TestProblem("1x256x256")).value();
  const google::protobuf::RepeatedField<double> joules =
      Timer(testbed_)
          .Meter(CallsOf(*workbench, {10, 100}), 7,
                 {milliseconds(0), milliseconds(50), milliseconds(60'000)})
          .value()
          .joules();
  ASSERT_THAT(joules, SizeIs(14));
  const auto median = [&joules](int first) {
    std::vector<double> own(joules.begin() + first, joules.begin() + first + 7);
    std::ranges::sort(own);
    return own[3];
  };
  EXPECT_NEAR(median(0), 5e-3, 1.2e-3);
  EXPECT_NEAR(median(7), 50e-3, 12e-3);
}

TEST(PowerMeter, SaysWhenTheCounterIsStuck) {
  using std::chrono::milliseconds;
  EXPECT_THAT(ErrorOf(MeasureWatts([] { return 7.0; },
                                   {milliseconds(0), milliseconds(1), milliseconds(5)})),
              testing::HasSubstr("does not move"));
}

TEST_F(Timing, AShortKernelIsNotTimedByItsLaunch) {
  EXPECT_THAT(Trial("1x256x256", 2, 0), Each(DoubleNear(2, 0.04)));
}

TEST_F(Timing, AClearLoserIsSampledOnce) {
  EXPECT_THAT(Trial("64x64x64", 100, 10), SizeIs(1));
  EXPECT_GE(Trial("64x64x64", 100, 99).size(), 3);
}

TEST_F(Timing, AVerySlowLoserIsCalledOnce) {
  EXPECT_THAT(Trial("64x64x64", 50000, 1000), SizeIs(1));
  EXPECT_THAT(testbed_.bursts, SizeIs(2));
  EXPECT_THAT(testbed_.bursts.back(), SizeIs(1));
}

TEST_F(Timing, CopiesThatAreTooFewToLeaveTheCacheAreUsedOnceInASample) {
  Trial("4x4x4", 0.1, 0);
  std::set<Address> copies;
  for (const Logged& call : testbed_.bursts.back()) EXPECT_TRUE(copies.insert(call.a).second);
  EXPECT_THAT(copies, SizeIs(testbed_.limits().max_calls));
}

TEST_F(Timing, ARaceTakesOneSampleOfEachInEveryRoundInChangingOrder) {
  constexpr size_t kRounds = 30;
  const std::vector<double> times_us = {300, 100, 200};
  const auto workbench = Workbench::Create(testbed_, TestProblem("64x64x64")).value();
  const RaceResult result =
      Timer(testbed_).Race(CallsOf(*workbench, times_us), kRounds, false).value();

  for (size_t i = 0; i < times_us.size(); ++i) {
    EXPECT_THAT(result.times_us[i], SizeIs(kRounds));
    EXPECT_THAT(result.times_us[i], Each(DoubleNear(times_us[i], times_us[i] / 100)));
  }
  std::set<std::vector<double>> orders;
  for (auto burst = testbed_.bursts.end() - 3 * kRounds; burst != testbed_.bursts.end();
       burst += 3) {
    const std::vector<double> order = {burst[0][0].time_us, burst[1][0].time_us,
                                       burst[2][0].time_us};
    EXPECT_THAT(order, testing::UnorderedElementsAreArray(times_us));
    orders.insert(order);
  }
  EXPECT_GT(orders.size(), 1);
  EXPECT_EQ(result.conditions.other_users(), 1);
}

// As on a busy CPU, where another process takes a time slice out of every fifth sample.
TEST_F(Timing, StallsDoNotChangeTheWinnerOrItsTime) {
  testbed_.stall_us = [samples = 0]() mutable { return ++samples % 5 == 0 ? 4000 : 0; };
  const std::vector<double> times_us = {103, 100};
  const auto workbench = Workbench::Create(testbed_, TestProblem("64x64x64")).value();
  RaceResult result = Timer(testbed_).Race(CallsOf(*workbench, times_us), 21, false, 7).value();
  for (size_t i = 0; i < times_us.size(); ++i) {
    std::vector<double>& samples = result.times_us[i];
    std::ranges::sort(samples);
    EXPECT_NEAR(samples[samples.size() / 2], times_us[i], 1);
  }
  EXPECT_GT(std::max(result.times_us[0].back(), result.times_us[1].back()), 110);
}

TEST_F(Timing, ARaceWhoseSamplesAgreeEndsEarly) {
  const auto workbench = Workbench::Create(testbed_, TestProblem("64x64x64")).value();
  EXPECT_THAT(Timer(testbed_).Race(CallsOf(*workbench, {100}), 21, false, 7)->times_us,
              Each(SizeIs(7)));
}

TEST(StoppingRule, SamplesThatAgreeEndATrialSooner) {
  EXPECT_TRUE(HasEnoughSamples(std::vector{104.0, 104.5}, 100, 0));
  EXPECT_FALSE(HasEnoughSamples(std::vector{100.0, 100.5}, 100, 0));
  EXPECT_TRUE(HasEnoughSamples(std::vector{100.0, 100.5, 100.2}, 100, 0));
  EXPECT_FALSE(HasEnoughSamples(std::vector{100.0, 103.0, 100.2}, 100, 0));
}

TEST(StoppingRule, OneDisturbedSampleDropsNoContender) {
  EXPECT_FALSE(HasEnoughSamples(std::vector{150.0}, 100, 0));
  EXPECT_FALSE(HasEnoughSamples(std::vector{150.0, 101.0}, 100, 0));
  EXPECT_TRUE(HasEnoughSamples(std::vector{150.0, 149.0}, 100, 0));
}

TEST(LockFile, HasOneHolderForEachGpu) {
  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / absl::StrCat("hone-lock-", getpid());
  std::filesystem::create_directory(folder);
  const auto lock = [&](const char* uuid) {
    return LockGpu(uuid, std::chrono::milliseconds(5), folder);
  };
  {
    const auto held = lock("GPU-a");
    ASSERT_TRUE(held.ok());
    EXPECT_EQ(lock("GPU-a").status().code(), absl::StatusCode::kResourceExhausted);
    EXPECT_TRUE(lock("GPU-b").ok());
  }
  EXPECT_TRUE(lock("GPU-a").ok());
  std::filesystem::remove_all(folder);
  EXPECT_THAT(std::string(lock("GPU-a").status().message()), testing::HasSubstr(folder.string()));
}

}  // namespace
}  // namespace hone
