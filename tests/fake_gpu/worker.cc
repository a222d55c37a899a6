// A hone-worker that runs no kernel. Every config is right, and takes a time that follows from its
// text. Admission and the GPU's readings are the real worker's code, on the fake NVML.
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>

#include <filesystem>
#include <random>
#include <thread>

#include "kernels/runtime/drivers/nominal_memory.h"
#include "server/worker/admission.h"
#include "server/worker/nvml.h"
#include "support/sha256.h"
#include "support/status.h"
#include "tests/fake_gpu/state.h"

namespace hone::fake_gpu {
namespace {

using std::filesystem::exists;

void Probe(worker::ProbeReply& reply) {
  for (int ordinal = 0; ordinal < 2; ++ordinal) {
    const int which = exists("reversed") ? 1 - ordinal : ordinal;
    v1::Device& device = *reply.add_devices();
    device.set_id(absl::StrCat(ordinal));
    device.set_uuid(kUuids[which]);
    device.set_name(which == 0 ? "Fake H100" : "Fake H100 under another name");
    device.set_memory_bytes(kMemoryBytes);
    device.set_l2_bytes(50 << 20);
    device.set_shared_bytes_per_block(232'448);
    device.mutable_device_class()->set_arch("sm_90a");
    device.mutable_device_class()->set_cores(132);
    device.mutable_device_class()->set_memory_gib(
        NominalGib(static_cast<int32_t>(Number("memory_gib"))));
    device.set_exclusive(NvmlDevice(device.uuid()).IsExclusive());
    device.set_has_energy_counter(NvmlDevice(device.uuid()).Joules().has_value());
  }
}

// From 100 to 900 microseconds.
double UndisturbedUs(const worker::Contender& contender) {
  return 100 + std::stoi(Sha256Hex(contender.config()).substr(0, 3), nullptr, 16) / 5.12;
}

double SampleUs(const worker::Contender& contender) {
  static std::mt19937 noise(1);
  return UndisturbedUs(contender) * (noise() % 8 == 0 ? 1.1 : 1);
}

void Trial(const worker::TrialRequest& request, worker::TrialReply& reply) {
  while (exists("held")) {
    const std::ofstream mark(request.task().device());
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(Number("trial_ms")));
  std::string wrong;
  std::getline(std::ifstream("wrong"), wrong);
  if (request.contender().config() == wrong) {
    reply.set_outcome(v1::OUTCOME_WRONG);
    reply.set_reason("D[0,0] is wrong");
    return;
  }
  reply.set_outcome(v1::OUTCOME_VERIFIED);
  for (int i = 0; i < 7; ++i) reply.add_samples_us(SampleUs(request.contender()));
}

void Race(const worker::RaceRequest& request, worker::RaceReply& reply) {
  std::this_thread::sleep_for(std::chrono::milliseconds(Number("race_ms")));
  for (const worker::Contender& contender : request.contenders()) {
    worker::Samples& samples = *reply.add_samples();
    for (int i = 0; i < request.rounds(); ++i) samples.add_times_us(SampleUs(contender));
  }
  NvmlDevice(request.task().device()).Observe(*reply.mutable_conditions());
}

// The slower a config, the less it takes.
void Meter(const worker::EnergyRequest& request, worker::EnergyReply& reply) {
  for (const worker::Contender& contender : request.contenders()) {
    for (int i = 0; i < request.rounds(); ++i)
      reply.add_joules(10 / UndisturbedUs(contender) * (1 + 1e-4 * i));
  }
}

absl::Status Answer(const worker::Request& request, worker::Reply& reply) {
  static bool has_context = false;
  if (request.has_admit()) return Admit(request.admit(), has_context);
  if (request.has_probe()) Probe(*reply.mutable_probe());
  if (request.has_compile()) reply.mutable_compile()->set_binary(request.compile().source());
  if (request.has_trial()) Trial(request.trial(), *reply.mutable_trial());
  if (request.has_race()) Race(request.race(), *reply.mutable_race());
  if (request.has_energy()) Meter(request.energy(), *reply.mutable_energy());
  if (request.has_prepare()) {
    if (exists("fatal")) std::_Exit(1);
    if (exists("broken")) return absl::InternalError("the GPU has fallen off the bus");
    has_context = true;
    OpenContext();
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace hone::fake_gpu

int main() {
  constexpr int kSocket = 3;
  namespace util = google::protobuf::util;
  google::protobuf::io::FileInputStream input(kSocket);
  for (hone::worker::Request request;
       util::ParseDelimitedFromZeroCopyStream(&request, &input, nullptr); request.Clear()) {
    hone::worker::Reply reply;
    const absl::Status status = hone::fake_gpu::Answer(request, reply);
    reply.set_code(status.raw_code());
    reply.set_message(std::string(status.message()));
    util::SerializeDelimitedToFileDescriptor(reply, kSocket);
  }
}
