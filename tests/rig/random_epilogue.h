#pragma once

#include <string>

namespace hone::test {

// A valid text that may use any operator, index, type and reduction.
std::string RandomEpilogue(unsigned seed, bool may_have_partners = true);

}  // namespace hone::test
