// From a config of a user's kernel to what is compiled, and how it is launched.
#pragma once

#include <span>
#include <string>

#include "hone/user/kernel.pb.h"
#include "hone/v1/plan.pb.h"
#include "hone/worker/worker.pb.h"
#include "kernels/user/config_space.h"

namespace hone::user {

// These take a valid kernel, and a config and a launch that its ConfigSpace gave.

// The source between the config's macros and a check of the function's parameters. The kernel's
// code must have been through Confined().
worker::CompileRequest ProgramOf(const Kernel& kernel, const Config& config, const Launch& launch);

// `name` is the kernel's, and `symbols` are the compiler's answer to that request.
v1::Plan PlanOf(const Kernel& kernel, const std::string& name, const Launch& launch,
                std::span<const std::string> symbols);

}  // namespace hone::user
