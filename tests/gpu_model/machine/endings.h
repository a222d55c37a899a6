// The faults that show when a block ends, or when nothing can run.
#pragma once

#include <memory>
#include <span>

#include "tests/gpu_model/machine/state.h"

namespace hone::gpu_model {

// For a block whose last thread has exited.
void CheckExit(Block& block);

// Notes that `access` needs the block to be alive until it is known to be over.
void Visit(Block& block, const Access& access);

[[noreturn]] void ReportDeadlock(std::span<const std::unique_ptr<Cluster>> resident);

}  // namespace hone::gpu_model
