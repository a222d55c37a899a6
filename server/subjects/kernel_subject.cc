#include "server/subjects/kernel_subject.h"

#include <algorithm>
#include <vector>

#include "kernels/user/includes.h"
#include "kernels/user/kernel.h"
#include "kernels/user/program.h"
#include "server/search/search_tools.h"
#include "server/subjects/kernel_search.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// Nothing foretells a time, so nothing shows that a search is done.
constexpr double kBudgetS = 60;
constexpr size_t kMaxBenched = 10'000;

void Release(user::Fill& fill) { delete fill.release_data(); }

}  // namespace

std::shared_ptr<const SentKernel> SentKernel::Of(user::Kernel whole, std::filesystem::path file) {
  std::string name = user::NameOf(whole);
  *whole.mutable_code() = user::Confined(whole.code());
  for (user::Argument& argument : *whole.mutable_arguments()) {
    if (argument.elements() > 1) Release(*argument.mutable_fill());
  }
  for (user::Answer& answer : *whole.mutable_check()->mutable_answers())
    Release(*answer.mutable_values());
  user::ConfigSpace space = user::ConfigSpace::Of(whole).value();
  return std::make_shared<const SentKernel>(
      SentKernel{std::move(name), std::move(whole), std::move(space), std::move(file)});
}

Subject::Demand KernelSubject::demand() const {
  Demand demand;
  for (const user::Argument& each : sent_->kernel.arguments()) demand.bytes += user::BytesOf(each);
  return demand;
}

double KernelSubject::default_budget_s() const { return kBudgetS; }

Subject::Landmarks KernelSubject::landmarks() const {
  const auto config_of = [&space = sent_->space](const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(space.ConfigOf(space.PointOf(text).value()));
  };
  return {config_of(sent_->kernel.check().reference()), config_of(sent_->kernel.usual())};
}

void KernelSubject::Describe(worker::Task& task) const {
  *task.mutable_problem() = ToProtoWithUpload(key_);
  task.set_kernel_path(sent_->file.string());
}

absl::Status KernelSubject::Check(const Target& target, const v1::SearchOptions& options) const {
  const user::Kernel& kernel = sent_->kernel;
  if (kernel.is_for_cpu() == target.is_gpu()) {
    return InvalidArgument(
        "device: ", kernel.is_for_cpu() ? "a C++ function needs the device cpu, and this is a GPU"
                                        : "a CUDA kernel needs a GPU, and this is the CPU");
  }
  if (kernel.check().answers().empty()) {
    return InvalidArgument(
        "nothing says which outputs are right, so no config could be verified; give "
        "ReferenceArguments, or name a config that is right with --reference");
  }
  return Narrowed(kernel, options).status();
}

absl::StatusOr<std::unique_ptr<Strategy>> KernelSubject::Search(
    const SearchTools& tools, const v1::Job& job, const std::vector<v1::Trial>& outdated) const {
  std::vector<std::string> hints = {tools.store.Lookup(key_).config().text()};
  for (const v1::Trial& trial : outdated) hints.push_back(trial.config().text());
  return SearchKernel(sent_->kernel, job, hints);
}

absl::StatusOr<std::vector<Config>> KernelSubject::ConfigsIn(
    const Target& /*target*/, const v1::SearchOptions& options) const {
  HONE_ASSIGN_OR_RETURN(const user::Kernel kernel, Narrowed(sent_->kernel, options));
  HONE_ASSIGN_OR_RETURN(const user::ConfigSpace space, user::ConfigSpace::Of(kernel));
  HONE_ASSIGN_OR_RETURN(auto points, space.Sample(kMaxBenched + 1, /*seed=*/0));
  if (points.size() > kMaxBenched) {
    return InvalidArgument("spaces: it has more than ", WithCommas(kMaxBenched),
                           " configs; give more parameters their values");
  }
  std::ranges::sort(points);
  std::vector<Config> configs;
  for (const auto& point : points) configs.push_back(space.ConfigOf(point));
  return configs;
}

absl::StatusOr<Config> KernelSubject::FirstGuess(const Target& /*target*/) const {
  const auto [reference, usual] = landmarks();
  if (usual) return *usual;
  if (reference) return *reference;
  return InvalidArgument("it has neither a choice nor a Default config; name one with --config");
}

absl::StatusOr<Config> KernelSubject::Complete(const Target& /*target*/,
                                               const Config& config) const {
  HONE_ASSIGN_OR_RETURN(const auto point, sent_->space.PointOf(config));
  return sent_->space.ConfigOf(point);
}

FamilyTraits KernelSubject::TraitsOf(absl::string_view /*family*/) const { return {}; }

absl::Status KernelSubject::CheckMayServe(const Target& /*target*/,
                                          const Config& /*config*/) const {
  return absl::OkStatus();
}

std::optional<worker::CompileRequest> KernelSubject::Source(const Target& /*target*/,
                                                            const Config& config) const {
  return user::ProgramOf(sent_->kernel, config, LaunchOf(config));
}

// A user's fastest config may well spill.
std::string KernelSubject::Objection(const worker::CompileReply& /*build*/) const { return ""; }

v1::Plan KernelSubject::Plan(const Target& /*target*/, const Config& config,
                             const worker::CompileReply& build) const {
  const std::vector<std::string> symbols(build.symbols().begin(), build.symbols().end());
  return user::PlanOf(sent_->kernel, sent_->name, LaunchOf(config), symbols);
}

bool KernelSubject::NeedsScratch(const v1::Plan& /*plan*/) const { return false; }

// The conditions that a complete config meets include those on its launch.
user::Launch KernelSubject::LaunchOf(const Config& config) const {
  return sent_->space.LaunchOf(sent_->space.PointOf(config).value()).value();
}

}  // namespace hone
