// What each output of one product may be, by the reference.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "server/worker/index_tables.h"
#include "server/worker/testbed.h"

namespace hone {

// The memory of one end of an output's bounds.
int64_t PackedBytes(const Matrix& matrix, int64_t batch);

// The low ends at `low`, and the high ones right after them.
reference::Bounds BoundsAt(Address low, const Matrix& matrix, int64_t batch);

// What ComputeBounds() needs at `acc`.
int64_t AccumulatorBoundsBytes(const Problem& problem);

// The call that a kernel is verified on.
struct TestCall {
  reference::Data data;
  // By operand. An input is its own bounds.
  std::span<const reference::Bounds> operands;

  // Beta is zero once, so that both sides of the usual condition on it are verified.
  double alpha() const { return data == reference::Data::kIntegers ? 2 : 0.75; }
  double beta() const { return data == reference::Data::kIntegers ? 0 : -1.25; }
};

// As Product::tolerance, for inputs that are the test data.
double ToleranceOn(reference::Data data, const Problem& problem);

// Fills in the bounds of the call's outputs.
absl::Status ComputeBounds(Testbed& testbed, const Problem& problem, const TestCall& call,
                           const IndexTables& indices, double tolerance, Address acc);

}  // namespace hone
