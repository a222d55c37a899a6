// Problems and requests for the worker's tests.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "hone/worker/worker.pb.h"
#include "tests/problems.h"

namespace hone {

// Every layout and type, packed, and as a padded batch. `padded` gives the leading dimensions.
inline std::vector<Problem> EveryLayoutAndType(absl::string_view shape, absl::string_view padded) {
  std::vector<Problem> problems;
  for (const char* type : {"bf16", "f16", "f32", "f64"}) {
    for (const char* layout : {"rrr", "rrc", "rcr", "rcc", "crr", "crc", "ccr", "ccc"}) {
      const std::string fields = absl::StrCat("a_dtype: '", type, "' layout: '", layout, "' ");
      problems.push_back(TestProblem(shape, fields));
      problems.push_back(TestProblem(shape, absl::StrCat(fields, "batch: 3 ", padded)));
    }
  }
  return problems;
}

inline worker::Task TaskOf(const std::string& device, const Problem& problem) {
  worker::Task task;
  task.set_device(device);
  *task.mutable_problem() = ToProto(problem);
  return task;
}

inline worker::Request PrepareRequest(const worker::Task& task) {
  worker::Request request;
  *request.mutable_prepare()->mutable_task() = task;
  return request;
}

inline worker::Request TrialRequest(const worker::Task& task, const worker::Contender& contender) {
  worker::Request request;
  *request.mutable_trial()->mutable_task() = task;
  *request.mutable_trial()->mutable_contender() = contender;
  return request;
}

inline worker::Request RaceRequest(const worker::Task& task,
                                   const std::vector<worker::Contender>& contenders, int rounds) {
  worker::Request request;
  *request.mutable_race()->mutable_task() = task;
  request.mutable_race()->mutable_contenders()->Assign(contenders.begin(), contenders.end());
  request.mutable_race()->set_rounds(rounds);
  return request;
}

}  // namespace hone
