// Any text is refused, or expands to configs whose own texts give them again.
#include "kernels/families/config.h"
#include "tests/fuzz/checks.h"

namespace hone::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::StatusOr<Space> space = ParseSpace(TextOf(data, size));
  if (IsRefused(space)) return 0;
  const std::vector<Config> configs = Expand(*space);
  Require(!configs.empty());
  for (const Config& config : {configs.front(), configs.back()}) {
    Require(ParseConfig(ToString(config)).value() == config);
  }
  return 0;
}

}  // namespace hone::fuzz
