#include "server/subjects/kernel_search.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "kernels/user/config_space.h"
#include "server/search/forest_policy.h"
#include "server/telemetry/elapsed_time.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

using user::ConfigSpace;

constexpr size_t kSeeds = 2000;
constexpr size_t kMaxExhausted = 100'000;
constexpr size_t kHints = 5;
// A fault in the source fails every config, and a space may have billions.
constexpr int kMaxFailuresWithNoSuccess = 32;
// Configs that hang would take a quarter of an hour to come to that many.
constexpr int kMaxSlowFailures = 3;
constexpr absl::Duration kMinPatience = absl::Minutes(1);

absl::Status KeepOnly(const std::vector<std::string>& values, user::Parameter& parameter) {
  std::set<std::string> unknown(values.begin(), values.end());
  google::protobuf::RepeatedPtrField<std::string> kept;
  for (const std::string& value : parameter.values()) {
    if (unknown.erase(absl::AsciiStrToLower(value)) > 0) *kept.Add() = value;
  }
  // A range, such as 32..256, has more numbers than most parameters do.
  if (kept.empty()) {
    return InvalidArgument("spaces: ", Quoted(values.front()), " is not among the values of ",
                           parameter.name());
  }
  *parameter.mutable_values() = std::move(kept);
  return absl::OkStatus();
}

class KernelSearch final : public Strategy {
 public:
  KernelSearch(ConfigSpace space, ForestPolicy::Space start, const v1::Job& job,
               const std::vector<std::string>& hints)
      : space_(std::move(space)),
        policy_(WithNeighbours(std::move(start)), job.options().seed()),
        gives_up_(!job.options().exhaustive()),
        patience_(std::max(absl::Seconds(job.budget_s()), kMinPatience)) {
    for (size_t i = 0; i < hints.size() && hints_.size() < kHints; ++i) {
      if (std::optional<Estimate> hint = Adopt(hints[i])) hints_.push_back(std::move(hint->config));
    }
  }

  std::optional<Estimate> Adopt(absl::string_view text) const override {
    const absl::StatusOr<ConfigSpace::Point> point = space_.PointOf(std::string(text));
    if (!point.ok()) return std::nullopt;
    return Estimate{space_.ConfigOf(*point)};
  }
  bool Contains(const Config& config) const override { return space_.PointOf(config).ok(); }
  bool HasConfigs() const override { return true; }

  // A config that is picked later knows of more trials, so no more are out than keep the GPU busy.
  size_t Width(size_t compilers, size_t out, size_t ready) const override {
    constexpr size_t kEnoughReady = 2;
    if (!has_begun_) return compilers;
    return std::min(compilers + 1, out + kEnoughReady - std::min(ready, kEnoughReady));
  }

  std::optional<Estimate> Next() override {
    if (HasGivenUp()) return std::nullopt;
    std::optional<Config> next;
    for (; !next && !hints_.empty(); hints_.pop_front()) {
      if (policy_.Take(hints_.front())) next = hints_.front();
    }
    if (!next) next = policy_.Next();
    if (!next) return std::nullopt;
    has_begun_ = true;
    return Estimate{*std::move(next)};
  }

  // An earlier job's failures do not count, so that another try goes on where that one gave up.
  void Record(const Estimate& tried, std::optional<double> time_us) override {
    policy_.Record(tried.config, time_us);
    has_success_ |= time_us.has_value();
    if (has_begun_ && !time_us) ++failures_;
  }

  bool IsWorthTrying(const Config& /*config*/) const override { return !HasGivenUp(); }
  void Withdraw(const Config& config) override { policy_.Withdraw(config); }
  bool IsWorthWaiting() const override { return true; }

 private:
  bool HasGivenUp() const {
    const int most = elapsed_.Read() > patience_ ? kMaxSlowFailures : kMaxFailuresWithNoSuccess;
    return gives_up_ && !has_success_ && failures_ >= most;
  }

  ForestPolicy::Space WithNeighbours(ForestPolicy::Space start) const {
    start.find_neighbours = [this](const Config& config) {
      std::vector<Config> neighbours;
      for (const auto& point : space_.Neighbours(space_.PointOf(config).value()))
        neighbours.push_back(space_.ConfigOf(point));
      return neighbours;
    };
    return start;
  }

  const ConfigSpace space_;
  ForestPolicy policy_;
  const bool gives_up_;
  const absl::Duration patience_;
  const ElapsedTime elapsed_;
  std::deque<Config> hints_;
  bool has_begun_ = false;
  bool has_success_ = false;
  int failures_ = 0;
};

}  // namespace

absl::StatusOr<user::Kernel> Narrowed(const user::Kernel& kernel,
                                      const v1::SearchOptions& options) {
  if (!options.families().empty())
    return InvalidArgument("families: a user's kernel has none; narrow it with a space");
  if (options.spaces_size() > 1) return InvalidArgument("spaces: a user's kernel takes only one");
  user::Kernel narrow = kernel;
  narrow.clear_code();
  if (options.spaces().empty()) return narrow;
  HONE_ASSIGN_OR_RETURN(const Space space, ParseSpace(options.spaces(0)));
  if (space.family != user::kFamily)
    return InvalidArgument("spaces: that of a user's kernel starts with \"", user::kFamily, ":\"");
  auto& parameters = *narrow.mutable_parameters();
  for (const auto& knob : space.knobs) {
    const auto parameter = std::ranges::find_if(parameters, [&knob](const user::Parameter& each) {
      return absl::EqualsIgnoreCase(each.name(), knob.first);
    });
    if (parameter == parameters.end())
      return InvalidArgument("spaces: there is no parameter ", Quoted(knob.first));
    HONE_RETURN_IF_ERROR(KeepOnly(knob.second, *parameter));
  }
  return narrow;
}

absl::StatusOr<std::unique_ptr<Strategy>> SearchKernel(const user::Kernel& kernel,
                                                       const v1::Job& job,
                                                       const std::vector<std::string>& hints) {
  const v1::SearchOptions& options = job.options();
  HONE_ASSIGN_OR_RETURN(const user::Kernel narrow, Narrowed(kernel, options));
  HONE_ASSIGN_OR_RETURN(ConfigSpace space, ConfigSpace::Of(narrow));
  HONE_ASSIGN_OR_RETURN(
      const std::vector<ConfigSpace::Point> points,
      space.Sample(options.exhaustive() ? kMaxExhausted : kSeeds, options.seed()));
  if (points.size() == kMaxExhausted) {
    return InvalidArgument("exhaustive: there are ", WithCommas(kMaxExhausted),
                           " configs or more; narrow them with a space");
  }
  ForestPolicy::Space start;
  for (const user::Parameter& each : narrow.parameters())
    start.knobs.push_back(
        {.name = each.name(), .values = {each.values().begin(), each.values().end()}});
  for (const ConfigSpace::Point& point : points) start.seeds.push_back(space.ConfigOf(point));
  return std::make_unique<KernelSearch>(std::move(space), std::move(start), job, hints);
}

}  // namespace hone
