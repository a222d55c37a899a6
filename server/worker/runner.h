// A contender that is ready to be called.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/launch/call.h"

namespace hone {

class Runner {
 public:
  virtual ~Runner() = default;

  virtual int64_t ScratchBytes(const Call& call) const = 0;
  virtual absl::Status Run(const Call& call, Stream stream) const = 0;
};

}  // namespace hone
