// The GPU model as a device: test equipment, which never gives a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "kernels/launch/driver.h"

namespace hone::gpu_model {

// The checkout: $HONE_SOURCE, else the one that was built.
std::filesystem::path SourceFolder();

// Builds a kernel's source with the host compiler and the model's wrappers. Headers under `overlay`
// stand in for the checkout's.
absl::StatusOr<std::string> Compile(absl::string_view source,
                                    const std::filesystem::path& overlay = {});

// A GPU with the instructions of Hopper and of Blackwell, whose addresses the host can read. A
// launch runs at once, and a fault is its error. Each launch takes the next seed, from
// `first_seed`.
std::unique_ptr<Driver> MakeDriver(uint64_t first_seed);

}  // namespace hone::gpu_model
