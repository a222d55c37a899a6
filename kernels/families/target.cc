#include "kernels/families/target.h"

#include <cstdlib>
#include <vector>

#include "absl/strings/ascii.h"
#include "hone/v1/device.pb.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

std::vector<Target> TypicalTargets() {
  return {
      {"sm_80", 108, 40 * kMebibyte, 166'912},     // A100
      {"sm_86", 84, 6 * kMebibyte, 101'376},       // A40
      {"sm_89", 142, 96 * kMebibyte, 101'376},     // L40S
      {"sm_90a", 132, 50 * kMebibyte, 232'448},    // H100 SXM
      {"sm_100a", 148, 126 * kMebibyte, 232'448},  // B200
      {"sm_103a", 148, 126 * kMebibyte, 232'448},  // B300
      {"sm_120", 170, 96 * kMebibyte, 101'376},    // RTX 5090
      {"x86-64", 8, 8 * kMebibyte},
      {"x86-64-v2", 8, 8 * kMebibyte},
      {"x86-64-v3", 8, 8 * kMebibyte},
      {"x86-64-v4", 8, 8 * kMebibyte},
      {"armv8-a", 8, 8 * kMebibyte},
  };
}

// 80 for "sm_80", 120 for "sm_120", and 0 for a CPU.
int Generation(const Target& target) {
  return target.is_gpu() ? static_cast<int>(std::strtol(target.arch.c_str() + 3, nullptr, 10)) : 0;
}

}  // namespace

Capabilities Target::capabilities() const {
  if (arch == "x86-64-v4") return {.vector_bits = 512, .vector_registers = 32, .vector_fma = true};
  if (arch == "x86-64-v3") return {.vector_bits = 256, .vector_fma = true};
  if (arch == "armv8-a") return {.vector_registers = 32, .vector_fma = true};
  const int generation = Generation(*this);
  return {.mma = generation >= 80,
          .mma_fp8 = generation >= 89,
          .mma_m16_f64 = generation >= 90,
          .wgmma = arch == "sm_90a",
          .tcgen05 = arch == "sm_100a" || arch == "sm_103a",
          .tcgen05_s8 = arch == "sm_100a"};
}

SmRates Target::rates() const {
  const int generation = Generation(*this);
  if (generation == 80) return {256, 64, 32, 2, 2, 16};
  // Hopper has no mma.sync for 8-bit floats, and converts them.
  if (generation == 90) return {256, 128, 64, 1.6, 4, 8};
  if (generation == 100) return {128, 128, 64, 2, 2, 16};
  if (generation > 100 && generation < 120) return {128, 128, 2, 2, 2, 16};
  return {};
}

Target TargetOf(const v1::Device& device) {
  return {.arch = device.device_class().arch(),
          .cores = device.device_class().cores(),
          .l2_bytes = device.l2_bytes(),
          .shared_bytes_per_block = device.shared_bytes_per_block(),
          .memory_gib = device.device_class().memory_gib()};
}

absl::StatusOr<Target> TypicalTarget(absl::string_view arch) {
  const std::string wanted = absl::AsciiStrToLower(arch);
  std::string known;
  for (const Target& target : TypicalTargets()) {
    if (target.arch == wanted || target.arch == wanted + "a") return target;
    absl::StrAppend(&known, known.empty() ? "" : ", ", target.arch);
  }
  return InvalidArgument("unknown architecture ", Quoted(arch), "; use one of ", known);
}

}  // namespace hone
