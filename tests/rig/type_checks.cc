#include "tests/rig/type_checks.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/substitute.h"
#include "kernels/problem/encoding.cuh"
#include "tests/problems.h"
#include "tests/rig/hand_call.h"

namespace hone::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;
using testing::NanSensitiveDoubleEq;
using testing::Pointwise;
using Outputs = std::map<std::string, std::vector<double>>;

constexpr TypedCase kCases[] = {
    {"137x200x400", "a_dtype: 'e4m3' scaling: 'block'",
     "tile=128x96x128,swap_ab=0,stages=2,consumers=1,cluster=1x2", "tile=64x64x128,stages=2",
     "tile=128x96x128,cluster=2x1,stages=2"},
    {"21x264x656", "a_dtype: 'e5m2' b_dtype: 'e4m3' scaling: 'block' constant: 'b' batch: 2",
     "tile=64x16x256,swap_ab=1,stages=2,split_k=2,promote=64",
     "tile=16x32x256,warps=1x1x4,stages=3", "tile=64x64x256,stages=2,accumulators=1"},
    {"70x160x272",
     "a_dtype: 'e4m3' b_dtype: 'e5m2' scaling: 'row' epilogue: 'D = relu(acc.lo + bias.lo[n]) * "
     "acc.hi'",
     "tile=64x64x128,stages=2,schedule=ping_pong", "tile=32x64x64",
     "tile=128x64x128,stages=2,cluster=2x1"},
    {"70x288x264", "a_dtype: 'e4m3' scaling: 'block' epilogue: 'D = acc.lo - acc.hi'",
     "tile=64x64x128,stages=2", "tile=32x128x128", "tile=64x32x64,stages=2,sum_load=16x64b"},
    {"66x75x133", "a_dtype: 'e5m2' scaling: 'tensor' numerics: 'fast' align: 2",
     "tile=64x40x64,swap_ab=0,stages=2", "tile=32x32x64", "tile=64x24x64,swap_ab=0,stages=2"},
    {"40x72x72", "align: 2 epilogue: 'D: f32 = acc + C[m,n]'", "tile=64x24x64,stages=2",
     "tile=32x32x64", "tile=64x32x64,stages=2"},
    {"40x72x80", "align: 1 a_dtype: 'e4m3' scaling: 'block'", "tile=64x24x128,stages=2",
     "tile=32x32x128", "tile=64x32x128,stages=2"},
    {"19x72x128", "align: 1 b_dtype: 's4' scaling: 'group:64'", "tile=64x24x128,stages=2",
     "tile=16x64x128", "tile=128x32x128,stages=2"},
    {"72x88x76", "a_dtype: 'tf32'", "tile=64x48x32,stages=2", "tile=32x64x16",
     "tile=64x48x32,stages=2"},
    {"72x88x76", "a_dtype: 'tf32' layout: 'crc'", nullptr, "tile=64x32x32,stages=2",
     "tile=128x32x16,stages=2,cluster=2x1"},
    {"72x88x400", "a_dtype: 's8'", "tile=64x48x128,stages=2,split_k=2",
     "tile=32x32x128,warps=1x2x2", "tile=64x48x128,stages=2"},
    {"72x88x144", "a_dtype: 's8' scaling: 'row' layout: 'rcc'", "tile=64x24x64,stages=2",
     "tile=32x64x64", "tile=128x32x64,stages=2,swap_ab=1"},
    {"48x80x144", "a_dtype: 's8' layout: 'rrr' epilogue: 'D = acc + bias[n]; top[n] = max(acc)'",
     nullptr, "tile=32x32x64", nullptr},
    {"19x136x320", "b_dtype: 's4' scaling: 'group:64' zero_points: 'on'",
     "tile=128x24x128,stages=2", "tile=16x64x128,warps=1x2x2",
     "tile=128x32x128,stages=2,cluster=2x1"},
    {"9x72x544", "a_dtype: 'f16' b_dtype: 's4' scaling: 'group:256' epilogue: 'bias'",
     "tile=64x8x64,stages=3,split_k=3", "tile=16x32x256", "tile=128x16x64,stages=3"},
    {"19x72x304", "b_dtype: 's8' scaling: 'row' zero_points: 'on'", "tile=64x16x256,stages=2",
     "tile=32x32x64", "tile=128x16x256,stages=2"},
    {"40x72x304", "b_dtype: 's8'", "tile=64x16x64,stages=2,cluster=1x2", "tile=32x32x64",
     "tile=128x16x64,stages=2"},
    {"19x144x176", "a_dtype: 'f16' b_dtype: 's8' scaling: 'group:32' epilogue: 'swiglu'",
     "tile=64x24x64,stages=2", "tile=16x64x64", nullptr},
    {"19x200x272", "b_dtype: 'e4m3' scaling: 'block'", "tile=64x16x128,stages=2,cluster=2x1",
     "tile=16x64x128", "tile=128x32x128,stages=2,cluster=1x1,sum_load=32x32b"},
    {"19x72x352", "b_dtype: 's4' scaling: 'group:64' zero_points: 'on' interleaved: 'on'",
     "tile=64x24x128,stages=4", "tile=16x64x128,warps=1x2x2",
     "tile=128x32x128,stages=4,cluster=1x1"},
    {"9x72x176", "a_dtype: 'f16' b_dtype: 's8' scaling: 'row' interleaved: 'on' groups: 2",
     "tile=64x8x64,stages=2", "tile=16x32x64", "tile=128x16x64,stages=2"},
    {"9x72x176", "b_dtype: 'e4m3' interleaved: 'on' ldb: 179", "tile=64x8x256,stages=2",
     "tile=16x32x64", "tile=128x16x256,stages=2"},
    {"19x72x400", "b_dtype: 's8' scaling: 'group:96' zero_points: 'on'", "tile=64x24x128,stages=2",
     "tile=16x32x256", "tile=128x16x128,stages=2"},
    {"19x40x50", "b_dtype: 's4' scaling: 'group:12' layout: 'ccc' ldb: 54 align: 2", nullptr,
     nullptr, nullptr},
    {"19x136x352",
     "b_dtype: 'u4' scaling: 'group:128' scale_dtype: 'bf16' zero_points: 'on' interleaved: 'on'",
     "tile=128x24x128,stages=2", "tile=16x64x128,warps=1x2x2", "tile=128x32x128,stages=2"},
    {"70x72x384",
     "a_dtype: 'f16' b_dtype: 'u4' scaling: 'group:32' scale_dtype: 'f16' interleaved: 'on'",
     "tile=128x72x256,stages=2,consumers=1", "tile=64x32x128,warps=1x2x2",
     "tile=128x16x64,stages=2"},
    {"70x80x200",
     "b_dtype: 'u4' scaling: 'group:64' scale_dtype: 'bf16' zero_points: 'on' batch: 2",
     "tile=64x16x128,stages=2,promote=none", "tile=64x32x64", "tile=128x16x128,stages=2"},
    {"9x72x176",
     "b_dtype: 's8' scaling: 'group:96' scale_dtype: 'bf16' zero_points: 'on' interleaved: 'on'",
     "tile=64x8x128,stages=2,promote=none", "tile=64x32x64", "tile=128x16x64,stages=2"},
    {"9x71x64", "a_dtype: 'f16' b_dtype: 'u4' scaling: 'row' scale_dtype: 'f16' zero_points: 'on'",
     nullptr, nullptr, "tile=128x16x64,stages=2"},
    {"9x520x1120",
     "b_dtype: 'u4' scaling: 'group:128' scale_dtype: 'bf16' zero_points: 'on' interleaved: 'on'",
     "tile=64x16x512,stages=2,schedule=sliced", "tile=16x64x128", "tile=128x16x128,stages=2"},
    {"9x256x576",
     "a_dtype: 'f16' b_dtype: 's4' scaling: 'group:64' zero_points: 'on' interleaved: 'on' "
     "epilogue: 'swiglu' constant: 'b'",
     "tile=128x16x128,stages=3,schedule=sliced,split_k=2", "tile=16x64x128", nullptr},
    {"70x136x400", "a_dtype: 'e4m3' scaling: 'block' groups: 3 epilogue: 'D = acc + C[m,n]'",
     "tile=64x32x256,stages=2,swap_ab=0,schedule=sliced", "tile=32x32x128",
     "tile=64x32x128,stages=2"},
    {"136x392x400", "a_dtype: 'e4m3' scaling: 'block'",
     "tile=128x192x128,stages=4,swap_ab=0,cluster=1x2", "tile=64x64x128",
     "tile=128x96x128,stages=2"},
    {"392x392x400", "a_dtype: 'e4m3' scaling: 'block' epilogue: 'bias'",
     "tile=128x64x128,stages=3,swap_ab=0,cluster=1x2", "tile=64x64x128",
     "tile=128x96x128,stages=2"},
    {"600x264x128", "a_dtype: 'e4m3' scaling: 'block'",
     "tile=192x128x128,stages=2,swap_ab=0,schedule=staggered", "tile=64x64x128",
     "tile=128x96x128,stages=2"},
    {"132x72x528", "a_dtype: 'e5m2' b_dtype: 'e4m3' scaling: 'block'",
     "tile=128x48x256,stages=2,swap_ab=0,schedule=sliced", "tile=64x64x128",
     "tile=128x96x128,stages=2"},
    {"20x272x1296",
     "a_dtype: 'e4m3' scaling: 'block' constant: 'b' batch: 2 epilogue: 'D = acc.lo - acc.hi'",
     "tile=64x16x128,swap_ab=1,stages=2,split_k=2", "tile=32x32x128", "tile=128x48x128,stages=2"},
    {"40x520x320",
     "b_dtype: 'mxfp4' interleaved: 'on' epilogue: 'D = acc; c[n] = max(acc); "
     "r[m] = sum(acc)'",
     "tile=128x24x256,stages=2,schedule=sliced,cluster=1x2,store=staged", "tile=16x64x128",
     nullptr},
    {"19x608x320", "b_dtype: 'mxfp4' interleaved: 'on' epilogue: 'swiglu'",
     "tile=256x16x128,stages=2,consumers=4", "tile=16x64x128", nullptr},
    {"19x208x224",
     "b_dtype: 'mxfp4' interleaved: 'on' epilogue: 'D = (acc.even + bias.even[n]) * acc.odd'",
     "tile=128x24x128,stages=2,consumers=2", "tile=16x64x128", nullptr},
    {"40x72x208", "b_dtype: 'nvfp4' scaling: 'tensor' groups: 3 gather: 9",
     "tile=64x16x128,stages=2", "tile=16x64x64", nullptr},
    {"9x72x160", "a_dtype: 'f16' b_dtype: 'nvfp4' interleaved: 'on'",
     "tile=64x16x64,stages=2,split_k=2", "tile=16x32x128", nullptr},
    {"40x592x128",
     "b_dtype: 'u4' scaling: 'group:64' scale_dtype: 'bf16' zero_points: 'on' epilogue: 'swiglu'",
     "tile=256x40x64,stages=2,promote=none,store=staged,cluster=1x2", "tile=32x64x64", nullptr},
    {"9x320x256",
     "b_dtype: 's4' scaling: 'group:128' epilogue: 's[m,n/4] = max(abs(acc.even)); D = acc.odd * "
     "s[m,n/4]; t[m,n/32] = sum(acc.odd)'",
     "tile=64x16x128,stages=2,split_k=2", "tile=16x64x128", nullptr},
    {"9x256x128", "b_dtype: 'mxfp4' epilogue: 'D = acc - acc[n^64]; s[m,n/128] = sum(acc * acc)'",
     "tile=128x16x128,stages=2", "tile=16x128x64", nullptr},
    {"70x136x64",
     "b_dtype: 's8' groups: 3 epilogue: 'D = acc; c[n] = max(acc); all[] = sum(acc); r[m] = "
     "sum(acc)'",
     "tile=64x16x64,stages=2,cluster=1x2", "tile=16x64x64", "tile=128x16x64,stages=2"},
    {"37x136x300", "b_dtype: 'e4m3' scaling: 'block' quantise: 'on' batch: 2 lda: 304",
     "tile=64x40x128,stages=2", "tile=32x32x128", "tile=64x32x128,stages=2"},
    {"5x72x2100",
     "a_dtype: 'f16' b_dtype: 'e4m3' scaling: 'row' quantise: 'on' constant: 'b' ldb: 2112",
     "tile=64x8x256,swap_ab=1,stages=2", "tile=16x32x256", "tile=64x32x128,stages=2"},
    {"3x24x10256", "b_dtype: 'e4m3' scaling: 'row' quantise: 'on'",
     "tile=64x8x256,swap_ab=1,stages=2", "tile=16x32x256", "tile=64x32x128,stages=2"},
    {"40x80x144", "b_dtype: 'e4m3' scaling: 'tensor' quantise: 'on' epilogue: 'swiglu'",
     "tile=64x32x128,stages=2", "tile=32x32x64", "tile=64x32x128,stages=2"},
    {"60x72x144",
     "b_dtype: 'e4m3' scaling: 'block' quantise: 'on' groups: 3 gather: 9 scatter: 'on'",
     "tile=64x24x128,stages=2", "tile=32x32x128", "tile=128x32x128,stages=2"},
    {"300x72x136", "groups: 5 spread: 'skewed'",
     "tile=64x64x64,swap_ab=0,stages=2,schedule=ping_pong", "tile=32x64x32",
     "tile=128x64x64,swap_ab=0,stages=2,cluster=2x1"},
    {"90x136x136",
     "groups: 40 layout: 'rrr' overlap: 'on' epilogue: 'D = acc + bias[b,n] + C[m,n]'",
     "tile=128x16x64,swap_ab=1,stages=2,schedule=staggered", "tile=16x64x64",
     "tile=128x16x64,swap_ab=1,stages=2"},
    {"200x72x200",
     "groups: 4 gather: 50 scatter: 'on' epilogue: 'D = acc * w[m]; r[m] = sum(D); c[n] = max(D); "
     "all[] = sum(D)'",
     "tile=64x40x64,swap_ab=0,stages=2,split_k=2", "tile=32x32x64",
     "tile=64x48x64,swap_ab=0,stages=2,store=staged"},
    {"90x72x72",
     "groups: 4 gather: 20 scatter: 'on' epilogue: 'D = acc * w[m] + C[m,n]; t[n,m] = acc; "
     "r[m] = max(D)'",
     "tile=64x24x64,swap_ab=1,stages=2,reduce=atomic", "tile=16x64x64",
     "tile=64x32x64,swap_ab=1,stages=2,store=staged"},
    {"90x72x72",
     "groups: 2 scatter: 'on' epilogue: 's[m,n/16] = max(abs(acc)); D = acc - s[m,n/16]'",
     "tile=64x32x64,stages=2", "tile=32x32x32", "tile=64x32x64,stages=2,store=direct"},
    {"88x72x72", "groups: 3 epilogue: 'D = acc + x[n,m] + C[m,n]; t[n,m] = acc'",
     "tile=64x32x64,swap_ab=1,stages=2,store=staged", "tile=16x64x64",
     "tile=64x32x64,swap_ab=0,stages=2,store=staged"},
    {"60x72x128", "groups: 3 gather: 9 scatter: 'on' b_dtype: 's4' scaling: 'group:64'",
     "tile=64x16x128,stages=2", "tile=16x64x128", "tile=128x16x128,stages=2"},
    {"100x136x272", "groups: 6 gather: 33 a_dtype: 'e4m3' scaling: 'block'",
     "tile=64x24x128,swap_ab=1,stages=2", "tile=32x64x128", "tile=128x32x128,stages=2"},
    {"170x72x144", "groups: 3 gather: 64 a_dtype: 'e4m3' scaling: 'row'",
     "tile=64x80x128,swap_ab=0,stages=2,cluster=2x1", "tile=32x32x128",
     "tile=128x64x128,swap_ab=1,stages=2,cluster=2x1"},
    {"60x72x256", "groups: 4 b_dtype: 's4' scaling: 'group:128'", "tile=64x16x128,stages=2",
     "tile=16x64x128", "tile=128x16x128,stages=2"},
    {"80x96x272", "a_dtype: 'e5m2' b_dtype: 'e4m3' layout: 'crr'", nullptr, "tile=32x32x64",
     "tile=64x48x64,stages=2,swap_ab=1,smem_swizzle=32"},
    {"137x200x400", "a_dtype: 'mxfp8' layout: 'crr' batch: 2", nullptr, nullptr,
     "tile=128x128x128,swap_ab=0,stages=2,cluster=1x1"},
    {"140x270x544", "a_dtype: 'mxfp4' epilogue: 'D = acc + bias[n]; r[m] = max(acc)'", nullptr,
     nullptr, "tile=128x256x256,swap_ab=0,stages=2,cluster=2x1"},
    {"21x136x208", "a_dtype: 'nvfp4' epilogue: 'D = alpha * acc'", nullptr, nullptr,
     "tile=128x128x128,swap_ab=1,stages=2,cluster=1x1"},
    {"20x512x96", "a_dtype: 'nvfp4' epilogue: 'D = acc.lo - acc.hi'", nullptr, nullptr,
     "tile=128x256x128,stages=2,cluster=2x1"},
    {"150x72x288", "a_dtype: 'mxfp8' groups: 3 spread: 'skewed'", nullptr, nullptr,
     "tile=128x128x128,swap_ab=0,stages=2,cluster=2x1"},
    {"100x72x160", "a_dtype: 'nvfp4' groups: 3 gather: 140 scatter: 'on'", nullptr, nullptr,
     "tile=128x256x128,swap_ab=1,stages=2,cluster=1x1"},
};

auto Listed(const std::vector<double>& values) {
  return [values](int64_t row, int64_t column) { return values.at(row + column); };
}

constexpr double kMinIndex = INT32_MIN;
constexpr double kMaxIndex = INT32_MAX;

// A matrix whose rows each hold one value.
std::vector<double> Repeated(const std::vector<double>& rows, int columns) {
  std::vector<double> all;
  for (const double value : rows) all.insert(all.end(), columns, value);
  return all;
}

Outputs Run(Rig& rig, absl::string_view family, absl::string_view shape, const std::string& fields,
            const HandCall& call) {
  const Case each = {TestProblem(shape, fields), ParseConfig(family).value()};
  const absl::StatusOr<Outputs> outputs = RunByHand(rig, each, call);
  EXPECT_EQ(ErrorOf(outputs), "OK") << ToString(each);
  return outputs.value_or(Outputs{{"D", {kNotANumber}}});
}

}  // namespace

std::span<const TypedCase> TypedCases() { return kCases; }

// Column n of B has byte n among zeros, at a place along K that goes round. So a NaN meets no other
// code.
void ExpectEveryCodeConverts(Rig& rig, absl::string_view family) {
  constexpr int kBytes = 32;
  std::vector<uint8_t> codes(size_t{256} * kBytes);
  for (int n = 0; n < 256; ++n) codes[n * kBytes + n % 31] = n;
  for (const auto& [a, b] : {std::pair{"bf16", "e4m3"},
                             {"f16", "e4m3"},
                             {"bf16", "s8"},
                             {"f16", "s8"},
                             {"bf16", "s4"},
                             {"f16", "s4"},
                             {"e4m3", "e4m3"},
                             {"e4m3", "e5m2"},
                             {"s8", "s8"}}) {
    const DType type = ParseDType(b).value();
    const bool halves = type == DType::kS4;
    std::vector<double> expected;
    for (int n = 0; n < 256; ++n) {
      const auto code = static_cast<uint8_t>(n);
      expected.push_back(halves ? (n % 16 ^ 8) - 8 + 32 * ((n / 16 ^ 8) - 8)
                                : LoadElement(type, &code));
    }
    const HandCall call = {
        .inputs = {{"A", [halves](int64_t, int64_t k) { return halves && k % 2 == 1 ? 32 : 1; }}},
        .raw = {{"B", codes}}};
    EXPECT_THAT(
        Run(rig, family, absl::StrCat("1x256x", kBytes * ValuesInElement(type)),
            absl::Substitute("a_dtype: '$0' b_dtype: '$1' out_dtype: 'f32'", a, b), call)["D"],
        Pointwise(NanSensitiveDoubleEq(), expected))
        << a << " by " << b;
  }
}

// Column n of B has code n of its type at one place, and the n-th scale for that block. The bytes
// of the scales are placed by the published formula, and A and its scales are all ones.
void ExpectEveryBlockScaleCounts(Rig& rig, absl::string_view family) {
  constexpr int kLines = 256;
  constexpr int kDepth = 256;
  constexpr std::array kFp4 = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  for (const DType type : {DType::kMXFP8, DType::kMXFP4, DType::kNVFP4}) {
    const bool is_nv = type == DType::kNVFP4;
    const int depth = is_nv ? 16 : 32;
    const int row_bytes = kDepth / ValuesInElement(type);
    const uint8_t one = is_nv ? 0x38 : 127;
    std::vector<uint8_t> codes(kLines * row_bytes);
    std::vector<uint8_t> scales(kLines * kDepth / depth, one);
    std::vector<double> expected;
    for (int n = 0; n < kLines; ++n) {
      const int k = 37 * n % kDepth;
      const int block = k / depth;
      // The far ends of e8m0 would pass those of f32, but for its NaN.
      const auto scale = static_cast<uint8_t>(is_nv ? n / 2 : n == 200 ? 255 : 27 + n % 200);
      const auto code = static_cast<uint8_t>(IsFp4(type) ? n % 16 : n);
      codes[n * row_bytes + k / ValuesInElement(type)] = IsFp4(type) ? code << k % 2 * 4 : code;
      scales[(n / 128 * (kDepth / depth / 4) + block / 4) * 512 + 16 * (n % 32) +
             4 * (n % 128 / 32) + block % 4] = scale;
      const double value =
          IsFp4(type) ? kFp4[code % 8] * (code < 8 ? 1 : -1) : LoadElement(DType::kE4M3, &code);
      expected.push_back(value * (is_nv          ? LoadElement(DType::kE4M3, &scale)
                                  : scale == 255 ? kNotANumber
                                                 : std::ldexp(1.0, scale - 127)));
    }
    const HandCall call = {
        .raw = {{"A", std::vector<uint8_t>(row_bytes, IsFp4(type) ? 0x22 : 0x38)},
                {"a_scale", std::vector(128 * kDepth / depth, one)},
                {"B", codes},
                {"b_scale", scales}}};
    EXPECT_THAT(Run(rig, family, "1x256x256",
                    absl::StrCat("a_dtype: '", Name(type), "' out_dtype: 'f32'"), call)["D"],
                Pointwise(NanSensitiveDoubleEq(), expected))
        << Name(type);
  }
}

void ExpectSumsKeepTheirBits(Rig& rig, absl::string_view family) {
  EXPECT_THAT(Run(rig, family, "8x8x8192", "a_dtype: 'e5m2' out_dtype: 'f32'",
                  {{{"A", All(1.0 / 32)}, {"B", All(3)}}})["D"],
              Each(768));
  // An odd sum above 2^24.
  EXPECT_THAT(
      Run(rig, family, "8x8x2049", "a_dtype: 's8'", {{{"A", All(127)}, {"B", All(-127)}}})["D"],
      Each(-127 * 127 * 2049));
  // Rounded, and not cut.
  EXPECT_THAT(
      Run(rig, family, "8x8x4", "a_dtype: 'tf32'", {{{"A", All(1 + 0x7p-13)}, {"B", All(1)}}})["D"],
      Each(4 + 0x4p-10));
}

void ExpectGroupsKeepToTheirRows(Rig& rig, absl::string_view family) {
  const auto row_number = [](int64_t row, int64_t) { return static_cast<double>(row + 1); };
  const auto run = [&](const std::vector<double>& offsets) {
    return Run(rig, family, "6x8x8",
               "groups: 4 epilogue: 'D = acc; top[] = max(-1e9 * acc); all[] = sum(acc); each[m] = "
               "sum(acc)'",
               {{{"A", row_number}, {"B", All(1)}, {"offsets", Listed(offsets)}}});
  };
  Outputs out = run({0, 3, 3, 5});
  EXPECT_THAT(out["top"], ElementsAre(-kInfinity, -8e9F, -kInfinity, -32e9F));
  EXPECT_THAT(out["all"], ElementsAre(0, 64 * 6, 0, 64 * 9));
  ASSERT_EQ(out["D"].size(), 48U);
  EXPECT_EQ(out["D"][39], 40);
  EXPECT_THAT(std::span(out["D"]).subspan(40), Each(IsNan()));  // As it was.

  EXPECT_THAT(out["each"], ElementsAre(64, 128, 192, 256, 320, IsNan()));
  EXPECT_THAT(run({0, 0, 0, 0})["D"], Each(IsNan()));
  EXPECT_EQ(run({-7, 2, 1000, 1000})["D"].back(), 48);
}

// B is the same for all groups, so it does not matter which of them takes a row.
void ExpectFallingOffsetsShareOutTheRows(Rig& rig, absl::string_view family) {
  constexpr int kRows = 150;
  const auto row_number = [](int64_t row, int64_t) { return static_cast<double>(row + 1); };
  for (const std::vector<double>& offsets : {std::vector<double>{140, 10, 70, 5, 150},
                                             {kMaxIndex, 90, kMinIndex, 149, 75},
                                             {150, 120, 90, 60, -1},
                                             {-5, 1000, 3, kMinIndex, kMaxIndex}}) {
    Outputs out = Run(rig, family, absl::StrCat(kRows, "x8x8"),
                      "groups: 5 epilogue: 'D: f32 = acc; all[] = sum(acc); each[m] = max(acc)'",
                      {{{"A", row_number}, {"B", All(1)}, {"offsets", Listed(offsets)}}});
    const int used = static_cast<int>(std::clamp<double>(offsets.back(), 0, kRows));
    std::vector<double> rows(kRows, kNotANumber);
    for (int row = 0; row < used; ++row) rows[row] = 8 * (row + 1);
    EXPECT_THAT(out["D"], Pointwise(NanSensitiveDoubleEq(), Repeated(rows, 8)));
    EXPECT_THAT(out["each"], Pointwise(NanSensitiveDoubleEq(), rows));
    EXPECT_EQ(std::reduce(out["all"].begin(), out["all"].end()), 32 * used * (used + 1));
  }
}

// No index names row 0 of A, so neither its values nor its scale may reach an output. Likewise for
// the rows of w and C that no product is scattered to.
void ExpectOutsideIndicesTouchNothing(Rig& rig, absl::string_view family) {
  constexpr double kNan = kNotANumber;
  const auto by_row = [](const std::vector<double>& values) {
    return [values](int64_t row, int64_t) { return values.at(row); };
  };
  for (const char* scaling : {"row", "block"}) {
    SCOPED_TRACE(scaling);
    Outputs out =
        Run(rig, family, "10x16x32",
            absl::StrCat("a_dtype: 'e4m3' groups: 2 gather: 3 scatter: 'on' scaling: '", scaling,
                         "' epilogue: 'D = acc * w[m] + C[m,n]; raw[m,n] = acc; each[m] = max(D); "
                         "low[n] = min(D); all[] = sum(D)'"),
            {{{"A", by_row({kNan, 1, 2})},
              {"a_scale", by_row({kNan, 0.5, 1})},
              {"B", All(1)},
              {"b_scale", All(1)},
              {"w", by_row({2, kNan, 2, 2, kNan, 2, kNan, 2, kNan, 2})},
              {"C", by_row({1, kNan, 2, 3, kNan, 4, kNan, 5, kNan, 6})},
              {"offsets", Listed({5, 10})},
              {"a_rows", Listed({1, -1, 2, 3, 1, kMinIndex, 2, kMaxIndex, -1, 2})},
              {"d_rows", Listed({9, 0, -1, 2, 10, 3, kMinIndex, 5, kMaxIndex, 7})}}});
    const std::vector<double> d = {1, kNan, 2, 3, kNan, 4, kNan, 133, kNan, 38};
    EXPECT_THAT(out["D"], Pointwise(NanSensitiveDoubleEq(), Repeated(d, 16)));
    EXPECT_THAT(out["raw"], Pointwise(NanSensitiveDoubleEq(),
                                      Repeated({0, kNan, 0, 0, kNan, 0, kNan, 64, kNan, 16}, 16)));
    EXPECT_THAT(out["each"], Pointwise(NanSensitiveDoubleEq(), d));
    EXPECT_EQ(out["low"], Repeated({1, 3}, 16));
    EXPECT_THAT(out["all"], ElementsAre(16 * (38 + 1 + 2), 16 * (3 + 4 + 133)));
  }
}

// A and its scales have null addresses.
void ExpectAnEmptyAGathersZeros(Rig& rig, absl::string_view family) {
  for (const char* types :
       {"", "a_dtype: 'e4m3' scaling: 'row'", "a_dtype: 'e4m3' scaling: 'block'"}) {
    Case each = {
        TestProblem("5x16x32", absl::StrCat("groups: 2 gather: 1 epilogue: 'bias' ", types)),
        ParseConfig(family).value()};
    each.problem.a.rows = 0;
    const absl::StatusOr<Outputs> out =
        RunByHand(rig, each,
                  {{{"B", All(1)},
                    {"b_scale", All(1)},
                    {"bias", All(2)},
                    {"offsets", Listed({2, 5})},
                    {"a_rows", Listed({0, -1, 1, kMaxIndex, kMinIndex})}}});
    ASSERT_EQ(ErrorOf(out), "OK") << types;
    EXPECT_EQ(out->at("D"), std::vector<double>(80, 2)) << types;
  }
}

void ExpectScaledEpilogueOfZero(Rig& rig, absl::string_view family) {
  EXPECT_THAT(
      Run(rig, family, "5x8x0", "a_dtype: 'e4m3' scaling: 'block' groups: 2 epilogue: 'bias'",
          {{{"bias", All(2)}, {"offsets", Listed({0, 5})}}})["D"],
      Each(2));
  EXPECT_THAT(Run(rig, family, "0x8x8", "groups: 2 epilogue: 'D = acc; low[] = min(acc)'",
                  {{{"offsets", All(0)}}})["low"],
              ElementsAre(kInfinity, kInfinity));
}

}  // namespace hone::test
