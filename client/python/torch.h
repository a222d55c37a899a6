// PyTorch's tensors, memory and streams, with as few calls into Python as it allows.
#pragma once

#include <nanobind/ndarray.h>

#include <optional>

#include "absl/container/inlined_vector.h"
#include "client/lib/dispatcher.h"
#include "client/python/errors.h"
#include "kernels/runtime/drivers/thread_pool.h"
#include "support/forks.h"

namespace hone::python {

// It is valid until the tensor's sizes change.
struct TorchTensor : nb::dlpack::dltensor {
  void* address() const { return static_cast<char*>(data) + byte_offset; }
  int64_t Elements() const;
  bool IsContiguous() const;
  // Whether its address is a multiple of an element's size. One in a mapped checkpoint may not be.
  bool IsAligned() const { return reinterpret_cast<uintptr_t>(address()) * 8 % dtype.bits == 0; }
  // A GPU's number or client::kCpu. Nothing for another kind of device.
  std::optional<int> Ordinal() const;

  nb::object capsule;  // What owns its sizes, if the tensor itself does not.
};

// All of it needs the GIL.
class Torch {
 public:
  using Shape = absl::InlinedVector<int64_t, 4>;

  // `hooks` is what hone/torch/_binding.py gives to `use_torch`.
  explicit Torch(nb::handle hooks);

  // Nothing for a subclass or another object, or for a tensor with no strided memory of its own.
  std::optional<TorchTensor> Read(nb::handle tensor) const;

  // A contiguous tensor of the type of `like`, which is on `device`.
  nb::object Empty(nb::handle like, int device, const Shape& shape) const;

  // Enqueues a call on the current stream, with scratch memory from PyTorch's allocator. If there
  // is no kernel for the call, it touches nothing and returns why. It raises any other error.
  absl::Status Launch(client::Dispatcher& dispatcher, const client::Entry& entry,
                      client::Call& call, nb::handle like) const;

  bool AllowsTf32() const { return allows_tf32_().is(Py_True); }
  // Whether PyTorch would do nothing with a valid call of a linear layer but multiply.
  bool OnlyMultiplies(nb::handle input, nb::handle weight, nb::handle bias) const {
    return only_multiplies_(input, weight, bias).is(Py_True);
  }
  // PyTorch's time over that of a linear layer's choice. It may time the two, without the GIL.
  double GainOnCpu(client::Dispatcher& dispatcher, const client::Entry& entry) const;

 private:
  using ReadFunction = int (*)(void* object, nb::dlpack::dltensor* out);

  const nb::tuple plain_types_;
  const nb::object framework_;
  const nb::object to_dlpack_;
  const nb::object current_gpu_;
  const nb::object current_stream_;
  const nb::object empty_on_current_gpu_;
  const nb::object allows_tf32_;
  const nb::object only_multiplies_;
  const nb::object gain_on_cpu_;
  // PyTorch loads its OpenMP among the global symbols. A forked child has lost the team's threads.
  const ThreadPool::Team team_;
  const int fork_depth_ = ForkDepth();
  ReadFunction read_ = nullptr;  // DLPack's C exchange API, where PyTorch has it.
};

}  // namespace hone::python
