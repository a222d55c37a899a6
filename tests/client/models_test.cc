#include <map>

#include "client/workloads/step.h"
#include "tests/client/rows.h"

namespace hone::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;

// The rows of every form unless told otherwise, with a word in place of each long run of flags.
std::vector<std::string> Brief(absl::string_view config, ModelOptions options = {"7"}) {
  options.forms = options.forms.value_or("all");
  std::vector<std::string> rows = Problems(config, options);
  for (std::string& row : rows) {
    absl::StrReplaceAll({{"--dtype bf16,e4m3 --scaling block --quantise on", "fp8"},
                         {"--epilogue 'D = acc + C[m,n]'", "residual"},
                         {"--epilogue 'D = silu(acc.lo) * acc.hi'", "swiglu"},
                         {"--epilogue 'D = acc + bias[n]'", "bias"},
                         {"--groups ", "/"}},
                        &row);
  }
  return rows;
}

class Models : public Samples {
 protected:
  std::string Config(const std::string& name) const { return Sample("models/" + name + ".json"); }
};

TEST_F(Models, Llama) {
  EXPECT_THAT(
      Brief(Config("Meta-Llama-3.1-8B")),
      UnorderedElementsAre("7x6144x4096 * 32", "7x4096x4096 * 64", "7x1024x4096 * 64",
                           "7x4096x4096 residual * 32", "7x28672x4096 * 32", "7x14336x4096 * 64",
                           "7x28672x4096 swiglu * 32", "7x4096x14336 * 32",
                           "7x4096x14336 residual * 32", "7x128256x4096 * 1"));
}

TEST_F(Models, LlamaOnSixteenRanksKeepsAKvHeadAndFusesNoResidual) {
  EXPECT_THAT(
      Brief(Config("Meta-Llama-3.1-8B"), {"7", "16"}),
      UnorderedElementsAre("7x512x4096 * 32", "7x256x4096 * 32", "7x128x4096 * 64",
                           "7x4096x256 * 32", "7x1792x4096 * 32", "7x896x4096 * 64",
                           "7x1792x4096 swiglu * 32", "7x4096x896 * 32", "7x8016x4096 * 1"));
}

TEST_F(Models, Qwen3) {
  EXPECT_THAT(
      Brief(Config("Qwen3-8B")),
      UnorderedElementsAre("7x6144x4096 * 36", "7x4096x4096 * 72", "7x1024x4096 * 72",
                           "7x4096x4096 residual * 36", "7x24576x4096 * 36", "7x12288x4096 * 72",
                           "7x24576x4096 swiglu * 36", "7x4096x12288 * 36",
                           "7x4096x12288 residual * 36", "7x151936x4096 * 1"));
}

TEST_F(Models, Qwen3InFp8) {
  EXPECT_THAT(Brief(Config("Qwen3-32B-FP8")),
              UnorderedElementsAre(
                  "7x10240x5120 fp8 * 64", "7x8192x5120 fp8 * 64", "7x1024x5120 fp8 * 128",
                  "7x5120x8192 fp8 * 64", "7x5120x8192 fp8 residual * 64", "7x51200x5120 fp8 * 64",
                  "7x25600x5120 fp8 * 128", "7x51200x5120 fp8 swiglu * 64", "7x5120x25600 fp8 * 64",
                  "7x5120x25600 fp8 residual * 64", "7x151936x5120 * 1"));
  EXPECT_TRUE(ParseWorkload(Config("Qwen3-32B-FP8"), {{"dtype", "bf16"}, {"scaling", "none"}})
                  ->untunable.empty());
}

TEST_F(Models, Qwen3WithExperts) {
  EXPECT_THAT(Brief(Config("Qwen3-30B-A3B")),
              UnorderedElementsAre("7x5120x2048 * 48", "7x4096x2048 * 48", "7x512x2048 * 96",
                                   "7x2048x4096 * 48", "7x2048x4096 residual * 48",
                                   "7x128x2048 * 48", "56x1536x2048 /128 * 48",
                                   "56x768x2048 /128 * 96", "56x1536x2048 /128 swiglu * 48",
                                   "56x2048x768 /128 * 48", "7x151936x2048 * 1"));
}

TEST_F(Models, Mixtral) {
  const std::string config = Config("Mixtral-8x7B-v0.1");
  EXPECT_THAT(
      Brief(config),
      UnorderedElementsAre("7x6144x4096 * 32", "7x4096x4096 * 64", "7x1024x4096 * 64",
                           "7x4096x4096 residual * 32", "7x8x4096 * 32", "14x28672x4096 /8 * 32",
                           "14x14336x4096 /8 * 64", "14x28672x4096 /8 swiglu * 32",
                           "14x4096x14336 /8 * 32", "7x32000x4096 * 1"));
  EXPECT_THAT(Brief(config, {"64", "4"}), Contains("128x4096x3584 /8 * 32"));
  EXPECT_THAT(Brief(config, {"64", "4", "4"}), Contains("32x4096x14336 /2 * 32"));
  EXPECT_THAT(Brief(config, {"64", "8", "8"}), Contains("16x4096x14336 * 32"));
}

TEST_F(Models, DeepSeek) {
  EXPECT_THAT(Brief(Config("DeepSeek-V3")),
              testing::UnorderedElementsAreArray({"7x2112x7168 fp8 * 61",
                                                  "7x1536x7168 fp8 * 61",
                                                  "7x576x7168 fp8 * 61",
                                                  "7x24576x1536 fp8 * 61",
                                                  "7x32768x512 fp8 * 61",
                                                  "7x7168x16384 fp8 * 61",
                                                  "7x7168x16384 fp8 residual * 61",
                                                  "7x36864x7168 fp8 * 3",
                                                  "7x18432x7168 fp8 * 6",
                                                  "7x36864x7168 fp8 swiglu * 3",
                                                  "7x7168x18432 fp8 * 3",
                                                  "7x7168x18432 fp8 residual * 3",
                                                  "7x256x7168 * 58",
                                                  "7x256x7168 --dtype f32 * 58",
                                                  "56x4096x7168 fp8 /256 * 58",
                                                  "56x2048x7168 fp8 /256 * 116",
                                                  "56x4096x7168 fp8 /256 swiglu * 58",
                                                  "56x7168x2048 fp8 /256 * 58",
                                                  "7x4096x7168 fp8 * 58",
                                                  "7x2048x7168 fp8 * 116",
                                                  "7x4096x7168 fp8 swiglu * 58",
                                                  "7x7168x2048 fp8 * 58",
                                                  "7x129280x7168 * 1"}));
  EXPECT_THAT(Brief(Config("DeepSeek-V3"), {"7", "8"}),
              IsSupersetOf({"7x2112x7168 fp8 * 61", "7x3072x1536 fp8 * 61", "7x4096x512 fp8 * 61",
                            "7x7168x2048 fp8 * 61"}));
}

TEST_F(Models, Gpt2) {
  EXPECT_THAT(
      Brief(Config("gpt2")),
      UnorderedElementsAre("7x2304x768 --layout rrr bias * 12", "7x768x768 --layout rrr bias * 12",
                           "7x768x768 --layout rrr --epilogue 'D = acc + bias[n] + C[m,n]' * 12",
                           "7x3072x768 --layout rrr bias * 12",
                           "7x3072x768 --layout rrr --epilogue 'D = gelu_tanh(acc + bias[n])' * 12",
                           "7x768x3072 --layout rrr bias * 12",
                           "7x768x3072 --layout rrr --epilogue 'D = acc + bias[n] + C[m,n]' * 12",
                           "7x50257x768 * 1"));
}

TEST_F(Models, SavedCopiesGiveTheSameProblems) {
  for (const char* name : {"DeepSeek-V3", "gpt2"}) {
    for (const std::string& copy : SavedCopies(Config(name))) {
      EXPECT_EQ(Brief(copy), Brief(Config(name))) << copy;
    }
  }
}

std::string Small(absl::string_view more = "", absl::string_view type = "llama") {
  return absl::StrCat(R"({"hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 4, )",
                      R"("num_key_value_heads": 2, "intermediate_size": 96, "vocab_size": 100, )",
                      R"("model_type": ")", type, "\"", more, "}");
}

TEST(Model, FusesItsOwnActivationAndBias) {
  EXPECT_THAT(
      Brief(Small(R"(, "mlp_bias": true)")),
      Contains("7x192x64 --epilogue 'D = silu(acc.lo + bias.lo[n]) * (acc.hi + bias.hi[n])' * 4"));
  EXPECT_THAT(Brief(Small(R"(, "head_dim": 8)", "gemma2")),
              Contains("7x192x64 --epilogue 'D = gelu_tanh(acc.lo) * acc.hi' * 4"));
}

TEST(Model, ListsOnlyItsLayersUnlessAskedForMore) {
  EXPECT_THAT(Problems(Small(), {"7"}), ElementsAre("7x64x64 * 8", "7x32x64 * 8", "7x96x64 * 8",
                                                    "7x64x96 * 4", "7x100x64 * 1"));
  EXPECT_THAT(ParseWorkload(Small())->warnings, ElementsAre());
}

TEST(Model, PatchRunsEveryLayerOfAnFp8Model) {
  const std::string config = Small(R"(, "quantization_config": {"quant_method": "fp8"})");
  EXPECT_EQ(Problems(config, {.tokens = "7", .forms = "patch"}),
            Problems(config, {.tokens = "7", .forms = "layers"}));
  EXPECT_THAT(ParseWorkload(config)->warnings, ElementsAre());
}

TEST(Model, PatchRunsOnlyTheHeadOfAModelWhoseLayersItCannotTake) {
  const std::string config = Small(R"(, "quantization_config": {"quant_method": "fbgemm_fp8"})");
  EXPECT_THAT(Problems(config, {.tokens = "7", .forms = "patch"}), ElementsAre("7x100x64 * 1"));
  EXPECT_THAT(ParseWorkload(config)->warnings, ElementsAre(HasSubstr("--forms patch")));
  EXPECT_THAT(ParseWorkload(config, {}, {.forms = "layers"})->warnings, ElementsAre());
}

TEST(Model, FlagsForExpertsAndWeightsPassOverOtherRows) {
  const Workload workload =
      ParseWorkload(
          Small(
              R"(, "num_local_experts": 8, "num_experts_per_tok": 2, "quantization_config": {"quant_method": "gptq"})",
              "mixtral"),
          {{"spread", "skewed"}, {"gather", "7"}, {"scatter", "on"}, {"interleaved", "on"}}, {"7"})
          .value();
  ASSERT_THAT(workload.rows, testing::SizeIs(6));
  for (const auto& row : workload.rows) {
    const Problem& problem = row.problem;
    EXPECT_EQ(problem.skewed && problem.gathers && problem.scatters, problem.is_grouped());
    EXPECT_EQ(problem.interleaved, problem.has_quantised_weights());
  }
}

TEST(Model, NamesWhatOnlyTransformersCanRead) {
  const std::pair<std::string, const char*> cases[] = {
      {Small("", "t5"), "the model type \"t5\""},
      {Small("", "gemma"), "a config without head_dim"},
      {Small(R"(, "architectures": ["LlamaModel"])"), "the class \"llamamodel\""},
      {Small(R"(, "quantization_config": {"quant_method": "gptq", "bits": 3})"),
       R"(the quantisation "gptq" with "3" bits)"},
      {Small(R"(, "quantization_config": {"quant_method": "fp8", "ignored_layers": ["o_proj"]})"),
       "a quantisation of only some layers"},
  };
  for (const auto& [config, subject] : cases)
    EXPECT_THAT(Rows(config),
                ElementsAre(absl::StrCat("hone needs transformers to read ", subject)));
}

TEST(Model, ErrorsNameTheCause) {
  const auto expect = [](const std::string& config, const ModelOptions& options,
                         const char* error) {
    EXPECT_THAT(Rows(config, {}, options), ElementsAre(HasSubstr(error)));
  };
  expect(R"({"hidden_size": 64})", {}, "the config has no model_type");
  expect(Small(), {.forms = "fused"}, "--forms: \"fused\" is unknown");
  expect(Small(R"(, "head_dim": -1)"), {}, "head_dim: \"-1\" is not a whole number");
  expect(Small(), {"1,,2"}, "--tokens: \"\" is not a size");
  expect(Small(), {"0"}, "--tokens: \"0\" is too few");
  expect(Small(), {"1", "3"}, "--tp 3 does not divide the model's 4 attention heads");
  expect(Small(), {"1", "0"}, "--tp: \"0\" is not a whole number above zero");
  expect(Small(), {"1", "1", "2"}, "--ep: the model has no experts");
  expect(Small() + Small(), {}, "must be alone in its file");
}

TEST(Model, EachPieceOfTheTokensWeighsAlike) {
  const std::vector<WorkloadRow> rows = ParseWorkload(Small())->rows;
  const std::vector<double> weights = WeightsOf(rows);
  std::map<int64_t, double> totals;
  for (size_t i = 0; i < rows.size(); ++i) totals[rows[i].problem.m()] += weights[i];
  EXPECT_EQ(totals.size(), 15);
  EXPECT_THAT(totals,
              testing::Each(testing::Pair(testing::Le(8192), testing::DoubleNear(1, 1e-9))));
}

}  // namespace
}  // namespace hone::test
