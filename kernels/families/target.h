#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace hone {
namespace v1 {
class Device;
}

// The instructions that an architecture has.
struct Capabilities {
  bool mma = false;  // mma.sync, with ldmatrix and cp.async.
  bool mma_fp8 = false;
  bool mma_m16_f64 = false;
  bool wgmma = false;
  bool tcgen05 = false;
  bool tcgen05_s8 = false;
  // Of a CPU.
  int vector_bits = 128;
  int vector_registers = 16;
  bool vector_fma = false;
};

// Round figures for one SM, for estimates.
struct SmRates {
  double f16_fmas_per_cycle = 128;
  double f32_fmas_per_cycle = 128;
  double f64_fmas_per_cycle = 2;
  double mma_cycles = 4;
  double fp8_mma_cycles = 4;
  double f64_mma_cycles = 512;
};

// What a family needs to know of a device.
struct Target {
  std::string arch;
  int cores = 0;
  int64_t l2_bytes = 0;
  int shared_bytes_per_block = 0;
  int memory_gib = 0;  // Zero if it is not known.

  bool is_gpu() const { return absl::StartsWith(arch, "sm_"); }
  Capabilities capabilities() const;
  SmRates rates() const;
};

Target TargetOf(const v1::Device& device);

// A typical device of an architecture, for working without one. "sm_90" means "sm_90a".
absl::StatusOr<Target> TypicalTarget(absl::string_view arch);

}  // namespace hone
