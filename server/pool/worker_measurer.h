#pragma once

#include <stop_token>

#include "server/pool/compile_pool.h"
#include "server/pool/worker_slot.h"
#include "server/search/measurer.h"
#include "server/search/subject.h"
#include "server/telemetry/elapsed_time.h"

namespace hone {

// What a device's measurers work with. All of it outlives them.
struct MeasureTools {
  const v1::Device& device;
  WorkerSlot& measure_worker;
  CompilePool& compilers;
  Metrics& metrics;
  // The deadline of a trial of a small problem. Large ones get more.
  absl::Duration trial_timeout;
  int64_t max_device_bytes = 0;  // Zero for no limit.
  bool yields = true;            // To a GPU's other users.
};

// The requests to a device's measure worker, and their deadlines.
class WorkerMeasurer final : public Measurer {
 public:
  WorkerMeasurer(const MeasureTools& tools, const Subject& subject, std::stop_token stop);

  absl::Status Admit(bool alone) override;
  void SetReference(const worker::Contender& reference) override;
  absl::StatusOr<std::vector<std::string>> Prepare() override;
  void AllowFor(double call_us) override;
  absl::StatusOr<worker::TrialReply> Trial(worker::Contender contender,
                                           double best_time_us) override;
  absl::StatusOr<worker::RaceReply> Race(const std::vector<worker::Contender>& contenders,
                                         int rounds, bool sustained) override;
  absl::StatusOr<worker::EnergyReply> Meter(const std::vector<worker::Contender>& contenders,
                                            int rounds) override;
  absl::Duration RaceSampleTime(double call_us) const override;

 private:
  absl::Status AskToAdmit(int64_t bytes, bool alone);
  absl::Status CheckOthersIdle();
  absl::StatusOr<worker::Reply> Call(const std::string& step, const worker::Request& request,
                                     absl::Duration timeout);
  absl::StatusOr<worker::Reply> CallToTime(const std::string& step, const worker::Request& request,
                                           absl::Duration timeout);

  const MeasureTools& tools_;
  const std::stop_token stop_;
  const bool is_gpu_;
  const int64_t operand_bytes_;
  absl::Duration slowest_call_;
  worker::Task task_;
  bool prepared_ = false;
  bool is_background_ = false;
  ElapsedTime since_idle_;  // Since the GPU's other users were last seen idle.
};

}  // namespace hone
