#include "client/python/kernel.h"

#include <nanobind/stl/string.h>

#include <string>
#include <utility>
#include <vector>

#include "client/python/arrays.h"
#include "kernels/user/elements.h"
#include "support/status.h"

namespace hone::python {
namespace {

bool HasType(const Array& array, const user::ElementType& type) {
  using Code = nb::dlpack::dtype_code;
  Code code = type.min < 0 ? Code::Int : Code::UInt;
  if (type.real) code = type.real == DType::kBF16 ? Code::Bfloat : Code::Float;
  if (type.name == "bool") code = Code::Bool;
  return array.dtype() ==
         nb::dlpack::dtype{static_cast<uint8_t>(code), static_cast<uint8_t>(8 * type.bytes), 1};
}

bool IsContiguous(const Array& array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= array.shape_ptr()[axis]) {
    if (array.shape(axis) > 1 && array.stride(axis) != stride) return false;
  }
  return true;
}

absl::Status CheckArray(const Array& array, const v1::Operand& operand, int device) {
  HONE_ASSIGN_OR_RETURN(const user::ElementType* type, user::FindElementType(operand.dtype()));
  const int64_t elements = operand.bytes() / type->bytes;
  if (!HasType(array, *type) || std::cmp_not_equal(array.size(), elements) ||
      !IsContiguous(array)) {
    return InvalidArgument(operand.name(), " must be a contiguous array of ", elements, " ",
                           type->name, ", as it was tuned");
  }
  HONE_ASSIGN_OR_RETURN(const int own, DeviceOf(array, operand.name()));
  if (own == device) return absl::OkStatus();
  return InvalidArgument(operand.name(), " must be on ",
                         device == client::kCpu ? "the CPU" : absl::StrCat("GPU ", device));
}

}  // namespace

void LaunchKernel(client::Loader& loader, const client::LoadedKernel& kernel, nb::handle framework,
                  const nb::list& arguments) {
  Check(kernel.launcher->CheckCount(arguments.size()));
  std::vector<Array> arrays;
  std::vector<const void*> pointers;
  bool has_unordered = false;
  for (const v1::Operand& operand : kernel.launcher->plan().operands()) {
    const nb::handle argument = arguments[pointers.size()];
    if (operand.is_scalar()) {
      pointers.push_back(nb::cast<nb::bytes>(argument).data());
      continue;
    }
    const Imported imported = Import(framework, argument, operand.name(), operand.is_written());
    Check(CheckArray(imported.array, operand, kernel.device));
    has_unordered |= imported.is_unordered;
    pointers.push_back(arrays.emplace_back(imported.array).data());
  }
  void* const stream = kernel.device == client::kCpu
                           ? nullptr
                           : PyLong_AsVoidPtr(framework.attr("stream")(kernel.device).ptr());
  Check(WithoutGil([&]() -> absl::Status {
    HONE_RETURN_IF_ERROR(kernel.launcher->Launch(pointers, stream));
    if (!has_unordered) return absl::OkStatus();
    HONE_ASSIGN_OR_RETURN(const client::Loader::Device* device, loader.Open(kernel.device));
    return device->gpu->Await(stream);
  }));
}

nb::list ArgumentsOf(const client::LoadedKernel& kernel) {
  nb::list arguments;
  for (const v1::Operand& each : kernel.launcher->plan().operands())
    arguments.append(
        nb::make_tuple(each.name(), each.dtype(), each.is_scalar(), each.is_written()));
  return arguments;
}

}  // namespace hone::python
