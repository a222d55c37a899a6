#include "client/python/fused.h"

#include <algorithm>
#include <array>

#include "support/status.h"
#include "support/text.h"

namespace hone::python {
namespace {

// A matrix has its rows and columns as its last two dimensions. A vector may have just one.
bool LiesAs(const TorchTensor& tensor, const OperandSpec& spec) {
  const Matrix& matrix = spec.matrix;
  if (tensor.dtype.bits != 8 * SizeBytes(matrix.type) ||
      tensor.Elements() != spec.batch * matrix.rows * matrix.columns) {
    return false;
  }
  const bool is_by_rows = !matrix.column_major || matrix.rows == 1 || matrix.columns == 1;
  if (is_by_rows && matrix.leading == matrix.inner()) return tensor.IsContiguous();
  const std::array extents = {matrix.columns, matrix.rows, spec.batch};
  const std::array strides = {matrix.Offset(0, 1), matrix.Offset(1, 0), matrix.batch_stride()};
  if (tensor.ndim < 2 || tensor.ndim > std::ssize(extents) || tensor.strides == nullptr)
    return false;
  for (int i = 0; i < tensor.ndim; ++i) {
    const int axis = tensor.ndim - 1 - i;
    if (tensor.shape[axis] != extents[i] || (extents[i] > 1 && tensor.strides[axis] != strides[i]))
      return false;
  }
  return true;
}

}  // namespace

FusedProduct::FusedProduct(const client::Problem& problem, const std::vector<std::string>& names,
                           bool has_rival)
    : own_(Checked(client::Entry::Make({.problem = problem, .prefers_choice = has_rival}))) {
  for (const std::string& name : names) {
    const auto spec = std::ranges::find(own_->operands, name, &OperandSpec::name);
    if (spec == own_->operands.end())
      Check(InvalidArgument("the problem has no operand ", Quoted(name)));
    positions_.push_back(spec - own_->operands.begin());
  }
}

const client::Entry& FusedProduct::Find(client::Dispatcher& dispatcher) const {
  if (const client::Entry* known = dispatcher.Known(own_->key)) return *known;
  const bool asks_for_tuning = !has_rival() && dispatcher.options().tune_on_miss;
  return *Checked(WithoutGil([&] { return dispatcher.Find(own_->key, asks_for_tuning); }));
}

bool FusedProduct::Run(client::Dispatcher& dispatcher, const Torch& torch,
                       const nb::list& tensors) const {
  const client::Entry& entry = Find(dispatcher);
  if (tensors.size() != positions_.size())
    Check(InvalidArgument("the product takes ", positions_.size(), " tensors"));
  client::Call call;
  for (size_t i = 0; i < positions_.size(); ++i) {
    const size_t position = positions_[i];
    const OperandSpec& spec = entry.operands[position];
    const std::optional<TorchTensor> tensor = torch.Read(tensors[i]);
    if (!tensor || tensor->Ordinal() != entry.key.problem.device || !LiesAs(*tensor, spec))
      Check(InvalidArgument(spec.name, " is not as ", ToString(entry.problem), " has it"));
    if (has_rival() && !tensor->IsAligned()) return false;
    if (position == kOperandA) {
      call.a = tensor->address();
    } else if (position == kOperandB) {
      call.b = tensor->address();
    } else if (position == kOperandD) {
      call.d = tensor->address();
    } else {
      call.operands[position - kOperandD - 1] = {spec.name, tensor->address()};
    }
  }
  const absl::Status refusal = torch.Launch(dispatcher, entry, call, tensors[0]);
  if (!has_rival()) Check(refusal);
  return refusal.ok();
}

}  // namespace hone::python
