// A compiler, a measurer and a store that a search can run on, with no worker and no disk.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "kernels/families/registry.h"
#include "server/search/job_run.h"
#include "server/search/tune.h"
#include "server/subjects/product_subject.h"
#include "server/telemetry/metrics.h"

namespace hone::test {

// As on a GPU's host, a new binary is ready only once the search has waited for it.
class FakeCompiler final : public Compiler {
 public:
  int workers() const override { return 8; }

  std::shared_ptr<const Build> Start(worker::CompileRequest source,
                                     absl::string_view /*source_hash*/,
                                     const v1::Device& /*device*/, bool /*urgent*/) override {
    std::shared_ptr<Build>& build = builds_[source.source()];
    if (build != nullptr) return build;
    build = std::make_shared<Build>();
    build->result.emplace().set_binary(source.source());
    if (std::exchange(next_is_slow, false)) slow_ = build;
    return build;
  }

  bool Has(const worker::CompileRequest& source, absl::string_view /*source_hash*/,
           const v1::Device& /*device*/) override {
    return builds_.contains(source.source());
  }

  bool Await(absl::FunctionRef<bool()> ready, absl::Duration timeout,
             const std::stop_token& /*stop*/) override {
    if (ready()) return true;
    for (auto& [source, build] : builds_) {
      if (build != slow_) build->done = true;
    }
    if (!ready() && slow_ != nullptr && timeout > absl::ZeroDuration()) slow_->done = true;
    return ready();
  }

  bool next_is_slow = false;  // That build ends only when it alone is awaited.

 private:
  std::map<std::string, std::shared_ptr<Build>> builds_;
  std::shared_ptr<Build> slow_;
};

inline constexpr const char* kVendorsConfig = "cublaslt:algo=1";

// What a made-up device does with each config's text.
struct Behaviour {
  std::function<double(const Problem&, const std::string&)> time_us;
  std::function<bool(const Problem&, const std::string&)> is_wrong = [](auto&, auto&) {
    return false;
  };
  std::function<bool(const std::string&)> crashes_in_race = [](auto&) { return false; };
  int disturbed_races = 0;
  int trials = 0;
  int races = 0;
};

class FakeMeasurer final : public Measurer {
 public:
  FakeMeasurer(Behaviour& behaviour, const Problem& problem)
      : behaviour_(behaviour), problem_(problem) {}

  absl::Status Admit(bool /*alone*/) override { return absl::OkStatus(); }

  absl::StatusOr<std::vector<std::string>> Prepare() override {
    return std::vector<std::string>{kVendorsConfig};
  }

  absl::StatusOr<worker::TrialReply> Trial(worker::Contender contender,
                                           double /*best_time_us*/) override {
    ++behaviour_.trials;
    worker::TrialReply reply;
    const bool is_wrong = behaviour_.is_wrong(problem_, contender.config());
    reply.set_outcome(is_wrong ? v1::OUTCOME_WRONG : v1::OUTCOME_VERIFIED);
    if (!is_wrong) reply.add_samples_us(behaviour_.time_us(problem_, contender.config()));
    return reply;
  }

  absl::StatusOr<worker::RaceReply> Race(const std::vector<worker::Contender>& contenders,
                                         int rounds, bool /*sustained*/) override {
    worker::RaceReply reply;
    for (const worker::Contender& each : contenders) {
      if (behaviour_.crashes_in_race(each.config())) return absl::AbortedError("it faulted");
      reply.add_samples()->mutable_times_us()->Resize(rounds,
                                                      behaviour_.time_us(problem_, each.config()));
    }
    if (++behaviour_.races <= behaviour_.disturbed_races)
      reply.mutable_conditions()->set_other_users(1);
    return reply;
  }

  absl::StatusOr<worker::EnergyReply> Meter(const std::vector<worker::Contender>& /*contenders*/,
                                            int /*rounds*/) override {
    return absl::UnimplementedError("it counts no energy");
  }

  absl::Duration RaceSampleTime(double /*call_us*/) const override { return absl::Microseconds(1); }

 private:
  Behaviour& behaviour_;
  const Problem problem_;
};

// Every choice is every problem's neighbour, the latest first, and none is settled.
class FakeStore final : public Store {
 public:
  v1::Environment EnvironmentOf(absl::string_view /*family*/) const override { return {}; }
  absl::StatusOr<std::vector<StoredTrial>> Trials(const SubjectKey& problem) override {
    return trials[ToString(problem)];
  }
  absl::Status AddTrial(const SubjectKey& problem, const v1::Trial& trial,
                        const v1::Job& job) override {
    trials[ToString(problem)].push_back({.job_id = job.id(), .trial = trial});
    return absl::OkStatus();
  }
  v1::Choice Lookup(const SubjectKey& /*problem*/) const override { return {}; }
  std::vector<v1::Choice> Nearest(const SubjectKey& /*problem*/, size_t count) const override {
    return {choices.rbegin(), choices.rbegin() + static_cast<int>(std::min(count, choices.size()))};
  }
  absl::StatusOr<std::optional<v1::Choice>> Settled(const SubjectKey& /*problem*/,
                                                    const v1::Job& /*job*/) const override {
    return std::nullopt;
  }
  absl::StatusOr<bool> IsRevoked(const SubjectKey& /*problem*/,
                                 const v1::Config& config) const override {
    return revoked.contains(config.text());
  }
  absl::Status Retract(const SubjectKey& /*key*/, const v1::Config& /*config*/) override {
    return absl::OkStatus();
  }
  absl::StatusOr<v1::Choice> Add(const SubjectKey& problem, v1::Choice choice,
                                 const ChoiceFiles& /*files*/) override {
    *choice.mutable_problem() = ToProto(problem);
    return choices.emplace_back(std::move(choice));
  }

  std::map<std::string, std::vector<StoredTrial>> trials;
  std::vector<v1::Choice> choices;
  std::set<std::string> revoked;
};

// A Hopper made of those three.
struct FakeDevice {
  FakeDevice() {
    device.mutable_device_class()->set_arch("sm_90a");
    device.mutable_device_class()->set_cores(132);
    device.set_l2_bytes(50 << 20);
    device.set_shared_bytes_per_block(232'448);
  }

  absl::StatusOr<v1::Choice> Tune(const Problem& problem, int max_trials = 0) {
    job.mutable_options()->set_max_trials(max_trials);
    const auto open = [this](const Subject& each, const std::stop_token& /*stop*/) {
      return std::make_unique<FakeMeasurer>(behaviour, *each.key().problem());
    };
    const SearchTools tools = {device, compiler, open, store, metrics};
    JobRun run(tools, SubjectOf(problem), job, {},
               {[](const v1::Job&) {}, [this] { ++turns_offered; }});
    return hone::Tune(run);
  }

  v1::Device device;
  v1::Job job;
  int turns_offered = 0;
  Behaviour behaviour;
  FakeCompiler compiler;
  FakeStore store;
  Metrics metrics;
};

}  // namespace hone::test
