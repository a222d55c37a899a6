// Layers of experts in each GPU family.
#include "tests/gpu/on_gpu.h"
#include "tests/problems.h"
#include "tests/rig/moe_checks.h"

namespace hone::test {
namespace {

struct MoeCase {
  const char* shape;
  const char* fields;
  const char* config;
};

constexpr const char* kClampedGate =
    "b_dtype: 'mxfp4' interleaved: 'on' groups: 4 topk: 2 down_bias: 'on' epilogue: "
    "'g = minimum(acc.even + bias.even[b,n], 7); "
    "D = (clamp(acc.odd + bias.odd[b,n], -7, 7) + 1) * g * sigmoid(1.702 * g)'";

constexpr const char* kCopyingTiles =
    "sm90:gather=copy,up.tile=64x32x128,up.swap_ab=0,up.stages=2,down.tile=64x32x128,"
    "down.swap_ab=0,down.stages=2";

constexpr MoeCase kCases[] = {
    {"1x192x136", "groups: 12 topk: 4 epilogue: 'swiglu' overlap: 'on'",
     "sm90:gather=load,up.tile=64x8x64,up.swap_ab=1,up.stages=2,down.tile=64x8x64,down.swap_ab=1,"
     "down.stages=2,down.split_k=2"},
    {"37x144x72", "groups: 5 topk: 3 all_groups: 8 layout: 'rrr' epilogue: 'swiglu' ldd: 75",
     "sm90:gather=copy,up.tile=64x128x64,up.swap_ab=0,up.stages=2,up.cluster=2x1,down.tile="
     "64x32x64,"
     "down.swap_ab=0,down.stages=2,down.schedule=ping_pong"},
    {"9x256x200",
     "b_dtype: 'e4m3' scaling: 'block' quantise: 'on' groups: 3 topk: 2 epilogue: 'swiglu' ldb: "
     "208",
     "sm90:gather=load,up.tile=64x64x128,up.stages=2,down.tile=64x8x128,down.swap_ab=1,"
     "down.stages=2"},
    {"19x160x144",
     "b_dtype: 'e4m3' scaling: 'row' quantise: 'on' groups: 4 topk: 2 all_groups: 8 "
     "epilogue: 't = relu(acc); D = t * t'",
     "sm90:gather=copy,up.tile=64x16x128,up.swap_ab=1,up.stages=2,down.tile=64x16x128,"
     "down.swap_ab=1,down.stages=2"},
    {"9x192x128",
     "a_dtype: 'f16' b_dtype: 'u4' scaling: 'group:32' scale_dtype: 'f16' zero_points: 'on' "
     "interleaved: 'on' groups: 4 topk: 2 epilogue: 'swiglu'",
     "sm90:gather=load,up.tile=64x8x64,up.stages=2,down.tile=64x8x64,down.stages=2"},
    {"9x192x96", kClampedGate,
     "sm90:gather=load,up.tile=64x8x64,up.stages=2,down.tile=64x8x64,down.stages=2"},
    {"9x320x288", kClampedGate,
     "sm90:gather=load,up.tile=64x8x256,up.stages=2,up.schedule=sliced,down.tile=64x8x128,"
     "down.stages=2,down.schedule=sliced"},
    {"9x192x96", kClampedGate, "sm80:up.tile=16x64x64,down.tile=16x32x64"},
    {"11x74x45", "groups: 3 topk: 10 epilogue: 'geglu' align: 2",
     "sm80:gather=copy,up.tile=32x32x64,down.tile=32x32x64"},
    {"300x8x12", "a_dtype: 'f32' groups: 3 topk: 4 epilogue: 'swiglu' spread: 'skewed'",
     "simt:gather=copy,up.tile=32x32x16,down.tile=32x32x16"},
    {"3x16x4108", "groups: 2 topk: 2 epilogue: 'swiglu' lda: 4112",
     "sm80:gather=copy,up.tile=16x32x256,down.tile=16x128x64"},
    {"100x8x12", "a_dtype: 'f32' groups: 3 topk: 3 all_groups: 4",
     "simt:gather=load,up.tile=32x32x16,down.tile=32x32x16"},
    {"130x32x144",
     "b_dtype: 'e4m3' scaling: 'block' quantise: 'on' groups: 3 topk: 8 all_groups: 24",
     kCopyingTiles},
    {"130x32x48", "b_dtype: 'e4m3' scaling: 'row' quantise: 'on' groups: 3 topk: 8 all_groups: 24",
     kCopyingTiles},
    {"130x32x24", "groups: 3 topk: 8 all_groups: 24", kCopyingTiles},
    {"0x32x32", "groups: 3 topk: 2", "sm90"},
};

using Moe = OnGpu;
TEST_P(Moe, IsRight) {
  const auto [shape, fields, config] = kCases[shard()];
  const Case each = {TestProblem(shape, fields), ParseConfig(config).value()};
  ExpectRight(each);
  if (SizeBytes(each.problem.b.type) == 1) ExpectExtremeRoutingsAgree(rig(), each);
}
HONE_RUN_ON_GPUS(Moe, static_cast<int>(std::size(kCases)));

using BlackwellMoe = OnBlackwell<>;
TEST_P(BlackwellMoe, IsRight) {
  ExpectRight({TestProblem("9x128x72", "groups: 4 topk: 2 epilogue: 'swiglu'"),
               ParseConfig("sm100:up.stages=2,down.stages=2").value()});
}
HONE_RUN_ON_GPUS(BlackwellMoe, 1);

using MoePromises = OnGpu;
TEST_P(MoePromises, AnyRoutingIsRight) {
  ExpectAnyRoutingIsRight(rig(), shard() == 0 ? "sm90:gather=load" : "sm80:gather=copy");
}
TEST_P(MoePromises, ATokenIgnoresItsBatch) {
  ExpectATokenIgnoresItsBatch(rig(), shard() == 0 ? "sm90" : "sm80");
}
HONE_RUN_ON_GPUS(MoePromises, 2);

}  // namespace
}  // namespace hone::test
