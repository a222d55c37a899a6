#pragma once

#include <string>
#include <vector>

#include "hone/client.h"
#include "hone/v1/service.pb.h"

namespace hone::python {

// Has the daemon tune the problems for this process's `device`, and returns a choice for each. A
// range is tuned in pieces, and gets that of its last. It raises what a signal's handler raises,
// and then cancels the jobs.
std::vector<client::Choice> Tune(const std::string& server, int device, v1::TuneRequest request);

}  // namespace hone::python
