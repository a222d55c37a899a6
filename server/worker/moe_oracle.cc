#include "server/worker/moe_oracle.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "kernels/problem/moe.h"
#include "server/worker/fault_text.h"
#include "support/status.h"

namespace hone {
namespace {

using reference::Bounds;
using reference::Data;
using reference::Sweep;

constexpr RowIndices kByPair = {.gathers = true, .scatters = true};
constexpr unsigned kNan = 0xffff;

// Products of an activation and a gate have a few large values among many small ones, and a sum
// loses more of those than of the test data's.
constexpr double kToleranceOfHidden = 2;

int64_t BoundsBytes(const Matrix& matrix) { return 2 * PackedBytes(matrix, 1); }

int64_t ScaleBoundsBytes(const Problem& product) {
  const int index = OperandIndex(product, kScaleOfA);
  return index == 0 ? 0 : BoundsBytes(OperandsOf(product)[index].matrix);
}

int64_t MostOf(int64_t (*bytes)(const Problem&), const Problem& layer) {
  return std::max(bytes(UpOf(layer, kByPair)), bytes(DownOf(layer, kByPair)));
}

Sweep Over(const reference::View& packed, Sweep::Action action) {
  return {.action = action, .view = packed, .end = packed.rows * packed.columns, .poison = kNan};
}

}  // namespace

int64_t MoeOracle::Bytes(const Problem& layer) {
  const Problem down = DownOf(layer);
  return 2 * BoundsBytes(down.a) + PackedBytes(down.a, 1) + BoundsBytes(down.d) +
         MostOf(ScaleBoundsBytes, layer) + MostOf(AccumulatorBoundsBytes, layer);
}

int MoeOracle::HalvingsOfA(const Problem& layer) {
  const int of_weights = layer.b.type == DType::kS8           ? 5
                         : ValuesInElement(layer.b.type) == 2 ? 2
                                                              : 0;
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(layer.k() / 4))) / 2 + of_weights;
}

MoeOracle::MoeOracle(Testbed& testbed, const Problem& layer)
    : testbed_(testbed), layer_(layer), up_(UpOf(layer, kByPair)), down_(DownOf(layer, kByPair)) {}

absl::StatusOr<std::unique_ptr<MoeOracle>> MoeOracle::Create(Testbed& testbed,
                                                             const Problem& layer) {
  std::unique_ptr<MoeOracle> oracle(new MoeOracle(testbed, layer));
  HONE_RETURN_IF_ERROR(oracle->SetUp(AwkwardIds(layer), oracle->cases_[0]));
  HONE_RETURN_IF_ERROR(oracle->SetUp(StatedIds(layer), oracle->cases_[1]));
  for (const auto& [memory, bytes] :
       {std::pair(&oracle->hidden_, PackedBytes(oracle->down_.a, 1)),
        {&oracle->result_bounds_, BoundsBytes(oracle->down_.d)},
        {&oracle->scale_bounds_, MostOf(ScaleBoundsBytes, layer)},
        {&oracle->acc_bounds_, MostOf(AccumulatorBoundsBytes, layer)}}) {
    HONE_ASSIGN_OR_RETURN(*memory, DeviceMemory::Allocate(testbed.driver(), bytes));
  }
  return oracle;
}

absl::Status MoeOracle::SetUp(const std::vector<int32_t>& ids, Case& each) {
  Driver& driver = testbed_.driver();
  const auto bytes = std::as_bytes(std::span(ids));
  HONE_ASSIGN_OR_RETURN(each.ids, DeviceMemory::Allocate(driver, std::ssize(bytes)));
  HONE_RETURN_IF_ERROR(driver.Upload(each.ids.address(), bytes));
  Routing routing = RoutingOfIds(layer_, ids);
  HONE_ASSIGN_OR_RETURN(each.up, IndexTables::Upload(driver, routing));
  routing.a_rows = routing.d_rows;
  HONE_ASSIGN_OR_RETURN(each.down, IndexTables::Upload(driver, std::move(routing)));
  HONE_ASSIGN_OR_RETURN(each.hidden_bounds, DeviceMemory::Allocate(driver, BoundsBytes(up_.d)));
  return absl::OkStatus();
}

absl::Status MoeOracle::BoundProduct(const Problem& product, const TestCall& call,
                                     const reference::View& a, const Bounds& d) {
  std::vector<Bounds> operands;
  for (const OperandSpec& operand : OperandsOf(product)) {
    const std::string name = NameInLayer(product, operand.name);
    operands.push_back(!name.empty() ? call.operands[OperandIndex(layer_, name)]
                       : operand.name == kScaleOfA
                           ? BoundsAt(scale_bounds_.address(), operand.matrix, 1)
                           : Bounds{});
  }
  operands[kOperandA] = {a, a};
  operands[kOperandD] = d;
  const bool is_up = product.in_moe.kind == MoeProduct::kUp;
  const double tolerance = is_up ? ToleranceOn(call.data, product)
                                 : kToleranceOfHidden * ToleranceOn(Data::kRandom, product);
  const Case& each = CaseOf(call.data);
  return ComputeBounds(testbed_, product, {call.data, operands}, is_up ? each.up : each.down,
                       tolerance, acc_bounds_.address());
}

absl::Status MoeOracle::BoundHidden(const TestCall& call) {
  return BoundProduct(up_, call, call.operands[kOperandA].low,
                      BoundsAt(CaseOf(call.data).hidden_bounds.address(), up_.d, 1));
}

absl::StatusOr<std::string> MoeOracle::CheckHiddenAndBoundD(const TestCall& call, Address scratch) {
  Reference& reference = testbed_.reference();
  const Case& each = CaseOf(call.data);
  const Matrix packed = PackedAs(up_.d.type, up_.d);
  const reference::View hidden = ViewOf(packed, 1, hidden_.address());

  Sweep gather = Over(hidden, Sweep::Action::kGatherRows);
  gather.a = ViewOf(up_.d, 1, scratch + HiddenOffsetBytes(layer_));
  gather.sources = scratch;
  HONE_RETURN_IF_ERROR(reference.Run(gather).status());

  Sweep check = Over(hidden, Sweep::Action::kCheckOutput);
  check.bounds = BoundsAt(each.hidden_bounds.address(), packed, 1);
  check.row_groups = each.up.origins().groups;
  HONE_ASSIGN_OR_RETURN(const reference::Faults faults, reference.Run(check));
  if (faults.count > 0)
    return DescribeFaults(testbed_.driver(), Operand({"hidden", packed}), check, faults);

  const Bounds results = BoundsAt(result_bounds_.address(), down_.d, 1);
  HONE_RETURN_IF_ERROR(BoundProduct(down_, call, hidden, results));
  Sweep sum = Over(call.operands[kOperandD].low, Sweep::Action::kSumPairs);
  sum.bounds = call.operands[kOperandD];
  sum.row_groups = check.row_groups;
  sum.a = call.operands[OperandIndex(layer_, kTopkWeights)].low;
  sum.results = results;
  HONE_RETURN_IF_ERROR(reference.Run(sum).status());
  return std::string();
}

}  // namespace hone
