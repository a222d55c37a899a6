// Any text is refused, or completes to a config that completes to itself and has a kernel.
#include "hone/v1/plan.pb.h"
#include "kernels/families/registry.h"
#include "tests/fuzz/checks.h"

namespace hone::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::StatusOr<Config> given = ParseConfig(TextOf(data, size));
  if (IsRefused(given)) return 0;
  const Problem problem = SomeProblem();
  const Target target = TypicalTarget(given->family == "cpu" ? "x86-64-v4" : "sm_90a").value();
  const absl::StatusOr<Config> config = Complete(problem, target, *given);
  if (IsRefused(config)) return 0;
  Require(Complete(problem, target, ParseConfig(ToString(*config)).value()).value() == *config);
  const Family& family = **FindFamily(config->family);
  Require(family.Plan(problem, target, *config).steps_size() > 0);
  Require(!family.Explain(problem, target, *config).empty());
  return 0;
}

}  // namespace hone::fuzz
