#include <algorithm>

#include "client/workloads/cublaslt_log.h"
#include "tests/client/rows.h"

namespace hone::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAreArray;

constexpr const char* kLinear =
    "[2026-01-02 03:04:05][cublasLt][7][Trace][cublasLtTSTMatmul] A=0X10 Adesc=[type=R_16BF "
    "rows=64 cols=32 ld=64] B=0X20 Bdesc=[type=R_16BF rows=64 cols=5 ld=64] C=0X30 "
    "Cdesc=[type=R_16BF rows=32 cols=5 ld=32] D=0X30 Ddesc=[type=R_16BF rows=32 cols=5 ld=32] "
    "computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T] algo=[algoId=6] "
    "workSpace=0X0 workSpaceSizeInBytes=0 beta=0 outOfPlace=0 stream=0X0\n";

std::string Call(std::initializer_list<std::pair<absl::string_view, absl::string_view>> changes) {
  return absl::StrReplaceAll(kLinear, changes);
}

TEST(CublasLt, ReadsWhatTheDescriptorsSay) {
  const std::pair<std::string, const char*> cases[] = {
      {kLinear, "5x32x64 * 1"},
      {Call({{"cols=5 ld=64", "cols=5 ld=80"}}), "5x32x64 --lda 80 * 1"},
      {Call({{"rows=64 cols=5 ld=64", "rows=5 cols=64 ld=5"}, {"OP_T", "OP_T transb=OP_T"}}),
       "5x32x64 --layout ccr * 1"},
      {Call({{"32 ld=64", "32 ld=32 order=ORDER_ROW"},
             {"5 ld=64", "5 ld=5 order=ORDER_ROW"},
             {"5 ld=32", "5 ld=5 order=ORDER_ROW"}}),
       "32x5x64 --layout crr * 1"},
      {Call({{"32 ld=64", "32 ld=64 batchCount=3 stridedBatchOffset=2048"},
             {"5 ld=64", "5 ld=64 batchCount=3 stridedBatchOffset=320"},
             {"5 ld=32", "5 ld=32 batchCount=3 stridedBatchOffset=160"}}),
       "5x32x64 --batch 3 * 1"},
      {Call({{"ld=64", "ld=64 batchCount=3"}, {"ld=32", "ld=32 batchCount=3"}}),
       "5x32x64 --batch 3 * 1 !"},
      {Call({{"OP_T", "OP_T epilogue=EPILOGUE_GELU_BIAS biasPointer=0X40"}}),
       "5x32x64 --epilogue 'D = gelu_tanh(acc + bias[n])' * 1"},
      {Call({{"OP_T", "OP_T epilogue=EPILOGUE_RELU"}, {"beta=0", "beta=?"}}),
       "5x32x64 --epilogue 'D = relu(acc + beta * C[m,n])' * 1"},
      {Call({{"OP_T", "OP_T epilogue=EPILOGUE_BGRADA"}}), "5x32x64 * 1 !"},
      {Call({{"R_16BF", "R_16F"}, {"COMPUTE_32F", "COMPUTE_16F"}}),
       "5x32x64 --dtype f16 --numerics fast * 1"},
      {Call({{"R_16BF", "R_32F"}, {"COMPUTE_32F", "COMPUTE_32F_FAST_TF32"}}),
       "5x32x64 --dtype tf32 * 1"},
      {Call({{"R_16BF rows=64", "R_8F_E4M3 rows=64"},
             {"OP_T", "OP_T aScalePointer=0X50 aScaleMode=OUTER_VEC_32F"}}),
       "5x32x64 --dtype e4m3 --scaling row * 1"},
  };
  for (const auto& [line, row] : cases) EXPECT_THAT(Problems(line), ElementsAre(row)) << line;
}

TEST(CublasLt, CountsEachCallOnceAmongOtherOutput) {
  const std::string log =
      absl::StrCat("{\"loss\": 1}\n", Call({{"Trace", "Api"}}), kLinear, std::string(kLinear, 200),
                   "\n50%|###\rstep 2 ", Call({{"0X10", "0X90"}, {"\n", ""}}), kLinear);
  EXPECT_THAT(Problems(log), ElementsAre("5x32x64 * 3"));
  EXPECT_THAT(ParseWorkload(log)->warnings,
              ElementsAre("skipping line 4: the call's descriptors are incomplete"));
}

TEST(CublasLt, BlocksMayEndAnywhere) {
  const FieldValues no_overrides;
  const std::string text = absl::StrCat(kLinear, kLinear);
  for (size_t end = 0; end <= text.size(); ++end) {
    Workload workload;
    WorkloadBuilder builder(no_overrides, workload);
    CublasLtLog log(builder);
    ASSERT_TRUE(log.Feed(text.substr(0, end)) && log.Feed(text.substr(end)) && log.Finish().ok());
    ASSERT_EQ(workload.rows.at(0).count, 2);
  }
}

TEST(CublasLt, WarningsAreBounded) {
  std::string log = kLinear;
  for (int i = 0; i < 1020; ++i) log += Call({{"beta", "b"}});
  const std::vector<std::string> warnings = ParseWorkload(log)->warnings;
  EXPECT_EQ(warnings.size(), 21);
  EXPECT_EQ(warnings.back(), "and 1,000 more warnings");
}

TEST(TunableOp, ReadsEveryOperation) {
  constexpr const char* kResults =
      "Validator,PT_VERSION,2.6.0\n"
      "GemmTunableOp_Half_NT,nt_8_5_64,Default,inf\n"
      "GemmAndBiasTunableOp_BFloat16_TN,tn_8_5_64_ld_72_80_16,Default,0.01\n"
      "GemmStridedBatchedTunableOp_double_NN,nn_8_5_64_B_3_ld_8_64_8,Default,0.01\n"
      "GemmTunableOp_Half_TN,tn_8_5_64_ld_64\n"
      "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_Half_TN,tn_8_5_64_ld_64_64_8_rw_1_bias_None\n"
      "GemmTunableOp_c10::complex<float>_TN,tn_8_5_64_ld_64_64_8\n";
  EXPECT_THAT(
      Problems(kResults),
      ElementsAre("5x8x64 --dtype f16 --layout crr * 1",
                  "5x8x64 --lda 80 --ldb 72 --ldd 16 --epilogue 'D = acc + bias[n]' * 1",
                  "5x8x64 --dtype f64 --layout rrr --batch 3 * 1",
                  "5x8x64 --dtype e5m2,e4m3 --out-dtype f16 --scaling row * 1",
                  "5x8x64 --dtype c10::complex<float> --out-dtype c10::complex<float> * 1 !"));
  EXPECT_THAT(ParseWorkload(kResults)->warnings, ElementsAre(HasSubstr("skipping line 5: ")));
}

TEST(TunableOp, ReadsTheSuffixesOfNewerVersions) {
  const std::string adding = "GemmAndBiasTunableOp_BFloat16_TN,tn_8_5_128_ld_128_128_8";
  const std::string scaled =
      "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_BFloat16_TN,tn_8_5_128_ld_128_128_8_a_"
      "Float8_e4m3fn_b_Float8_e4m3fn_c_BFloat16_as_Float_bs_Float";
  const std::pair<std::string, const char*> cases[] = {
      {adding + "_act_RELU", "--epilogue 'D = relu(acc + bias[n])' * 1"},
      {adding + "_act_SWISH", "no preset stands for the activation \"swish\""},
      {"GemmTunableOp_float_TN,tn_8_5_128_compute_xf32_r", "5x8x128 --dtype tf32 * 1"},
      {scaled + "_ast_1_bst_1_dscale_0_fast_1_bias_None", "--scaling row --numerics fast * 1"},
      {scaled + "_ast_5_bst_4_dscale_0_fast_0_bias_Half",
       "--scaling block --epilogue 'D = acc + b"},
      {scaled + "_ast_3_bst_3_dscale_0_fast_0_bias_None", "5x8x128 --dtype mxfp8 * 1"},
      {scaled + "_ast_4_bst_4_dscale_0_fast_0_bias_None", "scales by 1x128 and 1x128"},
      {adding + "_new_1", "is not a signature"},
  };
  for (const auto& [line, row] : cases) EXPECT_THAT(Rows(line), ElementsAre(HasSubstr(row)));
}

class Traces : public Samples {
 protected:
  // One layer and the head at four token counts, and the rotary embedding's three products.
  static std::vector<std::string> LlamaLayer(int twice) {
    std::vector<std::string> rows = {absl::StrCat("1x64x1 --dtype f32 * ", twice),
                                     "64x77x1 --dtype f32 --layout rrr * 1",
                                     "64x512x1 --dtype f32 --layout rrr * 1"};
    for (const int m : {1, 16, 77, 2048}) {
      for (const char* sizes : {"x4096x4096 * ", "x1024x4096 * ", "x14336x4096 * "}) {
        rows.push_back(absl::StrCat(m, sizes, twice));
      }
      rows.push_back(absl::StrCat(m, "x4096x14336 * 1"));
      rows.push_back(absl::StrCat(m, "x128256x4096 * 1"));
    }
    return rows;
  }
};

TEST_F(Traces, TheTwoOfLlamaDifferOnlyInCounts) {
  EXPECT_THAT(Problems(Sample("traces/llama-cublaslt.log")),
              UnorderedElementsAreArray(LlamaLayer(2)));
  EXPECT_THAT(Problems(Sample("traces/llama-tunableop-untuned.csv")),
              UnorderedElementsAreArray(LlamaLayer(1)));
}

TEST_F(Traces, LlamasConfigHasTheProblemsThatWereTraced) {
  const Workload model =
      *ParseWorkload(Sample("models/Meta-Llama-3.1-8B.json"), {}, {"1,16,77,2048"});
  const Workload trace = *ParseWorkload(Sample("traces/llama-cublaslt.log"));
  for (const WorkloadRow& row : trace.rows) {
    EXPECT_EQ(std::ranges::count(model.rows, row.problem, &WorkloadRow::problem),
              row.problem.k() > 1);
  }
}

TEST_F(Traces, CutlassList) {
  EXPECT_THAT(
      Rows(Sample("traces/cutlass-problems.json")),
      ElementsAre(
          ": 4096x4096x4096 --dtype f16 --layout rcc * 1",
          ": 4096x4096x4096 --dtype e5m2 --out-dtype e5m2 --layout rcc --numerics fast * 1"));
}

TEST_F(Traces, CutlassProfiler) {
  std::vector<std::string> rows;
  for (const char* layout : {"ccc", "crc", "rcc", "rrc"}) {
    const std::string shape = "16384x16384x16384 ";
    rows.push_back(shape + "--dtype f32 --layout " + layout + " * 1");
    rows.push_back(shape + "--dtype f16 --layout " + layout + " --numerics fast * 1");
    rows.push_back(shape + "--dtype tf32 --layout " + layout + " * 1");
  }
  EXPECT_THAT(Problems(Sample("traces/cutlass-profiler.csv")), UnorderedElementsAreArray(rows));
}

TEST_F(Traces, SavedCopiesGiveTheSameProblems) {
  for (const std::string name : {"llama-cublaslt.log", "llama-tunableop-untuned.csv",
                                 "cutlass-profiler.csv", "cutlass-problems.json"}) {
    const std::string text = Sample("traces/" + name);
    std::vector<std::string> copies = SavedCopies(text);
    const std::string titled = "Run 7, on Monday\n" + text;
    if (name.ends_with(".json")) {
      EXPECT_THAT(Rows(titled), ElementsAre(HasSubstr("does not start as JSON does")));
    } else {
      copies.insert(copies.end(), {titled, absl::AsciiStrToUpper(text),
                                   absl::StrReplaceAll(text, {{",", ";"}, {"\n", "\n;;\n"}}),
                                   absl::StrReplaceAll(text, {{",", "\t"}})});
    }
    for (const std::string& copy : copies) EXPECT_EQ(Problems(copy), Problems(text)) << copy;
  }
}

TEST_F(Traces, TunableOpOfNewerVersions) {
  EXPECT_THAT(Problems(Sample("traces/tunableop-2.16.csv")),
              ElementsAre("16x3072x768 --epilogue 'D = gelu_tanh(acc + bias[n])' * 1",
                          HasSubstr("16x1024x768 --epilogue 'D = where(alpha == 0"),
                          "77x1024x4096 --dtype f32 * 1",
                          "64x1024x4096 --dtype e4m3 --scaling tensor * 1"));
}

TEST_F(Traces, OtherTunersLists) {
  EXPECT_THAT(Problems(Sample("traces/aiter-batched.csv")),
              ElementsAre("1x1280x8192 --batch 16 * 1", "32x1280x8192 --batch 16 * 1",
                          "64x1280x8192 --batch 16 * 1"));
  EXPECT_THAT(Problems(Sample("traces/aiter-f32-output.csv")),
              ElementsAre("64x256x5120 --out-dtype f32 * 1", "80x256x5120 --out-dtype f32 * 1"));
}

TEST_F(Traces, ProfilersTrainingStep) {
  EXPECT_THAT(Problems(Sample("traces/profiler-mlp.json")),
              ElementsAre("24x96x64 --epilogue 'D = acc + bias[n]' * 1", "24x32x96 * 1",
                          "32x96x24 --layout crr * 1", "24x96x32 --layout rrr * 1",
                          "96x64x24 --layout crr * 1"));
}

}  // namespace
}  // namespace hone::test
