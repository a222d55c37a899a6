// A product of a compiled graph, whose problem is known before its tensors are.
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
  FusedProduct(const client::Problem& problem, const std::vector<std::string>& names);

  // It asks for no tuning. Its choice runs even if it is a neighbour's or slower than cuBLASLt,
  // since the caller times it against a path of its own.
  const client::Entry& Find(client::Dispatcher& dispatcher) const;

  // Whether it ran. If not, it has touched nothing.
  bool Run(client::Dispatcher& dispatcher, const Torch& torch, const nb::list& tensors) const;

 private:
  std::unique_ptr<client::Entry> own_;  // It holds the key's text, and has no answer.
  std::vector<size_t> positions_;       // Of each of a call's tensors among the operands.
};

}  // namespace hone::python
