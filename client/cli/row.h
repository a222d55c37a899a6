#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/workloads/use.h"
#include "kernels/problem/subject_key.h"

namespace hone::cli {

// One subject of a command. But for its weight, the rest is as in a WorkloadRow.
struct Row {
  std::string name;
  SubjectKey subject;
  int64_t count = 1;
  std::vector<Use> uses;
  double weight = 1;  // Its claim on the budget.
};

}  // namespace hone::cli
