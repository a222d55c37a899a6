// What a family's source may ask of its compiler.
#pragma once

#include "absl/strings/string_view.h"

namespace hone {

// Left to itself, a compiler fuses other multiplications and additions in each config.
inline constexpr absl::string_view kNoContractionMark = "// hone: no contraction\n";

}  // namespace hone
