// An epilogue, from the command line to the files that its kernel writes.
#include <cmath>

#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// The parameter is honed's --devices.
class Fused : public EndToEnd, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    devices_ = GetParam();
    StartDaemon();
    if (devices_ != "cpu") SkipWithoutGpu();
  }
};

TEST_P(Fused, IsTunedServedAndRun) {
  const std::string problem = " 2x2x2 --dtype f32 --epilogue ";
  const std::string text = "z=alpha*acc+bias[n];D=relu(z);total[m]=sum(D)";
  const auto choice = One<v1::Choice>("tune --trials 4" + problem + text);
  EXPECT_EQ(choice.problem().epilogue(),
            "t1 = alpha * acc + bias[n]; D = relu(t1); total[m] = sum(D)");
  EXPECT_GT(choice.baseline().time_us(), 0);
  EXPECT_GT(choice.baseline().bare_time_us(), 0);
  EXPECT_THAT(Hone("list").out, HasSubstr("bare GEMM"));
  EXPECT_THAT(Hone("lookup" + problem + "none"), Exits(3));

  Write("A.bin", Bytes<float>({1, 2, 3, 4}));
  Write("B.bin", Bytes<float>({1, 0, 0, -1}));
  Write("bias.bin", Bytes<float>({10, 5}));
  ASSERT_THAT(Hone("run --alpha 2 --inputs . --outputs ." + problem + text), Exits(0));
  EXPECT_EQ(Read("D.bin"), Bytes<float>({12, 1, 16, 0}));
  EXPECT_EQ(Read("total.bin"), Bytes<float>({13, 16}));
}

TEST_P(Fused, AScaleOfZeroHidesNan) {
  const std::string problem = " 64x64x64 --dtype f32 --epilogue linear";
  One<v1::Choice>("tune --trials 4" + problem + (devices_ == "cpu" ? "" : " --families cublaslt"));
  const auto all = [](float value) { return Bytes(std::vector(size_t{64} * 64, value)); };
  Write("B.bin", all(1));
  for (const auto& [scales, a, c, d] : {std::tuple("--alpha 0 --beta 2", NAN, 3.0F, 6.0F),
                                        std::tuple("--alpha 2 --beta 0", 1.0F, NAN, 128.0F)}) {
    Write("A.bin", all(a));
    Write("C.bin", all(c));
    ASSERT_THAT(Hone("run --inputs . --outputs . " + std::string(scales) + problem), Exits(0));
    EXPECT_TRUE(Read("D.bin") == all(d)) << scales;
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Fused, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(Gpu, Fused, testing::Values("all"));

using EpilogueVerbs = EndToEnd;

TEST_F(EpilogueVerbs, NeedNoDaemon) {
  EXPECT_THAT(Hone("presets").out, AllOf(HasSubstr("swiglu"), HasSubstr("silu(acc.lo) * acc.hi")));
  EXPECT_THAT(
      Hone("explain 4096x4096x4096 --epilogue drelu_bgrad --config sm90:tile=128x128x64,swap_ab=0")
          .out,
      AllOf(HasSubstr("where(%1, acc, 0)"), HasSubstr("output: 1 x 1 x 4096 of f32"),
            HasSubstr("ldmatrix and TMA")));
  const Finished refused = Hone("tune 8x8x8 --epilogue D=gleu(acc)");
  EXPECT_THAT(
      refused,
      Exits(2, "epilogue: line 1, column 3: unknown function \"gleu\"; did you mean gelu?"));
  EXPECT_EQ(Lines(refused.err).size(), 1);
}

}  // namespace
}  // namespace hone::test
