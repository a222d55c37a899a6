#include "client/python/torch_tensor.h"

#include <algorithm>
#include <utility>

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

TorchExchange::TorchExchange(nb::tuple types, nb::object to_dlpack)
    : types_(std::move(types)), to_dlpack_(std::move(to_dlpack)) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(types_[0], "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  if (api->major_version == 1) read_ = api->dltensor_from_py_object_no_sync;
}

std::optional<TorchTensor> TorchExchange::Read(nb::handle tensor) const {
  bool is_plain = false;
  for (const nb::handle type : types_) is_plain |= tensor.type().is(type);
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

}  // namespace hone::python
