#pragma once

#include <cstdint>

namespace hone::test {

// How often this thread has called operator new.
int64_t Allocations();

}  // namespace hone::test
