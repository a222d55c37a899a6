#include "kernels/user/program.h"

#include <unistd.h>

#include "client/user/t1.h"
#include "kernels/compile/compile.h"
#include "kernels/runtime/plan/call.h"
#include "kernels/user/includes.h"
#include "support/files.h"
#include "tests/kernels/user/kernels.h"

namespace hone::user {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ProgramCompiles : public testing::Test {
 protected:
  void SetUp() override {
    if (CompilerVersion("sm_90a").empty()) GTEST_SKIP() << "no CUDA toolkit";
  }

  static worker::CompileReply Build(Kernel kernel, const std::string& config) {
    *kernel.mutable_code() = Confined(kernel.code());
    const ConfigSpace space = ConfigSpace::Of(kernel).value();
    const ConfigSpace::Point point = space.PointOf(config).value();
    worker::CompileRequest request =
        ProgramOf(kernel, space.ConfigOf(point), *space.LaunchOf(point));
    request.set_arch("sm_90a");
    return Compile(request).value();
  }

  // It is given an array and an int32.
  static Kernel With(const std::string& source, const std::string& function = "f") {
    Kernel kernel = FromText(R"(
      parameters { name: "T" values: "float" are_words: true }
      parameters { name: "loop_unroll_factor_i" values: ["0", "2"] }
      blocks: ["5", "1", "1"] threads: ["32", "2", "1"]
      arguments { name: "out" type: "float" elements: 8 access: ACCESS_WRITE }
      arguments { name: "n" type: "int32" fill { expression: "8" } })");
    kernel.mutable_code()->set_source(source);
    kernel.mutable_code()->set_function(function);
    return kernel;
  }

  static constexpr const char* kConfig = "user:loop_unroll_factor_i=2";
};

TEST_F(ProgramCompiles, TheExample) {
  const Kernel kernel =
      ReadT1(HONE_SOURCE_DIR "/examples/kernels/stencil.json", {{{"n", 1000}}}).value();
  EXPECT_EQ(Build(kernel, kernel.check().reference()).errors(), "");
}

TEST_F(ProgramCompiles, TemplatesAndVariablesGetTheirSymbols) {
  Kernel kernel = With(R"(namespace own {
      __constant__ float table[8];
      template <class E> __global__ void f(E* out, int n) { out[n - 1] = table[n - 1]; }
    })",
                       "own::f<T>");
  *kernel.add_arguments() =
      FromText<Argument>(R"(name: "own::table" type: "float" elements: 8 passing: PASSING_SYMBOL)");
  const worker::CompileReply build = Build(kernel, kConfig);
  EXPECT_THAT(build.symbols(), ElementsAre("_ZN3own1fIfEEvPT_i", "_ZN3own5tableE"))
      << build.errors();

  const std::vector<std::string> symbols(build.symbols().begin(), build.symbols().end());
  const v1::Plan plan = PlanOf(kernel, "name", {}, symbols);
  EXPECT_TRUE(CheckPlan(plan).ok());
  EXPECT_EQ(plan.steps(0).variable().operand(), 2);
  EXPECT_THAT(plan.steps(1).function().operands(), ElementsAre(0, 1));
}

TEST_F(ProgramCompiles, WithKernelTunersMacros) {
  Kernel kernel = With(R"(
    static_assert(kernel_tuner && grid_size_x == 5 && block_size_y == 2, "");
    extern "C" __global__ void f(float* out, int n) {
      #pragma unroll loop_unroll_factor_i
      for (int i = 0; i < n; ++i) out[i] = i;
    })");
  for (const char* option : {"-std=c++11", "-O3", "-Wall", "-default-device"})
    kernel.mutable_code()->add_options(option);
  const worker::CompileReply unrolled = Build(kernel, kConfig);
  const worker::CompileReply free = Build(kernel, "user:loop_unroll_factor_i=0");
  EXPECT_EQ(unrolled.errors() + free.errors(), "");
  EXPECT_NE(unrolled.binary(), free.binary());
}

TEST_F(ProgramCompiles, WithTheToolkitsHeadersAndTheUsualOnesOfC) {
  Kernel kernel = With(R"(
    #include <cstdint>
    #include <float.h>
    #include <math.h>
    #include <stdio.h>
    #include <cuda_runtime.h>
    #include <cuda_fp16.h>
    #include <cooperative_groups.h>
    #include <cuda/std/limits>
    #include "own.h"
    __global__ void f(float* out, std::int32_t n) {
      if (n == kOwn) printf("%f", __half2float(out[0]) + FLT_MAX + INFINITY + sqrtf(M_PI));
      out[cooperative_groups::this_thread_block().thread_rank()] = cuda::std::numeric_limits<uint8_t>::max();
    })");
  kernel.mutable_parameters(0)->set_name("element");
  *kernel.mutable_code()->add_headers() =
      FromText<Header>(R"(name: "own.h" text: "enum { kOwn };")");
  EXPECT_EQ(Build(kernel, kConfig).errors(), "");
}

TEST_F(ProgramCompiles, WithItsOwnHeaderAndNotItsNamesakeInTheWorkingFolder) {
  const std::string name = absl::StrCat("namesake_", getpid(), ".h");
  ASSERT_TRUE(WriteFile(name, "#error private\n").ok());
  Kernel kernel = With("#include \"" + name + "\"\n__global__ void f(float*, int) {}");
  kernel.mutable_code()->add_headers()->set_name(name);
  EXPECT_EQ(Build(kernel, kConfig).errors(), "");
  std::filesystem::remove(name);
}

TEST_F(ProgramCompiles, OnlyWithArgumentsThatFitItsParameters) {
  const auto errors = [](const std::string& parameters) {
    return Build(With("enum E : int {}; __global__ void f(" + parameters + ") {}"), kConfig)
        .errors();
  };
  EXPECT_EQ(errors("const float4* __restrict__, const unsigned"), "");
  EXPECT_EQ(errors("void*, E"), "");
  EXPECT_THAT(errors("float*"), HasSubstr("another number of parameters than the 2"));
  EXPECT_THAT(errors("float*, int, int"), HasSubstr("another number of parameters than the 2"));
  EXPECT_THAT(errors("long, int"), HasSubstr("parameter 1 gets an array"));
  for (const char* type : {"float", "long", "int*"})
    EXPECT_THAT(errors(std::string("float*, ") + type), HasSubstr("parameter 2 gets a scalar"));
}

}  // namespace
}  // namespace hone::user
