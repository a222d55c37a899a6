#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "kernels/reference/reference.h"
#include "kernels/runtime/drivers/host_cpu.h"
#include "kernels/runtime/drivers/thread_pool.h"
#include "support/arithmetic.h"
#include "support/vectorized.h"

namespace hone {
namespace reference {
namespace {

template <typename Real>
struct RowSums {
  std::array<double, kTile> sum;
  std::array<Real, kTile> magnitude;
};

template <typename Real>
void AddChunk(const Panel<Real>& a, const Panel<Real>& b, int row, RowSums<Real>& sums) {
  std::array<Real, kTile> part{};
  std::array<Real, kTile> magnitude = sums.magnitude;
  for (int k = 0; k < kChunk; ++k) {
    for (int column = 0; column < kTile; ++column) {
      part[column] += a.at[k][row] * b.at[k][column];
      magnitude[column] += std::abs(a.at[k][row]) * std::abs(b.at[k][column]);
    }
  }
  for (int column = 0; column < kTile; ++column) sums.sum[column] += part[column];
  sums.magnitude = magnitude;
}

template <typename Real>
void MultiplyTile(const Product& product, Place corner) {
  const auto rows = static_cast<int>(std::min<Index>(kTile, product.rows() - corner.row));

  Panel<Real> a;
  Panel<Real> b;
  std::array<RowSums<Real>, kTile> sums{};
  for (Index k = 0; k < product.depth(); k += kChunk) {
    for (int i = 0; i < kTile * kChunk; ++i) {
      LoadPanelElement<true>(product, {corner.batch, corner.row, k}, i, a);
    }
    for (int i = 0; i < kTile * kChunk; ++i) {
      LoadPanelElement<false>(product, {corner.batch, corner.column, k}, i, b);
    }
    for (int row = 0; row < rows; ++row) AddChunk(a, b, row, sums[row]);
  }
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < kTile; ++column) {
      Finish(product, {corner.batch, corner.row + row, corner.column + column},
             sums[row].sum[column], sums[row].magnitude[column]);
    }
  }
}

HONE_VECTORIZED void MultiplyTileOfAnyType(const Product product, Index tile) {
  if (product.a.type == Type::kF64) {
    MultiplyTile<double>(product, product.CornerOf(tile));
  } else {
    MultiplyTile<float>(product, product.CornerOf(tile));
  }
}

// With the type a constant, no element pays for a choice among types.
template <Type type>
[[gnu::flatten]] Faults WalkAs(Sweep sweep, Index first, Index end) {
  sweep.view.type = type;
  return Walk(sweep, first, end, 1);
}

Faults WalkRun(const Sweep& sweep, Index first, Index end) {
  switch (sweep.view.type) {
    case Type::kBF16:
      return WalkAs<Type::kBF16>(sweep, first, end);
    case Type::kF16:
      return WalkAs<Type::kF16>(sweep, first, end);
    case Type::kF32:
      return WalkAs<Type::kF32>(sweep, first, end);
    default:
      return Walk(sweep, first, end, 1);
  }
}

class HostReference final : public Reference {
 public:
  absl::Status Multiply(const Product& product) override {
    pool_.Run(product.tiles(),
              [&](int64_t tile, int /*thread*/) { MultiplyTileOfAnyType(product, tile); });
    return absl::OkStatus();
  }

  absl::Status Evaluate(const Evaluation& evaluation) override {
    constexpr Index kTaskItems = 256;
    const Index items = evaluation.elements() * evaluation.pieces();
    pool_.Run(DivideUp(items, kTaskItems), [&](int64_t task, int /*thread*/) {
      for (Index item = task * kTaskItems; item < std::min(items, (task + 1) * kTaskItems);
           ++item) {
        if (evaluation.node_count <= kFewNodes) {
          EvaluatePiece<kFewNodes>(evaluation, item);
        } else {
          EvaluatePiece<epilogue::kMaxNodes>(evaluation, item);
        }
      }
    });
    for (Index i = 0; evaluation.pieces() > 1 && i < evaluation.elements(); ++i)
      JoinPieces(evaluation, i);
    return absl::OkStatus();
  }

  absl::StatusOr<Faults> Run(const Sweep& sweep) override {
    constexpr Index kTaskElements = 1 << 16;
    std::mutex mutex;
    Faults all = kNoFaults;
    pool_.Run(DivideUp(sweep.end - sweep.first, kTaskElements), [&](int64_t task, int /*thread*/) {
      const Index first = sweep.first + task * kTaskElements;
      const Index end = std::min(first + kTaskElements, sweep.end);
      const Faults faults = sweep.action == Sweep::Action::kCompare ? Compare(sweep, first, end, 1)
                                                                    : WalkRun(sweep, first, end);
      const std::lock_guard lock(mutex);
      all = {all.count + faults.count, std::min(all.first, faults.first)};
    });
    return all;
  }

 private:
  ThreadPool pool_{HostCores()};
};

}  // namespace
}  // namespace reference

std::unique_ptr<Reference> MakeHostReference() {
  return std::make_unique<reference::HostReference>();
}

}  // namespace hone
