// PyTorch's tensors, read with no call into Python where PyTorch has DLPack's C exchange API.
#pragma once

#include <nanobind/ndarray.h>

#include <optional>

#include "client/python/errors.h"

namespace hone::python {

// It is valid until the tensor's sizes change.
struct TorchTensor : nb::dlpack::dltensor {
  void* address() const { return static_cast<char*>(data) + byte_offset; }
  int64_t Elements() const;
  bool IsContiguous() const;

  nb::object capsule;  // What owns its sizes, if the tensor itself does not.
};

class TorchExchange {
 public:
  // `types` is a tuple of the exact classes to take, of which the first is torch.Tensor.
  TorchExchange(nb::tuple types, nb::object to_dlpack);

  // Nothing for an object of another class, or for a tensor with no strided memory of its own.
  std::optional<TorchTensor> Read(nb::handle tensor) const;

 private:
  using ReadFunction = int (*)(void* object, nb::dlpack::dltensor* out);

  nb::tuple types_;
  nb::object to_dlpack_;
  ReadFunction read_ = nullptr;
};

}  // namespace hone::python
