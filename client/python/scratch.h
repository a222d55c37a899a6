#pragma once

#include "client/python/arrays.h"
#include "client/python/errors.h"
#include "hone/client.h"

namespace hone::python {

// Scratch that a framework's own allocator orders with the stream, and with a graph's capture. It
// lies on the device of the array `like`.
class FrameworkScratch final : public client::Allocator {
 public:
  FrameworkScratch(nb::handle framework, nb::handle like) : framework_(framework), like_(like) {}

  void* Allocate(size_t bytes, void* /*stream*/) override {
    const nb::gil_scoped_acquire gil;
    const nb::object array = framework_.attr("empty")(like_, nb::make_tuple(bytes), "s8");
    held_ = nb::cast<Array>(framework_.attr("export")(array), /*convert=*/false);
    return const_cast<void*>(held_.data());
  }
  void Free(void* /*scratch*/, void* /*stream*/) override {}

 private:
  nb::handle framework_;
  nb::handle like_;
  Array held_;
};

}  // namespace hone::python
