// Blackwell's layouts against CUTLASS's, which have run on the hardware.
#include <cute/tensor.hpp>
// These need the one above.
#include <gtest/gtest.h>

#include <cute/atom/copy_traits_sm100.hpp>
#include <cute/atom/mma_traits_sm100.hpp>
#include <cutlass/detail/sm100_blockscaled_layout.hpp>
#include <utility>

#include "kernels/layout/tcgen05_descriptors.h"
#include "kernels/layout/tensor_memory.h"
#include "kernels/layout/tiled_scales.h"

namespace hone::layout {
namespace {

namespace umma = cute::UMMA;
using cute::Int;
using umma::Major;

template <Major major, typename Tensor>
uint64_t DescriptorOf(const Tensor& tensor) {
  testing::internal::CaptureStdout();  // It complains that the host has no shared address.
  const uint64_t descriptor = umma::make_umma_desc<major>(tensor).desc_;
  testing::internal::GetCapturedStdout();
  return descriptor;
}

template <typename T, Major major, int kExtent, int kDepthBytes, typename Atom>
void ExpectSizedTile(Atom atom, int swizzle_bytes, bool wide_chunks) {
  constexpr int kBytes = sizeof(T);
  constexpr int kDepth = kDepthBytes / kBytes;
  constexpr bool kMnMajor = major == Major::MN;
  SCOPED_TRACE(testing::Message() << kBytes << " bytes, MN-major " << kMnMajor << ", swizzle "
                                  << swizzle_bytes);
  const OperandTile ours = {kExtent, kDepth, kMnMajor, swizzle_bytes, kBytes, wide_chunks};
  const auto theirs =
      cute::tile_to_shape(atom, cute::Shape<Int<kExtent>, Int<kDepth>>(),
                          cute::Step<Int<kMnMajor ? 2 : 1>, Int<kMnMajor ? 1 : 2>>());
  const auto places = cute::as_position_independent_swizzle_layout(theirs);
  for (int mn = 0; mn < kExtent; mn += 3) {
    for (int k = 0; k < kDepth; ++k)
      ASSERT_EQ(ours.Swizzled(mn, k), places(mn, k) * kBytes) << mn << ", " << k;
  }

  const auto tile = cute::make_tensor(cute::make_smem_ptr<T>(nullptr), theirs);
  const auto first = cute::local_tile(
      tile, cute::Shape<Int<kExtent>, Int<kWgmmaDepthBytes / kBytes>>(), cute::make_coord(0, 0));
  EXPECT_EQ(Tcgen05MatrixDescriptor(ours, 0), DescriptorOf<major>(first))
      << kExtent << "x" << kDepth;
}

// The descriptor's strides are linear in a tile's extent and depth.
template <typename T, Major major, typename Atom>
void ExpectTile(Atom atom, int swizzle_bytes, bool wide_chunks = false) {
  ExpectSizedTile<T, major, 256, 256>(atom, swizzle_bytes, wide_chunks);
  ExpectSizedTile<T, major, 256, 128>(atom, swizzle_bytes, wide_chunks);
  ExpectSizedTile<T, major, 384, 256>(atom, swizzle_bytes, wide_chunks);
}

template <typename T>
void ExpectTiles() {
  ExpectTile<T, Major::K>(umma::Layout_K_INTER_Atom<T>(), 0);
  ExpectTile<T, Major::K>(umma::Layout_K_SW32_Atom<T>(), 32);
  ExpectTile<T, Major::K>(umma::Layout_K_SW64_Atom<T>(), 64);
  ExpectTile<T, Major::K>(umma::Layout_K_SW128_Atom<T>(), 128);
  if constexpr (sizeof(T) == 4) {
    ExpectTile<T, Major::MN>(umma::Layout_MN_SW128_32B_Atom<T>(), 128, true);
  } else {
    ExpectTile<T, Major::MN>(umma::Layout_MN_INTER_Atom<T>(), 0);
    ExpectTile<T, Major::MN>(umma::Layout_MN_SW32_Atom<T>(), 32);
    ExpectTile<T, Major::MN>(umma::Layout_MN_SW64_Atom<T>(), 64);
    ExpectTile<T, Major::MN>(umma::Layout_MN_SW128_Atom<T>(), 128);
  }
}

TEST(CutlassLayout, AtomsAndMatrixDescriptors) {
  ExpectTiles<uint8_t>();
  ExpectTiles<uint16_t>();
  ExpectTiles<uint32_t>();
}

// The sizes are template arguments there, so they are set in its bit fields afterwards.
template <typename Theirs>
void ExpectEverySize(Tcgen05Mma ours, Theirs theirs, unsigned scale_byte = 0) {
  for (const int rows : {64, 128, 256}) {
    if (rows == 64 && ours.scales != BlockScales::kNone) continue;
    for (int columns = 8; columns <= 256; columns += 8) {
      for (int majors = 0; majors < (ours.left == MmaType::kE2M1 ? 1 : 4); ++majors) {
        theirs.m_dim_ = (ours.rows = rows) >> 4;
        theirs.n_dim_ = (ours.columns = columns) >> 3;
        ours.left_mn_major = majors % 2 == 1;
        ours.right_mn_major = majors / 2 == 1;
        theirs.a_major_ = static_cast<uint8_t>(ours.left_mn_major ? Major::MN : Major::K);
        theirs.b_major_ = static_cast<uint8_t>(ours.right_mn_major ? Major::MN : Major::K);
        ASSERT_EQ(ours.Descriptor(scale_byte), theirs.desc_) << rows << "x" << columns;
      }
    }
  }
}

template <typename Left, typename Right, typename Sum = float>
void ExpectPlain(MmaType left, MmaType right) {
  const auto theirs = umma::make_instr_desc<Left, Right, Sum, 128, 256, Major::K, Major::K>();
  EXPECT_EQ((Tcgen05Mma{left, right, 128, 256}.Descriptor()), theirs.desc_);
  ExpectEverySize({left, right}, theirs);
}

template <typename Left, typename Right, typename Scale>
void ExpectScaled(MmaType left, MmaType right, BlockScales scales) {
  auto theirs =
      umma::make_instr_desc_block_scaled<Left, Right, float, Scale, 128, 256, Major::K, Major::K>();
  for (unsigned byte = 0; byte < 4; ++byte) {
    theirs.a_sf_id_ = byte;
    theirs.b_sf_id_ = byte;
    ExpectEverySize({.left = left, .right = right, .scales = scales}, theirs, byte);
  }
}

TEST(CutlassLayout, InstructionDescriptors) {
  using enum MmaType;
  using E4M3 = cutlass::float_e4m3_t;
  using E5M2 = cutlass::float_e5m2_t;
  using E2M1 = cutlass::float_e2m1_t;
  using Mx = cutlass::float_ue8m0_t;
  ExpectPlain<cutlass::half_t, cutlass::half_t>(kF16, kF16);
  ExpectPlain<cutlass::bfloat16_t, cutlass::bfloat16_t>(kBF16, kBF16);
  ExpectPlain<cutlass::tfloat32_t, cutlass::tfloat32_t>(kTF32, kTF32);
  ExpectPlain<int8_t, int8_t, int32_t>(kS8, kS8);
  ExpectPlain<E4M3, E5M2>(kE4M3, kE5M2);
  ExpectPlain<E5M2, E4M3>(kE5M2, kE4M3);
  ExpectScaled<E4M3, E5M2, Mx>(kE4M3, kE5M2, BlockScales::kMx);
  ExpectScaled<E5M2, E4M3, Mx>(kE5M2, kE4M3, BlockScales::kMx);
  ExpectScaled<E2M1, E2M1, Mx>(kE2M1, kE2M1, BlockScales::kMx);
  ExpectScaled<E2M1, E2M1, cutlass::float_ue4m3_t>(kE2M1, kE2M1, BlockScales::kNv);
}

template <int depth>
void ExpectScaleOrder(int lines, int scales) {
  const TiledScales ours = {lines, scales};
  const auto theirs = cutlass::detail::Sm1xxBlockScaledConfig<depth>::tile_atom_to_shape_SFA(
      cute::make_shape(lines, 1, scales * depth, 1));
  EXPECT_EQ(ours.Bytes(), cute::cosize(theirs));
  for (int line = 0; line < lines; ++line) {
    for (int scale = 0; scale < scales; ++scale)
      ASSERT_EQ(ours.Offset(line, scale), theirs(line, scale * depth, 0));
  }
}

TEST(CutlassLayout, TiledScales) {
  for (const auto& [lines, scales] : {std::pair{1, 1}, {128, 4}, {300, 11}}) {
    ExpectScaleOrder<16>(lines, scales);
    ExpectScaleOrder<32>(lines, scales);
  }
}

TEST(CutlassLayout, TheDescriptorOfScales) {
  const cute::Layout<cute::Shape<Int<32>, Int<16>>, cute::Stride<Int<16>, Int<1>>> rows;
  umma::SmemDescriptor theirs;
  theirs.desc_ =
      DescriptorOf<Major::K>(cute::make_tensor(cute::make_smem_ptr<uint8_t>(nullptr), rows));
  theirs.leading_byte_offset_ = 0;  // It leads to a row's second chunk, and these rows have one.
  EXPECT_EQ(Tcgen05ScalesDescriptor(0), theirs.desc_);
}

template <int rows, int blocks>
void ExpectSums() {
  constexpr int kColumns = 96;
  const auto theirs = umma::tmem_frg<float, uint32_t, blocks>::make(
                          cute::Shape<cute::Shape<Int<rows>, Int<kColumns>>, Int<1>>())
                          .layout();
  const TensorSums ours = {rows, kColumns, blocks == 2};
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < kColumns; ++column)
      ASSERT_EQ(ours.CellOf(row, column).Address(), theirs(cute::make_coord(row, column), 0));
  }
}

TEST(CutlassLayout, SumsInTensorMemory) {
  ExpectSums<64, 1>();
  ExpectSums<128, 1>();
  ExpectSums<64, 2>();
  ExpectSums<128, 2>();
}

// Its layouts count bits: from a thread's to an index, and from that to an address.
template <typename Addresses, typename Indices>
void ExpectAccess(TensorAccess ours) {
  ASSERT_EQ(cute::size<1>(Indices()), 32 * ours.Registers());
  for (int thread = 0; thread < kWarpThreads; ++thread) {
    for (int half = 0; half < 2 * ours.Registers(); half += ours.packs ? 1 : 2) {
      ASSERT_EQ(32 * ours.CellOf(thread, half / 2, half % 2).Address(),
                Addresses()(Indices()(thread, 16 * half)))
          << "shape " << static_cast<int>(ours.shape) << " x" << ours.repeats;
    }
  }
}

template <typename Load, typename Store>
void ExpectBothWays(TensorAccess ours) {
  using Loaded = cute::Copy_Traits<Load>;
  using Stored = cute::Copy_Traits<Store>;
  ExpectAccess<typename Loaded::ValID, typename Loaded::DstLayout>(ours);
  ExpectAccess<typename Stored::ValID, typename Stored::SrcLayout>(ours);
}

#define HONE_ACCESS(name, shape, repeats)                                      \
  ExpectBothWays<cute::SM100_TMEM_LOAD_##name##repeats##x,                     \
                 cute::SM100_TMEM_STORE_##name##repeats##x>({shape, repeats}); \
  ExpectBothWays<cute::SM100_TMEM_LOAD_##name##repeats##x_16b,                 \
                 cute::SM100_TMEM_STORE_##name##repeats##x_16b>({shape, repeats, true})
#define HONE_UP_TO_32(name, shape) \
  HONE_ACCESS(name, shape, 1);     \
  HONE_ACCESS(name, shape, 2);     \
  HONE_ACCESS(name, shape, 4);     \
  HONE_ACCESS(name, shape, 8);     \
  HONE_ACCESS(name, shape, 16);    \
  HONE_ACCESS(name, shape, 32)
#define HONE_UP_TO_128(name, shape) \
  HONE_UP_TO_32(name, shape);       \
  HONE_ACCESS(name, shape, 64);     \
  HONE_ACCESS(name, shape, 128)

TEST(CutlassLayout, LoadsAndStoresOfTensorMemory) {
  using enum AccessShape;
  HONE_UP_TO_128(32dp32b, k32x32);
  HONE_UP_TO_128(16dp64b, k16x64);
  HONE_UP_TO_128(16dp32b, k16x32x2);
  HONE_UP_TO_32(16dp128b, k16x128);
  HONE_ACCESS(16dp128b, k16x128, 64);
  HONE_UP_TO_32(16dp256b, k16x256);
}

}  // namespace
}  // namespace hone::layout
