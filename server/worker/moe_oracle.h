// What a layer of experts must give. Bounds that went through both products would be too wide to
// catch much, above all where the hidden values are quantised. So those are checked by themselves,
// and D is checked against the second product of the hidden values that the kernel really made.
//
// All of its matrices have a row for each pair in the order of the ids, and it groups them on the
// host, so it shares no routing with a kernel.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "server/worker/product_bounds.h"

namespace hone {

class MoeOracle {
 public:
  // The memory that one takes.
  static int64_t Bytes(const Problem& layer);

  // The testbed must outlive it.
  static absl::StatusOr<std::unique_ptr<MoeOracle>> Create(Testbed& testbed, const Problem& layer);

  // The times that the tokens' test data is halved. The first product's sums are then a few units,
  // where an activation bends, and the second's stay within f16.
  static int HalvingsOfA(const Problem& layer);

  Address IdsOf(reference::Data data) const { return CaseOf(data).ids.address(); }

  absl::Status BoundHidden(const TestCall& call);

  // After a run with this scratch: says what is wrong with its hidden values. If nothing is, it
  // fills in the bounds of D.
  absl::StatusOr<std::string> CheckHiddenAndBoundD(const TestCall& call, Address scratch);

 private:
  // For one kind of data.
  struct Case {
    DeviceMemory ids;
    IndexTables up;
    IndexTables down;
    DeviceMemory hidden_bounds;
  };

  MoeOracle(Testbed& testbed, const Problem& layer);

  const Case& CaseOf(reference::Data data) const { return cases_.at(static_cast<size_t>(data)); }
  absl::Status SetUp(const std::vector<int32_t>& ids, Case& each);
  absl::Status BoundProduct(const Problem& product, const TestCall& call, const reference::View& a,
                            const reference::Bounds& d);

  Testbed& testbed_;
  const Problem layer_;
  const Problem up_;
  const Problem down_;
  std::array<Case, 2> cases_;
  DeviceMemory hidden_;
  DeviceMemory result_bounds_;
  DeviceMemory scale_bounds_;  // This and the next serve each product in turn.
  DeviceMemory acc_bounds_;
};

}  // namespace hone
