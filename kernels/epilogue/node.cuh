// One operation of an epilogue's graph, for host and device code.
#pragma once

#include "kernels/epilogue/port.cuh"

namespace hone::epilogue {

enum class Op : unsigned char {
  // No inputs.
  kConstant,
  kAlpha,
  kBeta,
  kAcc,
  kColumn,  // The index of D's column.
  kInput,
  kBlock,  // The stored value of a block reduction.
  // One.
  kRound,
  kNegate,
  kAbs,
  kExp,
  kLog,
  kSqrt,
  kRsqrt,
  kTanh,
  kSigmoid,
  kErf,
  kRelu,
  kSilu,
  kGelu,
  kGeluTanh,
  kDTanh,
  kDSigmoid,
  kDRelu,
  kDSilu,
  kDGelu,
  kDGeluTanh,
  // Two. A comparison gives 1 or 0.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kEqual,
  kNotEqual,
  kMinimum,
  kMaximum,
  // Three.
  kWhere,
  kClamp,
};

constexpr int InputCount(Op op) {
  return op < Op::kRound ? 0 : op < Op::kAdd ? 1 : op < Op::kWhere ? 2 : 3;
}

struct Node {
  Op op = Op::kConstant;
  Part part = Part::kWhole;  // Of kAcc and kInput.
  DType type = DType::kF32;  // Of kRound.
  int tensor = 0;            // Of kInput and kBlock.
  int inputs[3] = {};        // Earlier nodes.
  double constant = 0;       // Already rounded to the arithmetic's type.
  int partner = 0;           // Of kAcc and kInput: they are read at the column n ^ partner.
  int period = 0;            // Of kColumn: if not zero, the index is taken modulo this.

  constexpr bool operator==(const Node&) const = default;
};

// The stated limits of an epilogue.
inline constexpr int kMaxTextBytes = 65536;
inline constexpr int kMaxTokens = 1024;
inline constexpr int kMaxNameBytes = 48;
inline constexpr int kMaxDepth = 64;
inline constexpr int kMaxNodes = 256;
inline constexpr int kMaxTensors = 17;  // D and 16 others.
inline constexpr int kMaxBlockColumns = 256;
inline constexpr int kMaxPartner = 128;

}  // namespace hone::epilogue
