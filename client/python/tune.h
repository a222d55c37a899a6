#pragma once

#include <string>
#include <vector>

#include "client/lib/honed_process.h"
#include "client/python/errors.h"
#include "hone/client.h"
#include "hone/user/kernel.pb.h"
#include "hone/v1/service.pb.h"

namespace hone::python {

struct Tuner {
  std::string server;  // If it is empty and no daemon runs, `honed` is started.
  HonedProgram honed;
};

// Has the daemon tune the problems for this process's `device`, and returns a choice for each. A
// range is tuned in pieces, and gets that of its last. Unless `progress` is None, it is called now
// and then with the number of pieces that are done, and that of all. It raises what a signal's
// handler raises, and then cancels the jobs.
std::vector<client::Choice> Tune(const Tuner& tuner, int device, v1::TuneRequest request,
                                 nb::handle progress);

// The same for a user's kernel, which is the request's one problem.
void TuneKernel(const Tuner& tuner, int device, const user::Kernel& kernel, v1::TuneRequest request,
                nb::handle progress);

}  // namespace hone::python
