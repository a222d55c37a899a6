#include "tests/gpu_model/machine/instruction_descriptor.h"

#include <optional>

namespace hone::gpu_model {
namespace {

using layout::MmaKind;

std::optional<DType> TypeOf(MmaKind kind, int code) {
  if (kind == MmaKind::kTF32) return code == 2 ? std::optional(DType::kTF32) : std::nullopt;
  if (code > 1) return std::nullopt;
  if (kind == MmaKind::kF16) return code == 0 ? DType::kF16 : DType::kBF16;
  if (kind == MmaKind::kF8 || kind == MmaKind::kMxF8)
    return code == 0 ? DType::kE4M3 : DType::kE5M2;
  if (code == 0) return std::nullopt;
  return kind == MmaKind::kI8 ? DType::kS8 : DType::kMXFP4;
}

// The strictest reading of the ISA and of the libraries.
bool HasShape(const Instruction& instruction, int blocks) {
  const int rows = instruction.left.lines / blocks;
  const bool needs_16 = rows == 128 || instruction.right.type == DType::kS8 ||
                        (instruction.right.mn_major && SizeBytes(instruction.right.type) == 1);
  const int columns = instruction.right.lines;
  return (rows == 128 || (rows == 64 && blocks == 1 && instruction.scales == 0)) && columns > 0 &&
         columns <= 256 &&
         columns % (blocks == 2 ? 32
                    : needs_16  ? 16
                                : 8) ==
             0;
}

}  // namespace

Instruction DecodeInstruction(const Tcgen05Operands& operands, const Origin& origin) {
  const uint32_t bits = operands.mma.instruction;
  const MmaKind kind = operands.kind;
  const auto field = [bits](int first, int count) {
    return static_cast<int>(bits >> first & ((1U << count) - 1));
  };
  const auto require = [&](bool holds, const char* otherwise) {
    if (!holds)
      Fail(kUndefined, origin, "gives the instruction descriptor 0x", absl::Hex(bits), ", ",
           otherwise);
  };
  const bool is_scaled = kind >= MmaKind::kMxF8;
  require((bits & (is_scaled ? 0x8700604fU : 0xe080604fU)) == 0,
          "with a bit that is reserved or not modelled");
  require(is_scaled || field(4, 2) == (kind == MmaKind::kI8 ? 2 : 1),
          "whose sums are not of 32 bits and its kind");
  const auto side = [&](int type_at, int major_at, int lines, int scale_at) {
    const std::optional<DType> type = TypeOf(kind, field(type_at, 3));
    require(type.has_value(), "with a type that its kind lacks or that is not modelled");
    require(type != DType::kMXFP4 || field(major_at, 1) == 0, "which transposes 4-bit values");
    return Instruction::Side{type.value_or(DType::kF16), field(major_at, 1) == 1, lines,
                             is_scaled ? field(scale_at, 2) : 0};
  };
  Instruction instruction = {side(7, 15, 16 * field(24, 5), 29), side(10, 16, 8 * field(17, 6), 4),
                             0};
  instruction.depth = 256 / ValueBits(instruction.left.type);
  if (is_scaled) {
    instruction.scales = instruction.depth / (kind == MmaKind::kNvF4 ? 16 : 32);
    if (field(23, 1) == 0) instruction.scale_type = DType::kE4M3;
    require(kind == MmaKind::kNvF4 || field(23, 1) == 1, "with scales that its kind lacks");
    require((instruction.left.scale_byte | instruction.right.scale_byte) % instruction.scales == 0,
            "whose scales would cross a cell");
  }
  require(kind != MmaKind::kF16 || instruction.left.type == instruction.right.type,
          "which mixes f16 and bf16");
  require(HasShape(instruction, operands.blocks), "with a shape that is illegal or not modelled");
  return instruction;
}

}  // namespace hone::gpu_model
