// Blackwell's layouts against CUTLASS's, which have run on the hardware.
#include <cute/tensor.hpp>
// These need the one above.
#include <gtest/gtest.h>

#include <array>
#include <cute/atom/copy_traits_sm100.hpp>
#include <cute/atom/mma_traits_sm100.hpp>
#include <cutlass/detail/sm100_blockscaled_layout.hpp>
#include <utility>
#include <vector>

#include "kernels/layout/tcgen05_descriptors.h"
#include "kernels/layout/tensor_memory.h"
#include "kernels/layout/tiled_scales.h"

namespace {

// The unit of a descriptor's addresses and strides.
using Chunk = cutlass::uint128_t;

std::array<Chunk, (256 << 10) / sizeof(Chunk)> shared_memory;

}  // namespace

namespace cutlass {

// CuTe has no shared addresses on the host. Its descriptors find this closer overload instead.
// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage)
uint32_t cast_smem_ptr_to_uint(const Chunk* chunk) {
  return (chunk - shared_memory.data()) * sizeof(Chunk);
}

}  // namespace cutlass

namespace hone::layout {
namespace {

namespace umma = cute::UMMA;
using cute::Int;
using umma::Major;

// sm100::TileColumns(). A block's rows and half of a pair's columns are among them.
using Extents = std::integer_sequence<int, 8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176,
                                      192, 208, 224, 240, 256>;

// Between them, these set every bit that the address of a stage can have.
constexpr std::array kAddresses = {0, 0x15400, 0x2A800};

template <typename T>
auto SharedPointer(int address) {
  return cute::make_smem_ptr(cute::recast_ptr<T>(&shared_memory[address / kChunkBytes]));
}

// CuTe's layout of a tile, before the swizzle. Its sizes are values, so that one instantiation
// serves them all. It takes only whole atoms, which is also what the loader brings.
template <Major major, typename Atom>
constexpr auto TileOf(Atom atom, int extent, int depth) {
  constexpr bool kMnMajor = major == Major::MN;
  return cute::tile_to_shape(atom.layout_b(),
                             cute::make_shape(cute::round_up(extent, cute::size<0>(atom)), depth),
                             cute::Step<Int<kMnMajor ? 2 : 1>, Int<kMnMajor ? 1 : 2>>());
}

// What one instruction reads of a tile, in chunks. CuTe makes descriptors only from static layouts,
// and the many tiles whose slices are equal share an instantiation.
struct Slice {
  int atom_extent, atoms, depth;
  int stride_in_atom, stride_of_atoms, stride_of_depth;
};

template <Major major, typename Atom>
constexpr Slice SliceOf(int extent, int depth, int step) {
  const auto tile = TileOf<major>(Atom(), extent, depth);
  const int atom_extent = cute::size<0>(Atom());
  return {atom_extent, cute::size<0>(tile) / atom_extent, step, tile(1, 0), tile(atom_extent, 0),
          tile(0, 1)};
}

template <Major major, typename Swizzle, Slice slice>
umma::SmemDescriptor DescriptorOf(int address) {
  using Layout = cute::Layout<
      cute::Shape<cute::Shape<Int<slice.atom_extent>, Int<slice.atoms>>, Int<slice.depth>>,
      cute::Stride<cute::Stride<Int<slice.stride_in_atom>, Int<slice.stride_of_atoms>>,
                   Int<slice.stride_of_depth>>>;
  return umma::make_umma_desc<major>(cute::make_tensor(
      cute::make_swizzle_ptr(SharedPointer<Chunk>(address), Swizzle()), Layout()));
}

struct TileCase {
  int extent;
  int depth;
  umma::SmemDescriptor (*descriptor)(int address);  // Of the first instruction.
};

template <typename T, Major major, typename ChunkAtom, int depth_bytes, int... extents>
void AddCases(std::vector<TileCase>& cases, std::integer_sequence<int, extents...> /*unused*/) {
  constexpr int kBytes = sizeof(T);
  // The bytes that one place of ChunkAtom covers in each direction.
  constexpr int kAlongMn = major == Major::MN ? kChunkBytes : kBytes;
  constexpr int kAlongK = major == Major::MN ? kBytes : kChunkBytes;
  // A swizzle may not be wider than the tile's K.
  if constexpr (depth_bytes / kAlongK >= cute::size<1>(ChunkAtom())) {
    using Swizzle = cute::get_swizzle_t<ChunkAtom>;
    (cases.push_back({extents, depth_bytes / kBytes,
                      DescriptorOf<major, Swizzle,
                                   SliceOf<major, ChunkAtom>(DivideUp(extents * kBytes, kAlongMn),
                                                             depth_bytes / kAlongK,
                                                             kWgmmaDepthBytes / kAlongK)>}),
     ...);
  }
}

template <typename T, Major major, typename Atom>
void ExpectTile(const OperandTile& ours, const TileCase& tile) {
  constexpr int kBytes = sizeof(T);
  const auto theirs = TileOf<major>(Atom(), tile.extent, tile.depth);
  ASSERT_EQ(ours.Bytes(), cute::cosize(theirs) * kBytes);

  // A layout is the sum of its modes, and evaluating it is slow.
  std::vector<int> along_k(tile.depth);
  for (int k = 0; k < tile.depth; ++k) along_k[k] = theirs(0, k) * kBytes;
  for (int mn = 0; mn < tile.extent; ++mn) {
    const int start = theirs(mn, 0) * kBytes;
    for (int k = 0; k < tile.depth; ++k) {
      const unsigned place = cute::get_swizzle_t<Atom>::apply(start + along_k[k]);
      if (ours.Swizzled(mn, k) != place) FAIL() << mn << ", " << k << " is not at " << place;
    }
  }

  for (const int address : kAddresses) {
    if (address + ours.Bytes() > static_cast<int>(sizeof(shared_memory))) continue;
    const umma::DescriptorIterator first = {tile.descriptor(address)};
    for (int k = 0; k < tile.depth; k += kWgmmaDepthBytes / kBytes) {
      ASSERT_EQ(Tcgen05MatrixDescriptor(ours, address) + DescriptorField(ours.Offset(0, k)),
                first[along_k[k] / kChunkBytes].desc_)
          << "address " << address << ", k " << k;
    }
  }
}

template <typename T, Major major, template <typename> class Atom>
void ExpectAtom(int swizzle_bytes, bool wide_chunks = false) {
  std::vector<TileCase> cases;
  AddCases<T, major, Atom<Chunk>, 64>(cases, Extents());
  AddCases<T, major, Atom<Chunk>, 128>(cases, Extents());
  AddCases<T, major, Atom<Chunk>, 256>(cases, Extents());
  // Quantised weights bring two more: their own shallowest tile, and the deepest of the other
  // operand.
  if constexpr (sizeof(T) == 1 && major == Major::K)
    AddCases<T, major, Atom<Chunk>, 32>(cases, Extents());
  if constexpr (sizeof(T) == 2) AddCases<T, major, Atom<Chunk>, 512>(cases, Extents());
  for (const TileCase& tile : cases) {
    SCOPED_TRACE(testing::Message()
                 << tile.extent << "x" << tile.depth << " of " << sizeof(T) << " bytes, MN-major "
                 << (major == Major::MN) << ", swizzle " << swizzle_bytes);
    ExpectTile<T, major, Atom<T>>(
        {tile.extent, tile.depth, major == Major::MN, swizzle_bytes, sizeof(T), wide_chunks}, tile);
  }
}

template <typename T>
void ExpectTiles() {
  ExpectAtom<T, Major::K, umma::Layout_K_INTER_Atom>(0);
  ExpectAtom<T, Major::K, umma::Layout_K_SW32_Atom>(32);
  ExpectAtom<T, Major::K, umma::Layout_K_SW64_Atom>(64);
  ExpectAtom<T, Major::K, umma::Layout_K_SW128_Atom>(128);
  if constexpr (sizeof(T) == 4) {
    ExpectAtom<T, Major::MN, umma::Layout_MN_SW128_32B_Atom>(128, true);
  } else {
    ExpectAtom<T, Major::MN, umma::Layout_MN_INTER_Atom>(0);
    ExpectAtom<T, Major::MN, umma::Layout_MN_SW32_Atom>(32);
    ExpectAtom<T, Major::MN, umma::Layout_MN_SW64_Atom>(64);
    ExpectAtom<T, Major::MN, umma::Layout_MN_SW128_Atom>(128);
  }
}

TEST(CutlassLayout, AtomsAndMatrixDescriptors) {
  ExpectTiles<uint8_t>();  // Also two 4-bit values.
  ExpectTiles<uint16_t>();
  ExpectTiles<uint32_t>();
}

// The sizes are template arguments there. So each size's field is taken from one instruction, and
// set in those of the other types.
template <int rows, int columns>
constexpr umma::InstrDescriptor kSized =
    umma::make_instr_desc<cutlass::half_t, cutlass::half_t, float, rows, columns, Major::K,
                          Major::K>();

template <int... indices>
constexpr auto FieldsOfColumns(std::integer_sequence<int, indices...> /*unused*/) {
  return std::array{
      std::pair<int, int>{8 * (indices + 1), kSized<128, 8 * (indices + 1)>.n_dim_}...};
}

constexpr auto kColumnFields = FieldsOfColumns(std::make_integer_sequence<int, 32>());
constexpr std::array<std::pair<int, int>, 3> kRowFields = {
    {{64, kSized<64, 256>.m_dim_}, {128, kSized<128, 256>.m_dim_}, {256, kSized<256, 256>.m_dim_}}};

template <typename Theirs>
void ExpectEverySize(Tcgen05Mma ours, Theirs theirs, unsigned scale_byte = 0) {
  for (const auto& [rows, rows_field] : kRowFields) {
    if (rows == 64 && ours.scales != BlockScales::kNone) continue;
    for (const auto& [columns, columns_field] : kColumnFields) {
      for (int majors = 0; majors < (ours.left == MmaType::kE2M1 ? 1 : 4); ++majors) {
        ours.rows = rows;
        ours.columns = columns;
        ours.left_mn_major = majors % 2 == 1;
        ours.right_mn_major = majors / 2 == 1;
        theirs.m_dim_ = rows_field;
        theirs.n_dim_ = columns_field;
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
  ExpectPlain<E4M3, E4M3>(kE4M3, kE4M3);
  ExpectPlain<E5M2, E5M2>(kE5M2, kE5M2);
  ExpectPlain<E4M3, E5M2>(kE4M3, kE5M2);
  ExpectPlain<E5M2, E4M3>(kE5M2, kE4M3);
  ExpectScaled<E4M3, E4M3, Mx>(kE4M3, kE4M3, BlockScales::kMx);
  ExpectScaled<E5M2, E5M2, Mx>(kE5M2, kE5M2, BlockScales::kMx);
  ExpectScaled<E4M3, E5M2, Mx>(kE4M3, kE5M2, BlockScales::kMx);
  ExpectScaled<E5M2, E4M3, Mx>(kE5M2, kE4M3, BlockScales::kMx);
  ExpectScaled<E2M1, E2M1, Mx>(kE2M1, kE2M1, BlockScales::kMx);
  ExpectScaled<E2M1, E2M1, cutlass::float_ue4m3_t>(kE2M1, kE2M1, BlockScales::kNv);
}

template <typename Theirs>
void ExpectScaleOrder(const TiledScales& ours, const Theirs& theirs, int depth) {
  EXPECT_EQ(ours.Bytes(), cute::cosize(theirs));
  for (int line = 0; line < ours.lines; ++line) {
    for (int scale = 0; scale < ours.scales; ++scale)
      ASSERT_EQ(ours.Offset(line, scale), theirs(line, scale * depth, 0)) << line << ", " << scale;
  }
}

// On both sides of the edges of the first tiles.
template <int depth>
void ExpectScaleOrders() {
  using Config = cutlass::detail::Sm1xxBlockScaledConfig<depth>;
  for (const int lines : {1, 127, 128, 129, 256, 300}) {
    for (int scales = 1; scales <= 11; ++scales) {
      SCOPED_TRACE(testing::Message() << lines << " lines of " << scales << " scales");
      const int k = scales * depth;
      ExpectScaleOrder({lines, scales},
                       Config::tile_atom_to_shape_SFA(cute::make_shape(lines, 1, k, 1)), depth);
      ExpectScaleOrder({lines, scales},
                       Config::tile_atom_to_shape_SFB(cute::make_shape(1, lines, k, 1)), depth);
    }
  }
}

TEST(CutlassLayout, TiledScales) {
  ExpectScaleOrders<DepthOf(BlockScales::kNv)>();
  ExpectScaleOrders<DepthOf(BlockScales::kMx)>();
}

TEST(CutlassLayout, TheDescriptorOfScales) {
  const cute::Layout<cute::Shape<Int<32>, Int<16>>, cute::Stride<Int<16>, Int<1>>> rows;
  for (int address = 0; address < static_cast<int>(sizeof(shared_memory));
       address += TiledScales::kTileBytes) {
    const auto tile = cute::make_tensor(SharedPointer<uint8_t>(address), rows);
    ASSERT_EQ(Tcgen05ScalesDescriptor(address), umma::make_umma_desc<Major::K>(tile).desc_);
  }
}

// tcgen05.cp gives each chunk of a tile a lane in every quarter. An instruction must then find its
// scales where it expects them, with the bands side by side. Its layout counts bytes.
template <int lines, int depth, int scales_of_step>
void ExpectScaleCells() {
  constexpr int kScales = 4 * TiledScales::kTileScales;  // The most that a stage has.
  constexpr int kBands = lines / TiledScales::kTileLines;
  using Step = cute::Shape<Int<lines>, cute::Shape<Int<depth>, Int<scales_of_step>>>;
  constexpr bool kOfA = kBands == 1;
  using Fragment = umma::tmem_sf_frg<uint8_t, depth, 1, kOfA>;
  const auto theirs =
      Fragment::make(cute::Shape<Step, Int<1>, Int<kScales / scales_of_step>>()).layout();
  for (int line = 0; line < lines; ++line) {
    for (int scale = 0; scale < kScales; ++scale) {
      const int byte = TiledScales{lines, kScales}.Offset(line, scale) % TiledScales::kTileBytes;
      const int tile = scale / TiledScales::kTileScales * kBands + line / TiledScales::kTileLines;
      for (int quarter = 0; quarter < 4; ++quarter) {
        const TensorCell first = {32 * quarter + byte / kChunkBytes, tile * kScaleTileColumns};
        ASSERT_EQ(4 * first.Address() + byte % kChunkBytes,
                  theirs(cute::make_coord(line + quarter * lines, scale % scales_of_step * depth),
                         0, scale / scales_of_step))
            << line << ", " << scale;
      }
    }
  }
}

template <int lines>
void ExpectScaleCellsOfEachKind() {
  ExpectScaleCells<lines, 32, 1>();  // mxf8f6f4
  ExpectScaleCells<lines, 32, 2>();  // mxf4
  ExpectScaleCells<lines, 16, 4>();  // mxf4nvf4
}

TEST(CutlassLayout, ScalesInTensorMemory) {
  ExpectScaleCellsOfEachKind<128>();
  ExpectScaleCellsOfEachKind<256>();
}

template <int rows, int columns, int blocks>
void ExpectSizedSums() {
  const auto theirs = umma::tmem_frg<float, uint32_t, blocks>::make(
                          cute::Shape<cute::Shape<Int<rows>, Int<columns>>, Int<1>>())
                          .layout();
  const TensorSums ours = {rows, columns, blocks == 2};
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column)
      ASSERT_EQ(ours.CellOf(row, column).Address(), theirs(cute::make_coord(row, column), 0));
  }
}

template <int rows, int blocks, int... columns>
void ExpectSums(std::integer_sequence<int, columns...> /*unused*/) {
  (ExpectSizedSums<rows, columns, blocks>(), ...);
}

TEST(CutlassLayout, SumsInTensorMemory) {
  ExpectSums<64, 1>(Extents());
  ExpectSums<128, 1>(Extents());
  ExpectSums<128, 2>(std::integer_sequence<int, 32, 64, 96, 128, 160, 192, 224, 256>());
  ExpectSizedSums<64, 96, 2>();  // sm100 has no such tiles.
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
