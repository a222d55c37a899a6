// The hone-worker program, over its socket.
#include <gmock/gmock.h>

#include "kernels/families/cublaslt/family.h"
#include "kernels/runtime/plan/plan_builder.h"
#include "support/worker_process.h"
#include "tests/programs.h"
#include "tests/server/worker/test_problems.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;
using testing::StartsWith;

// A product of packed, row-major f32 matrices, for either kind of device.
constexpr const char* kPlantedSource = R"(
enum Fault { kNone, kWritesHalf, kSkipsLastK, kWritesPast, kWritesScratch, kTraps };
struct Params { float* a; float* b; float* d; char* scratch; long long m, n, k, fault; };
static void Compute(const Params& p, long long i) {
  if (p.fault == kTraps) *reinterpret_cast<volatile int*>(p.fault - kTraps) = 0;
  if (p.fault == kWritesHalf && i >= p.m * p.n / 2) return;
  float sum = 0;
  for (long long k = 0; k < p.k - (p.fault == kSkipsLastK); ++k) {
    sum += p.a[i / p.n * p.k + k] * p.b[k * p.n + i % p.n];
  }
  p.d[i] = sum;
  if (p.fault == kWritesPast) p.d[p.m * p.n] = 0;
  if (p.fault == kWritesScratch) p.scratch[0] = 0;
}
#ifdef __CUDACC__
extern "C" __global__ void planted(Params p) { Compute(p, blockIdx.x); }
#else
extern "C" __attribute__((visibility("default"))) void planted(Params* p, long long i, void*) {
  Compute(*p, i);
}
#endif
)";
enum class Fault : uint8_t { kNone, kWritesHalf, kSkipsLastK, kWritesPast, kWritesScratch, kTraps };

Problem PlantedProblem(const char* shape = "70x68x100") {
  return TestProblem(shape, "a_dtype: 'f32' layout: 'rrr'");
}

class OnDevice : public testing::Test {
 protected:
  worker::Reply Ask(const worker::Request& request) { return TryToAsk(request).value(); }

  absl::StatusOr<worker::Reply> TryToAsk(const worker::Request& request) {
    // Other tests may have the GPU.
    while (true) {
      absl::StatusOr<worker::Reply> reply = process_->Call(request, absl::Seconds(120));
      if (!reply.ok() || !reply->message().starts_with("another hone daemon")) return reply;
    }
  }

  worker::ProbeReply Probe() {
    worker::Request request;
    request.mutable_probe();
    return Ask(request).probe();
  }

  worker::Task Task(const Problem& problem) const { return TaskOf(device_.id(), problem); }

  worker::TrialReply Trial(const Problem& problem, const worker::Contender& contender) {
    worker::Request request = TrialRequest(Task(problem), contender);
    request.mutable_trial()->set_best_time_us(1e-6);  // One sample will do.
    const worker::Reply reply = Ask(request);
    EXPECT_EQ(StatusOf(reply), absl::OkStatus()) << ToString(problem);
    return reply.trial();
  }

  void ExpectVerified(const Problem& problem, const worker::Contender& contender) {
    const worker::TrialReply trial = Trial(problem, contender);
    EXPECT_EQ(trial.outcome(), v1::OUTCOME_VERIFIED)
        << ToString(problem) << " " << contender.config() << ": " << trial.reason();
    EXPECT_THAT(trial.samples_us(), testing::Contains(testing::Gt(0)));
  }

  const std::string& BinaryOf(const std::string& source) {
    std::string& binary = binaries_[source];
    if (!binary.empty() || source.empty()) return binary;
    worker::Request request;
    request.mutable_compile()->set_source(source);
    request.mutable_compile()->set_arch(device_.device_class().arch());
    const worker::Reply reply = Ask(request);
    EXPECT_EQ(reply.message() + reply.compile().errors(), "");
    return binary = reply.compile().binary();
  }

  worker::Contender Planted(Fault fault) {
    worker::Contender contender;
    contender.set_binary(BinaryOf(kPlantedSource));
    *contender.mutable_plan() = plan::Start(PlantedProblem());
    v1::KernelStep& step = *contender.mutable_plan()->add_steps()->mutable_kernel();
    step.set_name("planted");
    step.set_threads(1);
    *step.mutable_blocks() = (plan::M() * plan::N()).formula();
    for (const plan::Value& value :
         {plan::AddressOf(kOperandA), plan::AddressOf(kOperandB), plan::AddressOf(kOperandD),
          plan::Scratch(), plan::M(), plan::N(), plan::K(), plan::Value(static_cast<int>(fault))}) {
      *step.add_arguments()->mutable_i64() = value.formula();
    }
    return contender;
  }

  void ExpectPlantedFaultsToBeFound() {
    for (const auto& [fault, reason] :
         {std::pair(Fault::kWritesHalf, "D[35,0] was not written (the first of 2,380 wrong"),
          std::pair(Fault::kSkipsLastK, "(the first of 4,760 wrong"),
          std::pair(Fault::kWritesPast, "wrote 1 element past the end of D"),
          std::pair(Fault::kWritesScratch, "wrote outside its 0 bytes of scratch")}) {
      ExpectVerified(PlantedProblem(), Planted(Fault::kNone));
      const worker::TrialReply trial = Trial(PlantedProblem(), Planted(fault));
      EXPECT_EQ(trial.outcome(), v1::OUTCOME_WRONG);
      EXPECT_THAT(trial.reason(), HasSubstr(reason));
      EXPECT_THAT(trial.samples_us(), SizeIs(0));
    }
  }

  void ExpectEmptyProblemsToWork() {
    for (const char* shape : {"0x8x8", "8x0x8", "8x8x0", "1x1x1"}) {
      ExpectVerified(PlantedProblem(shape), Planted(Fault::kNone));
    }
  }

  v1::Device device_;

 private:
  std::unique_ptr<WorkerProcess> process_ =
      WorkerProcess::Start(test::Program("hone-worker")).value();
  std::map<std::string, std::string> binaries_;
};

class CpuWorker : public OnDevice {
 protected:
  void SetUp() override { device_ = *Probe().devices().rbegin(); }

  static worker::Contender Openblas() {
    worker::Contender contender;
    contender.set_config("openblas");
    return contender;
  }
};

TEST_F(CpuWorker, DescribesTheHost) {
  EXPECT_EQ(device_.id(), "cpu");
  EXPECT_GT(device_.device_class().cores(), 0);
  EXPECT_GT(device_.memory_bytes(), device_.l2_bytes());
  EXPECT_THAT(device_.environment().library(), StartsWith("OpenBLAS 0."));
  EXPECT_EQ(Probe().no_gpu_reason().empty(), Probe().devices_size() > 1);
}

TEST_F(CpuWorker, OpenblasIsRightInEveryLayoutAndType) {
  EXPECT_THAT(Ask(PrepareRequest(Task(PlantedProblem()))).prepare().vendor_configs(),
              ElementsAre("openblas"));
  for (const Problem& problem : EveryLayoutAndType("67x70x131", "lda: 133 ldb: 140 ldd: 71")) {
    ExpectVerified(problem, Openblas());
  }
  for (const char* shape : {"0x8x8", "8x0x8", "8x8x0", "1x1100x1100"}) {
    ExpectVerified(TestProblem(shape), Openblas());
  }
  ExpectVerified(TestProblem("9x9x9", "a_dtype: 'f32' out_dtype: 'f16'"), Openblas());
}

TEST_F(CpuWorker, RejectsPlantedKernels) { ExpectPlantedFaultsToBeFound(); }

TEST_F(CpuWorker, TakesEmptyProblems) { ExpectEmptyProblemsToWork(); }

TEST_F(CpuWorker, DiesWithAKernelThatFaults) {
  EXPECT_EQ(TryToAsk(TrialRequest(Task(PlantedProblem()), Planted(Fault::kTraps))).status().code(),
            absl::StatusCode::kAborted);
}

TEST_F(CpuWorker, APlanForAnotherProblemIsNotLaunched) {
  const worker::TrialReply trial = Trial(TestProblem("8x8x8"), Planted(Fault::kNone));
  EXPECT_EQ(trial.outcome(), v1::OUTCOME_LAUNCH_FAILED);
  EXPECT_THAT(trial.reason(), HasSubstr("another type or order of A"));
}

TEST_F(CpuWorker, RacesWithoutHavingBeenPrepared) {
  const worker::Reply reply =
      Ask(RaceRequest(Task(PlantedProblem()), {Openblas(), Planted(Fault::kNone)}, 4));
  ASSERT_THAT(reply.race().samples(), SizeIs(2));
  for (const worker::Samples& each : reply.race().samples())
    EXPECT_THAT(each.times_us(), SizeIs(4));
}

TEST_F(CpuWorker, AnswersBadRequestsAndGoesOn) {
  worker::Task negative = Task(PlantedProblem());
  negative.mutable_problem()->set_m(-1);
  EXPECT_THAT(Ask(PrepareRequest(negative)).message(), HasSubstr("m: -1 is negative"));
  EXPECT_NE(Ask(PrepareRequest(TaskOf("99", PlantedProblem()))).code(), 0);
  EXPECT_EQ(StatusOf(Ask({})).code(), absl::StatusCode::kUnimplemented);
  ExpectVerified(PlantedProblem(), Openblas());
}

class GpuWorker : public OnDevice {
 protected:
  void SetUp() override {
    const worker::ProbeReply probe = Probe();
    if (!probe.no_gpu_reason().empty()) GTEST_SKIP() << probe.no_gpu_reason();
    device_ = probe.devices(0);
  }

  std::vector<worker::Contender> Algorithms(const Problem& problem) {
    const worker::Reply reply = Ask(PrepareRequest(Task(problem)));
    EXPECT_EQ(StatusOf(reply), absl::OkStatus()) << ToString(problem);
    std::vector<worker::Contender> contenders;
    for (const std::string& text : reply.prepare().vendor_configs()) {
      const Target target = TargetOf(device_);
      const Config config = CublasltFamily().Resolve(problem, target, *ParseConfig(text)).value();
      EXPECT_EQ(ToString(config), text);
      contenders.emplace_back().set_config(text);
      *contenders.back().mutable_plan() = CublasltFamily().Plan(problem, target, config);
      contenders.back().set_binary(BinaryOf(CublasltFamily().Source(problem, target, config)));
    }
    return contenders;
  }

  void ExpectEveryAlgorithmVerified(const Problem& problem) {
    const std::vector<worker::Contender> algorithms = Algorithms(problem);
    EXPECT_FALSE(algorithms.empty()) << ToString(problem);
    for (const worker::Contender& algorithm : algorithms) ExpectVerified(problem, algorithm);
  }
};

TEST_F(GpuWorker, CublasltIsRightInEveryLayoutAndType) {
  for (const Problem& problem : EveryLayoutAndType("136x264x520", "lda: 528 ldb: 536 ldd: 272")) {
    ExpectEveryAlgorithmVerified(problem);
  }
}

TEST_F(GpuWorker, CublasltIsRightOnOddLongAndMisalignedProblems) {
  for (const char* shape : {"1x1x1", "333x777x1001", "1x4096x4096", "64x64x65536"}) {
    for (const char* fields : {"", "align: 2", "out_dtype: 'f32'", "numerics: 'fast'",
                               "a_dtype: 'f32' align: 4", "a_dtype: 'f64' align: 8"}) {
      ExpectEveryAlgorithmVerified(TestProblem(shape, fields));
    }
  }
  ExpectEveryAlgorithmVerified(TestProblem("16x16x8", "batch: 65536"));
}

TEST_F(GpuWorker, ListsNothingThatCublasltLacks) {
  EXPECT_THAT(Algorithms(TestProblem("8x8x0")), SizeIs(0));
}

TEST_F(GpuWorker, CublasltsOwnEpiloguesAreRight) {
  for (const char* preset : {"linear", "residual", "bias", "relu", "bias_relu", "gelu_tanh",
                             "bias_gelu_tanh", "gelu_tanh_aux", "bias_gelu_tanh_aux"}) {
    const Problem problem = TestProblem("136x264x520", absl::StrCat("epilogue: '", preset, "'"));
    const worker::Contender first = Algorithms(problem).at(0);
    EXPECT_THAT(first.config(), HasSubstr("fused=1"));
    ExpectVerified(problem, first);
  }
}

TEST_F(GpuWorker, APassAfterCublasltDoesWhatTheLibraryCannot) {
  for (const char* fields : {"out_dtype: 'f16'", "epilogue: 'swiglu' batch: 3",
                             "epilogue: 'drelu_bgrad' layout: 'rrc'", "epilogue: 'amax' align: 2",
                             "epilogue: 's[m,n/8] = max(abs(acc)); D: e4m3 = acc / (s + 1)'"}) {
    ExpectEveryAlgorithmVerified(TestProblem("137x266x520", fields));
  }
}

TEST_F(GpuWorker, RejectsPlantedKernels) { ExpectPlantedFaultsToBeFound(); }

TEST_F(GpuWorker, TakesEmptyProblems) { ExpectEmptyProblemsToWork(); }

TEST_F(GpuWorker, ARefusedLaunchKeepsTheContext) {
  worker::Contender greedy = Planted(Fault::kNone);
  greedy.mutable_plan()->mutable_steps(0)->mutable_kernel()->set_shared_bytes(1 << 20);
  EXPECT_EQ(Trial(PlantedProblem(), greedy).outcome(), v1::OUTCOME_LAUNCH_FAILED);
  ExpectVerified(PlantedProblem(), Planted(Fault::kNone));
}

TEST_F(GpuWorker, ScratchThatDoesNotFitNowIsNoVerdict) {
  worker::Contender greedy = Planted(Fault::kNone);
  greedy.mutable_plan()->mutable_scratch_bytes()->set_value(device_.memory_bytes());
  EXPECT_EQ(StatusOf(Ask(TrialRequest(Task(PlantedProblem()), greedy))).code(),
            absl::StatusCode::kResourceExhausted);
  ExpectVerified(PlantedProblem(), Planted(Fault::kNone));
}

TEST_F(GpuWorker, ReportsAFaultAndExits) {
  const worker::Reply reply = Ask(TrialRequest(Task(PlantedProblem()), Planted(Fault::kTraps)));
  EXPECT_EQ(reply.trial().outcome(), v1::OUTCOME_CRASHED);
  EXPECT_THAT(reply.trial().reason(), HasSubstr("CUDA_ERROR_"));
  EXPECT_TRUE(reply.exiting());
}

TEST_F(GpuWorker, RacesOnADeviceNamedByItsUuid) {
  const Problem problem = TestProblem("512x512x512");
  const std::vector<worker::Contender> algorithms = Algorithms(problem);
  const worker::Reply reply = Ask(RaceRequest(TaskOf(device_.uuid(), problem), algorithms, 5));
  ASSERT_THAT(reply.race().samples(), SizeIs(algorithms.size())) << reply.message();
  EXPECT_THAT(reply.race().samples(0).times_us(), SizeIs(5));
  EXPECT_GT(reply.race().conditions().clock_mhz(), 0);
}

}  // namespace
}  // namespace hone
