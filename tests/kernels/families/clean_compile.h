#pragma once

#include "kernels/compile/compile.h"
#include "kernels/families/registry.h"
#include "tests/problems.h"

namespace hone {

// With the real compiler: no error, no spill and no serialised wgmma.
inline void ExpectCleanCompile(const Problem& problem, const Target& target, const Config& given,
                               std::string* kept_ptx = nullptr) {
  SCOPED_TRACE(absl::StrCat(target.arch, ", ", ToString(problem), ", ", ToString(given)));
  const absl::StatusOr<Config> config = Complete(problem, target, given);
  ASSERT_EQ(ErrorOf(config), "OK");
  worker::CompileRequest request;
  request.set_arch(target.arch);
  const Family& family = **FindFamily(config->family);
  request.set_source(family.Source(problem, target, *config));
  request.set_emit_ptx(true);  // It fails all the same if there is no cubin.
  const worker::CompileReply reply = Compile(request).value();
  const std::string& ptx = reply.binary();
  EXPECT_FALSE(ptx.empty()) << reply.errors();
  EXPECT_GT(reply.registers(), 0);
  EXPECT_EQ(reply.spill_bytes(), 0);
  EXPECT_FALSE(reply.serialized());

  if (kept_ptx != nullptr) *kept_ptx = ptx;
}

}  // namespace hone
