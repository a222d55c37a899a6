// A user's kernel, launched on Python's arrays.
#pragma once

#include "client/lib/user_kernels.h"
#include "client/python/errors.h"

namespace hone::python {

// Each argument is an array, or the bytes of a scalar. `framework` gives the stream.
void LaunchKernel(client::Loader& loader, const client::LoadedKernel& kernel, nb::handle framework,
                  const nb::list& arguments);

// For each argument: its name, its type, whether it is a scalar, and whether it is written.
nb::list ArgumentsOf(const client::LoadedKernel& kernel);

}  // namespace hone::python
