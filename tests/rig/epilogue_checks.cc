#include "tests/rig/epilogue_checks.h"

#include "absl/strings/substitute.h"
#include "tests/problems.h"
#include "tests/rig/hand_call.h"

namespace hone::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::IsNan;
using testing::SizeIs;
using Outputs = std::map<std::string, std::vector<double>>;

constexpr const char* kShape = "40x80x72";

auto All(double value) {
  return [value](int64_t, int64_t) { return value; };
}

// Column by column, round and round.
auto Cycle(const std::vector<double>& values) {
  return [values](int64_t, int64_t column) { return values[column % values.size()]; };
}

class Checks {
 public:
  Checks(Rig& rig, absl::string_view config) : rig_(rig), config_(ParseConfig(config).value()) {}

  // A and B are all ones, unless the call says otherwise.
  Outputs Run(absl::string_view shape, absl::string_view epilogue, HandCall call,
              absl::string_view fields = "") {
    call.inputs.emplace("A", All(1));
    call.inputs.emplace("B", All(1));
    const Case each = {TestProblem(shape, absl::StrCat("epilogue: '", epilogue, "' ", fields)),
                       config_};
    const absl::StatusOr<Outputs> outputs = RunByHand(rig_, each, call);
    EXPECT_EQ(ErrorOf(outputs), "OK") << ToString(each);
    return outputs.value_or(Outputs{{"D", {kNotANumber}}});
  }

  void UnusedSidesAreNotRead() {
    EXPECT_THAT(Run(kShape, "linear", {{{"C", All(kNotANumber)}}, 2, 0})["D"], Each(144));
    EXPECT_THAT(Run(kShape, "linear", {{}, 2, 0})["D"], Each(144));
    EXPECT_THAT(Run(kShape, "linear", {{{"A", All(kNotANumber)}, {"C", All(3)}}, 0, 2})["D"],
                Each(6));
    EXPECT_THAT(Run(kShape, "linear", {{{"C", All(3)}}, 1, 2, /*c_is_d=*/true})["D"], Each(78));
  }

  void PaddingTakesNoPart() {
    Outputs out = Run(kShape,
                      "x[m,n]: f16; D = acc; top[] = max(-1e9 * acc); low[n] = min(x[m,n]); all[m] "
                      "= prod(1 + (acc == 0))",
                      {{{"x", All(40000)}}});
    EXPECT_THAT(out["top"], ElementsAre(-72e9F));
    EXPECT_THAT(out["low"], AllOf(SizeIs(80), Each(40000)));
    EXPECT_THAT(out["all"], AllOf(SizeIs(40), Each(1)));
  }

  void ExtremesKeepNan() {
    const auto one_nan = [](int64_t row, int64_t column) {
      return row == 33 && column == 70 ? kNotANumber : -1.0 - row;
    };
    Outputs out =
        Run(kShape, "D = acc; top[m] = max(x[m,n]); low[] = min(x[m,n])", {{{"x", one_nan}}});
    ASSERT_THAT(out["top"], SizeIs(40));
    EXPECT_THAT(out["top"][33], IsNan());
    EXPECT_EQ(out["top"][34], -35);
    EXPECT_THAT(out["low"], ElementsAre(IsNan()));
  }

  void NarrowingRoundsToEvenAndSaturates() {
    Outputs out = Run("1x16x8",
                      "x[n]: f32; D: e4m3 = x[n]; e[m,n]: e5m2 = x[n]; i[m,n]: s8 = x[n]; w[m,n]: "
                      "s32 = x[n]; back[m,n]: f32 = D",
                      {{{"x", Cycle({2.5, 3.5, 17, 19, 1e10, -kInfinity})}}});
    for (auto& [name, values] : out) values.resize(6);
    EXPECT_THAT(out["D"], ElementsAre(2.5, 3.5, 16, 20, 448, -448));
    EXPECT_THAT(out["e"], ElementsAre(2.5, 3.5, 16, 20, 57344, -57344));
    EXPECT_THAT(out["i"], ElementsAre(2, 4, 17, 19, 127, -128));
    EXPECT_THAT(out["w"], ElementsAre(2, 4, 17, 19, 2147483647, -2147483648.0));
    EXPECT_EQ(out["back"], out["D"]);
  }

  void ATypedTemporaryRounds() {
    EXPECT_THAT(Run("1x16x8", "x[n]: f32; t: bf16 = x[n]; D: f32 = t", {{{"x", All(257)}}})["D"],
                Each(256));
  }

  void PartsLieSideBySide() {
    const auto column = [](int64_t, int64_t n) { return n; };
    const std::vector<double> d = Run(
        "1x96x8", "D: f32 = acc", {{{"b_1", column}, {"b_2", All(-1)}}}, "parts: '32,32,32'")["D"];
    ASSERT_THAT(d, SizeIs(96));
    for (int n = 0; n < 96; ++n) EXPECT_EQ(d[n], 8 * (n < 32 ? 1 : n < 64 ? n - 32 : -1)) << n;
  }

  void IndicesGoLeftToRight() {
    const auto column = [](int64_t, int64_t n) { return n; };
    const auto place = [](int64_t m, int64_t n) { return 10 * m + n; };
    Outputs out = Run("3x64x8",
                      "D = acc[n^16] / 8; v[m,n] = g[n^16%24]; w[m,n] = x[m,n%5]; "
                      "i[m,n] = n + 2 * (n % 7)",
                      {{{"B", column}, {"g", column}, {"x", place}}});
    ASSERT_THAT(out["D"], SizeIs(3 * 64));
    for (int i = 0; i < 3 * 64; ++i) {
      const int m = i / 64;
      const int n = i % 64;
      EXPECT_THAT((std::vector{out["D"][i], out["v"][i], out["w"][i], out["i"][i]}),
                  ElementsAre(n ^ 16, (n ^ 16) % 24, 10 * m + n % 5, n + 2 * (n % 7)));
    }
  }

  void ARowSumTakesEveryTerm() {
    const auto term = [](int64_t m, int64_t block) { return 1000 * m + block; };
    EXPECT_THAT(Run("3x1x600", "D: f32 = sum(s[m,k/4])", {{{"s", term}}})["D"],
                ElementsAre(11175, 161175, 311175));
    EXPECT_THAT(Run("3x1x8", "D = where(beta == 0, acc, sum(s[m,k/4]))", {})["D"], Each(8));
  }

  void ALongSumKeepsItsBits() {
    EXPECT_THAT(Run("8x16x8192", "relu", {{{"A", All(1.0 / 32)}, {"B", All(3)}}})["D"], Each(768));
  }

  void NothingToSum() {
    EXPECT_THAT(Run("5x7x0", "D = 2 + sum(s[m,k/16])", {})["D"], AllOf(SizeIs(35), Each(2)));
    constexpr const char* kText =
        "D = acc + bias[n]; s[n] = sum(D); top[] = max(D); p[m] = prod(D)";
    const HandCall call = {{{"bias", All(2)}}};
    Outputs out = Run("5x7x0", kText, call);
    EXPECT_THAT(out["D"], AllOf(SizeIs(35), Each(2)));
    EXPECT_THAT(out["s"], AllOf(SizeIs(7), Each(10)));
    out = Run("0x7x8", kText, call);
    EXPECT_THAT(out["s"], AllOf(SizeIs(7), Each(0)));
    EXPECT_THAT(out["top"], ElementsAre(-kInfinity));
    EXPECT_THAT(Run("5x0x8", kText, call)["p"], AllOf(SizeIs(5), Each(1)));
  }

 private:
  Rig& rig_;
  const Config config_;
};

}  // namespace

void ExpectEpiloguePromises(Rig& rig, absl::string_view config) {
  SCOPED_TRACE(config);
  Checks checks(rig, config);
  checks.UnusedSidesAreNotRead();
  checks.PaddingTakesNoPart();
  checks.ExtremesKeepNan();
  checks.NarrowingRoundsToEvenAndSaturates();
  checks.ALongSumKeepsItsBits();
}

void ExpectLayerPromises(Rig& rig, absl::string_view config) {
  SCOPED_TRACE(config);
  Checks checks(rig, config);
  checks.ATypedTemporaryRounds();
  checks.PartsLieSideBySide();
  checks.IndicesGoLeftToRight();
  checks.ARowSumTakesEveryTerm();
}

void ExpectEpilogueOfZero(Rig& rig, absl::string_view config) {
  Checks(rig, config).NothingToSum();
}

// A block's maximum is f32 even where the functions are coarse, so no rounding hides their error.
void ExpectFunctionsWithinBounds(Rig& rig, absl::string_view config, absl::string_view type) {
  for (const std::vector<const char*>& names :
       {std::vector{"exp", "log", "sqrt", "rsqrt", "tanh", "sigmoid", "silu", "1 / "},
        {"gelu", "gelu_tanh", "dtanh", "dsigmoid", "dsilu", "dgelu", "dgelu_tanh", "erf"}}) {
    std::string text = "x[m,n]: f32; row[m]: f32; t = x[m,n] * (row[m] * row[m] * row[m]); D = acc";
    for (size_t i = 0; i < names.size(); ++i)
      absl::SubstituteAndAppend(&text, "; f$0[m,n/2] = min($1(t))", i, names[i]);
    const Problem problem =
        TestProblem("512x128x8", absl::Substitute("a_dtype: '$0' epilogue: '$1'", type, text));
    EXPECT_EQ(rig.Check({problem, ParseConfig(config).value()}).fault, "") << ToString(problem);
  }
}

}  // namespace hone::test
