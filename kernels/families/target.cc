#include "kernels/families/target.h"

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

}  // namespace

Target TargetOf(const v1::Device& device) {
  return {.arch = device.device_class().arch(),
          .cores = device.device_class().cores(),
          .l2_bytes = device.l2_bytes(),
          .shared_bytes_per_block = device.shared_bytes_per_block()};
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
