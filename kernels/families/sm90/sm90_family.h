#pragma once

#include "kernels/families/family.h"

namespace hone {

// TMA, wgmma and warp specialisation, for 16-bit operands on Hopper.
const Family& Sm90Family();

}  // namespace hone
