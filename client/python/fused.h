// A product of a compiled graph or a layer of experts, whose problem is known before its tensors
// are.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/lib/dispatcher.h"
#include "client/python/torch.h"

namespace hone::python {

class FusedProduct {
 public:
  // A call gives a tensor for each of `names`, which are those of the problem's operands.
  //
  // A caller that `has_rival` times the kernel against a path of its own. It asks for no tuning,
  // and its choice runs even if that is a neighbour's or slower than cuBLASLt. Any other caller
  // gets what `matmul` would.
  FusedProduct(const client::Problem& problem, const std::vector<std::string>& names,
               bool has_rival);

  const client::Entry& Find(client::Dispatcher& dispatcher) const;

  // Whether it ran. If not, it has touched nothing, and without a rival it raises the reason.
  bool Run(client::Dispatcher& dispatcher, const Torch& torch, const nb::list& tensors) const;

 private:
  bool has_rival() const { return own_->key.prefers_choice; }

  std::unique_ptr<client::Entry> own_;  // It holds the key's text, and has no answer.
  std::vector<size_t> positions_;       // Of each of a call's tensors among the operands.
};

}  // namespace hone::python
