// lookup.py's helper.
//   lookup fill DATABASE   copies the database's first choice to a million shapes
//   lookup time ADDRESS    times look-ups of those, and hits in a client's cache
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <random>

#include "absl/strings/str_format.h"
#include "client/lib/connection.h"
#include "client/lib/dispatcher.h"
#include "kernels/runtime/choice/choice_index.h"
#include "kernels/runtime/choice/keys.h"
#include "kernels/runtime/choice/packed_choice.h"
#include "support/status.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

constexpr int kSizes = 100;  // Of each of M, N and K.
constexpr int kChoices = kSizes * kSizes * kSizes;

v1::Problem StoredShape(int index) {
  v1::Problem problem;
  problem.set_m(16 * (1 + index % kSizes));
  problem.set_n(128 * (1 + index / kSizes % kSizes));
  problem.set_k(128 * (1 + index / kSizes / kSizes));
  return problem;
}

absl::Status Fill(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const auto database, Database::Open(path));
  ChoiceIndex index;
  HONE_RETURN_IF_ERROR(database->AddTo(index).status());
  v1::Choice choice = index.List("", /*after_id=*/0, /*count=*/1).at(0).second;
  const std::string device_class = KeyOf(choice.device_class());
  std::vector<NewChoice> batch;
  for (int i = 0; i < kChoices; ++i) {
    HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemFromProto(StoredShape(i)));
    *choice.mutable_problem() = ToProto(problem);
    choice.set_time_us(choice.time_us() + 1e-3);
    batch.push_back({{device_class, ExactKey(problem), ToString(problem)}, PackChoice(choice)});
    if (batch.size() < kChoices / kSizes) continue;
    HONE_RETURN_IF_ERROR(database->AddChoices(std::exchange(batch, {}), {}).status());
  }
  return absl::OkStatus();
}

// Each one's median time in nanoseconds, from rounds in turn. A call says whether it went well.
absl::StatusOr<std::vector<double>> Race(const std::vector<std::function<bool()>>& calls,
                                         int calls_in_round) {
  constexpr int kRounds = 1001;
  std::vector<std::vector<double>> samples(calls.size());
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < calls.size(); ++i) {
      const auto began = std::chrono::steady_clock::now();
      for (int call = 0; call < calls_in_round; ++call) {
        if (!calls[i]()) return absl::InternalError("a call failed, or matched otherwise");
      }
      const std::chrono::duration<double, std::nano> took =
          std::chrono::steady_clock::now() - began;
      samples[i].push_back(took.count() / calls_in_round);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : samples) {
    std::ranges::sort(each);
    medians.push_back(each[kRounds / 2]);
  }
  return medians;
}

absl::Status TimeLookups(const std::string& address) {
  HONE_ASSIGN_OR_RETURN(const auto connection, Connection::Open(address));
  std::mt19937 random(1);
  const auto finds = [&](v1::Match match) {
    v1::LookupRequest request;
    v1::Problem& problem = *request.add_problems() =
        StoredShape(static_cast<int>(random() % kChoices));
    if (match == v1::MATCH_NEAREST) problem.set_m(problem.m() - 3);
    const auto choices = connection->Lookup(request);
    return choices.ok() && choices->front().match() == match;
  };
  HONE_ASSIGN_OR_RETURN(const auto ns, Race({[&] { return connection->ListJobs().ok(); },
                                             [&] { return finds(v1::MATCH_EXACT); },
                                             [&] { return finds(v1::MATCH_NEAREST); }},
                                            10));
  std::cout << absl::StrFormat("empty call: %.1f us\nexact: %.2f of that\nnearest: %.2f of that\n",
                               ns[0] / 1e3, ns[1] / ns[0], ns[2] / ns[0]);
  return absl::OkStatus();
}

absl::Status TimeHits(const std::string& address) {
  constexpr int kKnown = 1000;
  client::Dispatcher dispatcher({.server = address, .tune_on_miss = false});
  const int device = client::LocalDevice::Of(0).ok() ? 0 : client::kCpu;
  int next = 0;
  const auto hits = [&] {
    const v1::Problem shape = StoredShape(next++ % kKnown * 997);
    const auto entry = dispatcher.Find({.m = shape.m(),
                                        .n = shape.n(),
                                        .k = shape.k(),
                                        .a_dtype = "bf16",
                                        .layout = "rcr",
                                        .device = device});
    return entry.ok() && (*entry)->is_tuned();
  };
  HONE_ASSIGN_OR_RETURN(const auto ns, Race({hits}, kKnown));
  std::cout << absl::StrFormat("cached hit, among %d problems: %.0f ns\n", kKnown, ns[0]);
  return absl::OkStatus();
}

absl::Status Run(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "fill") return Fill(words[1]);
  if (words.size() != 2 || words[0] != "time") {
    return InvalidArgument("usage: lookup fill DATABASE | time ADDRESS");
  }
  HONE_RETURN_IF_ERROR(TimeLookups(words[1]));
  return TimeHits(words[1]);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  const absl::Status status = hone::Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
