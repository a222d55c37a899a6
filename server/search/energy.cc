#include "server/search/energy.h"

#include <algorithm>

#include "support/status.h"

namespace hone {

absl::StatusOr<LeastEnergy> FindLeastEnergy(JobRun& run, std::span<const Candidate> candidates,
                                            const Race& race, bool may_stay) {
  const auto time_us = [&race](size_t i) { return MedianOf(race.samples_us[i]).value; };
  const size_t fastest = PickWinner(race.samples_us, may_stay);
  const double max_us = time_us(fastest) * (1 + run.key().energy_slowdown().value_or(0) / 100.0);
  std::vector<size_t> metered;
  std::vector<worker::Contender> contenders;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (i > 0 && time_us(i) > max_us) continue;
    metered.push_back(i);
    contenders.push_back(race.contenders[i]);
  }
  HONE_ASSIGN_OR_RETURN(const worker::EnergyReply reply,
                        run.measurer().Meter(contenders, kMinRounds));
  std::vector<std::vector<double>> joules;
  for (auto first = reply.joules().begin(); first != reply.joules().end(); first += kMinRounds)
    joules.emplace_back(first, first + kMinRounds);

  // Another user's energy would count as the kernel's. The power cap is to be expected.
  LeastEnergy result = {.position = metered[PickWinner(joules, may_stay && time_us(0) <= max_us)],
                        .provisional = reply.conditions().other_users() > 0};
  const auto write = [&](size_t position, v1::EnergyUse& use) {
    const Median median = MedianOf(joules[std::ranges::find(metered, position) - metered.begin()]);
    *use.mutable_config() = ToProto(candidates[position].config());
    use.set_joules(Split(median, use.mutable_joules_interval()));
    use.set_time_us(time_us(position));
  };
  write(result.position, *result.energy.mutable_thriftiest());
  write(fastest, *result.energy.mutable_fastest());
  write(0, *result.energy.mutable_baseline());
  return result;
}

}  // namespace hone
