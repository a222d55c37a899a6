// Every kind of epilogue, through each GPU family and the real compiler.
#include "kernels/families/registry.h"
#include "tests/kernels/families/clean_compile.h"
#include "tests/problems.h"

namespace hone {
namespace {

using FusedKernels = testing::TestWithParam<const char*>;

TEST_P(FusedKernels, CompileWithoutSpills) {
  if (CompilerVersion("sm_90a").empty()) GTEST_SKIP() << "This build has no CUDA toolkit.";
  const Target target = TypicalTarget("sm_90a").value();
  for (const char* text :
       {"z = alpha * acc + bias[n]; pre[n,m]: f16 = z; D = gelu(z) + C[m,n]; r[m] = sum(D * D); "
        "c[n] = min(dsilu(z)); top[] = max(abs(z))",
        "z = silu(acc.even) * acc.odd; s[m,n/32] = max(abs(z)); D: e4m3 = z * 448 / s[m,n/32]",
        "D = erf(acc[n^16] * sum(s[m,k/16])) * g[n^16%96] + where(n % 32 < 16, x[m,n%32], acc)"}) {
    const Problem problem = TestProblem("4096x4096x4096", absl::StrCat("epilogue: '", text, "'"));
    ExpectCleanCompile(problem, target, ParseConfig(GetParam()).value());
  }
}

INSTANTIATE_TEST_SUITE_P(, FusedKernels,
                         testing::Values("sm90:tile=128x128x64", "sm80", "simt:tile=64x64x16",
                                         "cublaslt:algo=66"));

}  // namespace
}  // namespace hone
