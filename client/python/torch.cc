#include "client/python/torch.h"

#include <dlfcn.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <span>
#include <string>

#include "client/python/scratch.h"

namespace hone::python {
namespace {

// DLPackExchangeAPI, of major version 1.
struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  const void* previous_api;
  const void* managed_tensor_allocator;
  const void* managed_tensor_from_py_object_no_sync;
  const void* managed_tensor_to_py_object_no_sync;
  int (*dltensor_from_py_object_no_sync)(void* object, nb::dlpack::dltensor* out);
};

nb::tuple TupleOf(std::span<const int64_t> values) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(values)));
  for (Py_ssize_t i = 0; i < std::ssize(values); ++i)
    PyTuple_SetItem(tuple.ptr(), i, PyLong_FromLongLong(values[i]));
  return tuple;
}

}  // namespace

int64_t TorchTensor::Elements() const {
  int64_t count = 1;
  for (int axis = 0; axis < ndim; ++axis) count *= shape[axis];
  return count;
}

bool TorchTensor::IsContiguous() const {
  int64_t stride = 1;
  for (int axis = ndim - 1; axis >= 0 && strides != nullptr; stride *= shape[axis--]) {
    if (shape[axis] > 1 && strides[axis] != stride) return false;
  }
  return true;
}

std::optional<int> TorchTensor::Ordinal() const {
  if (device.device_type == nb::device::cuda::value) return device.device_id;
  if (device.device_type == nb::device::cpu::value) return client::kCpu;
  return std::nullopt;
}

Torch::Torch(nb::handle hooks)
    : plain_types_(hooks.attr("plain_types")),
      framework_(hooks.attr("framework")),
      to_dlpack_(hooks.attr("to_dlpack")),
      current_gpu_(hooks.attr("current_gpu")),
      current_stream_(hooks.attr("current_stream")),
      empty_on_current_gpu_(hooks.attr("empty_on_current_gpu")),
      allows_tf32_(hooks.attr("allows_tf32")),
      only_multiplies_(hooks.attr("only_multiplies")),
      gain_on_cpu_(hooks.attr("gain_on_cpu")),
      team_(reinterpret_cast<ThreadPool::Team>(dlsym(RTLD_DEFAULT, "GOMP_parallel"))) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(plain_types_[0], "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  if (api->major_version == 1) read_ = api->dltensor_from_py_object_no_sync;
}

std::optional<TorchTensor> Torch::Read(nb::handle tensor) const {
  bool is_plain = false;
  for (const nb::handle type : plain_types_) is_plain |= tensor.type().is(type);
  if (!is_plain) return std::nullopt;

  TorchTensor result;
  if (read_ != nullptr) {
    if (read_(tensor.ptr(), &result) == 0) return result;
  } else {
    result.capsule =
        nb::steal(PyObject_CallFunctionObjArgs(to_dlpack_.ptr(), tensor.ptr(), nullptr));
    if (result.capsule.is_valid()) {
      // A DLManagedTensor starts with its DLTensor.
      static_cast<nb::dlpack::dltensor&>(result) = *static_cast<const nb::dlpack::dltensor*>(
          PyCapsule_GetPointer(result.capsule.ptr(), "dltensor"));
      return result;
    }
  }
  PyErr_Clear();
  return std::nullopt;
}

nb::object Torch::Empty(nb::handle like, int device, const Shape& shape) const {
  static const nb::handle kNewEmpty = nb::str("new_empty").release();
  static const nb::handle kDtype = nb::str("dtype").release();
  if (device == client::kCpu || nb::cast<int>(current_gpu_()) != device)
    return like.attr(kNewEmpty)(TupleOf(shape));
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  return empty_on_current_gpu_(TupleOf(shape), TupleOf(strides), like.attr(kDtype));
}

double Torch::GainOnCpu(client::Dispatcher& dispatcher, const client::Entry& entry) const {
  const client::Problem& p = entry.key.problem;
  const nb::object timed = gain_on_cpu_(
      entry.summary.config, p.m, p.n, p.k, nb::arg("a_dtype") = std::string(p.a_dtype),
      nb::arg("layout") = std::string(p.layout), nb::arg("epilogue") = std::string(p.epilogue),
      nb::arg("constant") = std::string(p.constant));
  dispatcher.DiscountHits(nb::cast<int64_t>(timed[1]));
  return nb::cast<double>(timed[0]);
}

absl::Status Torch::Launch(client::Dispatcher& dispatcher, const client::Entry& entry,
                           client::Call& call, nb::handle like) const {
  FrameworkScratch scratch(framework_, like);
  if (const int device = entry.key.problem.device; device != client::kCpu) {
    call.stream = PyLong_AsVoidPtr(current_stream_(device).ptr());
    call.allocator = &scratch;
  }
  const ThreadPool::Loan loan(ForkDepth() == fork_depth_ ? team_ : nullptr);
  absl::Status status = WithoutGil([&] { return dispatcher.Matmul(entry, call); });
  call.allocator = nullptr;
  if (!absl::IsFailedPrecondition(status)) Check(status);
  return status;
}

}  // namespace hone::python
