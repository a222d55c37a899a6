#include "kernels/reference/reference.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "kernels/compile/compile.h"

namespace hone::reference {
namespace {

// The ties between neighbours, and the floats on both sides of them, are where rounding goes wrong.
TEST(ReferenceElements, AgreeWithTheProblemsOnEverySixteenBitValueAndTie) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (const auto& [own, type] :
       {std::pair(Type::kBF16, DType::kBF16), std::pair(Type::kF16, DType::kF16)}) {
    for (Bits bits = 0; bits <= 0xffff; ++bits) {
      const double value = LoadElement(type, &bits);
      if (std::isnan(value)) {
        ASSERT_TRUE(std::isnan(Decode(own, bits)) && std::isnan(Decode(own, Encode(own, value))));
        continue;
      }
      ASSERT_EQ(Decode(own, bits), value);
      ASSERT_EQ(Encode(own, value), bits);
      if ((bits & 0x7fff) == 0 || std::isinf(value)) continue;
      const auto tie = static_cast<float>(value + (value - Decode(own, bits - 1)) / 2);
      for (const float near : {std::nextafter(tie, -kInfinity), tie, std::nextafter(tie, kInfinity),
                               static_cast<float>(2 * value)}) {
        Bits expected = 0;
        StoreElement(type, near, &expected);
        ASSERT_EQ(Encode(own, near), expected) << near;
      }
    }
  }
}

TEST(ReferenceData, IntegerSumsOverAnyRangeOfKAreExactInBf16) {
  constexpr Index kLength = 100'000;
  const View a{.batches = 1, .rows = 8, .columns = kLength, .leading = kLength};
  for (Index row = 0; row < a.rows; ++row) {
    double sum = 0;
    double least = 0;
    double most = 0;
    for (Index k = 0; k < kLength; ++k) {
      sum += IntegerValue(0, Role::kLeft, a, {0, row, k}) *
             IntegerValue(1, Role::kRight, a.Transposed(), {0, k, row});
      least = std::min(least, sum);
      most = std::max(most, sum);
    }
    EXPECT_LE(most - least, 256);
    EXPECT_GT(most - least, 16);
  }
}

TEST(ReferenceData, RandomValuesAreCentredAndUnrelatedBetweenInputs) {
  constexpr int kCount = 100'000;
  double sum = 0;
  double squares = 0;
  double products = 0;
  for (int i = 0; i < kCount; ++i) {
    sum += RandomValue(0, i);
    squares += RandomValue(0, i) * RandomValue(0, i);
    products += RandomValue(0, i) * RandomValue(1, i);
  }
  EXPECT_NEAR(sum / kCount, 0, 0.01);
  EXPECT_NEAR(squares / kCount, 1, 0.02);
  EXPECT_NEAR(products / kCount, 0, 0.01);
}

TEST(ReferenceTolerance, IsTheDocumentedBound) {
  Problem problem;
  problem.a.columns = 4096;
  EXPECT_EQ(Tolerance(problem), (4 * 64 + 8) * 0x1p-24);
  problem.numerics = Numerics::kFast;
  EXPECT_EQ(Tolerance(problem), (4 * 64 + 8) * 0x1p-24 + 0x1p-8);
  problem.numerics = Numerics::kReproducible;
  problem.a.type = DType::kF64;
  EXPECT_EQ(Tolerance(problem), (4 * 64 + 8) * 0x1p-53);
}

TEST(ReferenceKernels, CompileForEachGenerationOfGpu) {
  if (CompilerVersion("sm_90a").empty()) GTEST_SKIP() << "built without CUDA";
  for (const char* arch : {"sm_80", "sm_90a", "sm_100a"}) {
    for (const absl::string_view source :
         {kGpuProductSource, kGpuWideProductSource, kGpuSweepSource, kGpuComparisonSource,
          kGpuEvaluatorSource}) {
      worker::CompileRequest request;
      request.set_source(std::string(source));
      request.set_arch(arch);
      const worker::CompileReply reply = Compile(request).value();
      EXPECT_FALSE(reply.binary().empty()) << arch << ": " << reply.errors();
    }
  }
}

}  // namespace
}  // namespace hone::reference
