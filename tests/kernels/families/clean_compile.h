#pragma once

#include "kernels/compile/compile.h"
#include "kernels/families/registry.h"
#include "tests/problems.h"

namespace hone {

// With the real compiler: no error, no spill and no serialised wgmma. Knobs left out are inferred.
inline void ExpectCleanCompile(const Problem& problem, const Target& target, const Config& given) {
  SCOPED_TRACE(absl::StrCat(target.arch, ", ", ToString(problem), ", ", ToString(given)));
  const absl::StatusOr<Config> config = Complete(problem, target, given);
  ASSERT_EQ(ErrorOf(config), "OK");
  worker::CompileRequest request;
  request.set_arch(target.arch);
  request.set_source((*FindFamily(config->family))->Source(problem, target, *config));
  const worker::CompileReply reply = Compile(request).value();
  EXPECT_FALSE(reply.binary().empty()) << reply.errors();
  EXPECT_EQ(reply.spill_bytes(), 0);
  EXPECT_FALSE(reply.serialized());
}

}  // namespace hone
