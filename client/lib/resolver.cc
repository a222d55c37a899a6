#include "client/lib/resolver.h"

#include <set>
#include <vector>

#include "client/lib/store_reader.h"
#include "kernels/runtime/choice/choice_index.h"
#include "kernels/runtime/choice/kernel_faults.h"
#include "kernels/runtime/choice/ranges.h"
#include "kernels/runtime/plan/plan_builder.h"
#include "support/defaults.h"
#include "support/status.h"

namespace hone::client {
namespace {

// A program that misses on more values of M than this is likely to bring many more.
constexpr int kMaxSingleMisses = 4;

std::string KeyBesideM(const Entry& entry) {
  return absl::StrCat(entry.key.problem.device, " ", ToString(WithM(entry.problem, 0)));
}

// A column's length goes with M, so such a problem stays as it is.
hone::Problem Widened(const hone::Problem& problem) {
  if (problem.m() == 0 || problem.a.column_major || problem.d.column_major) return problem;
  const MRange range = RangeAround(problem.m());
  hone::Problem wide = WithM(problem, range.most);
  wide.min_m = range.least;
  return wide;
}

}  // namespace

absl::Status Resolver::Open(const Options& options) {
  if (source_ != nullptr) return absl::OkStatus();
  from_bundle_ = !options.bundle.empty();
  has_own_store_ = !from_bundle_ && options.server.empty();
  if (!from_bundle_) {
    source_ = DaemonSource(options.server);
  } else {
    HONE_ASSIGN_OR_RETURN(source_, BundleSource(options.bundle));
  }
  return absl::OkStatus();
}

void Resolver::KeepTo(std::span<const Entry* const> entries) {
  if (from_bundle_ || source_ == nullptr) return;
  Bundle bundle;
  std::set<std::string> seen;
  for (const Entry* entry : entries) {
    if (!entry->is_tuned() || entry->answer.kernel == nullptr) continue;
    v1::Choice choice = entry->answer.choice;
    if (choice.has_tuned_problem()) choice.set_allocated_problem(choice.release_tuned_problem());
    if (seen.insert(KeyOf(choice.device_class()) + choice.problem().SerializeAsString()).second)
      bundle.choices.push_back(std::move(choice));
  }
  for (const auto& [hashes, kernel] : kernels_) {
    if (kernel == nullptr) continue;
    bundle.plans[hashes.first] = plan::Serialize(kernel->plan);
    if (!hashes.second.empty()) bundle.binaries[hashes.second] = kernel->binary;
  }
  source_ = BundleSource(std::move(bundle));
  is_kept_ = true;
}

absl::Status Resolver::Ask(std::span<Entry* const> entries) {
  const int ordinal = entries.front()->key.problem.device;
  if (!devices_.contains(ordinal)) {
    HONE_ASSIGN_OR_RETURN(LocalDevice found, LocalDevice::Of(ordinal));
    devices_[ordinal] = std::move(found);
  }
  const LocalDevice& device = devices_.at(ordinal);
  const bool tunes = entries.front()->asks_for_tuning;
  const bool as_asked =
      tunes && entries.size() == 1 && misses_[KeyBesideM(*entries.front())] < kMaxSingleMisses;

  std::vector<SubjectKey> problems;
  for (const Entry* entry : entries) problems.emplace_back(entry->problem);
  absl::StatusOr<std::vector<v1::Choice>> found = source_->Lookup(device, problems, as_asked);
  if (has_own_store_ && absl::IsUnavailable(found.status()))
    return AskStore(device, entries, problems, found.status());
  // A user's bundle without this device is a mistake. Here it only means that nothing was tuned.
  if (is_kept_ && absl::IsNotFound(found.status())) {
    v1::Choice none;
    none.set_match(v1::MATCH_NONE);
    found = std::vector(entries.size(), none);
  }
  HONE_ASSIGN_OR_RETURN(std::vector<v1::Choice> choices, std::move(found));
  store_.reset();  // The daemon may change it.
  std::vector<SubjectKey> wanted;
  for (size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = *entries[i];
    // Only an older honed would serve it. A bundle's is run, since nothing could take its place.
    if (const char* fault = KernelFault(choices[i], entry.problem);
        fault != nullptr && !from_bundle_) {
      return absl::FailedPreconditionError(
          absl::StrCat("honed serves a kernel in which ", fault, "; upgrade it"));
    }
    HONE_ASSIGN_OR_RETURN(Answer answer, WithKernels(*source_, std::move(choices[i])));
    entry.SetAnswer(std::move(answer));
    if (!tunes || entry.is_tuned() || entry.answer.is_pending()) continue;
    const bool is_one_of_many = ++misses_[KeyBesideM(entry)] > kMaxSingleMisses;
    if (!as_asked) wanted.emplace_back(is_one_of_many ? Widened(entry.problem) : entry.problem);
  }
  if (!wanted.empty()) source_->Lookup(device, wanted, true).IgnoreError();
  return absl::OkStatus();
}

absl::StatusOr<const Kernel*> Resolver::Build(const Options& options, const Entry& entry) {
  const int ordinal = entry.key.problem.device;
  Kernel& kernel = built_[absl::StrCat(ordinal, " ", ToString(Widened(entry.problem)))];
  if (CheckServes(kernel.plan, entry.problem).ok()) return &kernel;
  HONE_ASSIGN_OR_RETURN(const LocalDevice device, LocalDevice::Of(ordinal));
  HONE_ASSIGN_OR_RETURN(kernel, BuildKernel(options.server, device, entry.problem));
  HONE_RETURN_IF_ERROR(CheckServes(kernel.plan, entry.problem));
  return &kernel;
}

absl::StatusOr<Answer> Resolver::AskOnce(const Options& options, int device, const KernelKey& key) {
  HONE_RETURN_IF_ERROR(Open(options));
  HONE_ASSIGN_OR_RETURN(const LocalDevice local, LocalDevice::Of(device));
  absl::StatusOr<std::vector<v1::Choice>> found = source_->Lookup(local, {key}, false);
  if (has_own_store_ && absl::IsUnavailable(found.status())) {
    absl::StatusOr<std::unique_ptr<Source>> store = StoreSource(DefaultDatabasePath());
    if (absl::IsNotFound(store.status())) return Answer();
    HONE_ASSIGN_OR_RETURN(source_, std::move(store));
    found = source_->Lookup(local, {key}, false);
  }
  HONE_RETURN_IF_ERROR(found.status());
  return WithKernels(*source_, std::move(found->front()));
}

// A miss stays pending, so that it reaches a daemon that starts later.
absl::Status Resolver::AskStore(const LocalDevice& device, std::span<Entry* const> entries,
                                const std::vector<SubjectKey>& problems,
                                const absl::Status& no_daemon) {
  if (!store_) store_ = StoreSource(DefaultDatabasePath());
  if (!store_->ok()) return absl::IsNotFound(store_->status()) ? no_daemon : store_->status();
  Source& store = ***store_;
  HONE_ASSIGN_OR_RETURN(std::vector<v1::Choice> choices, store.Lookup(device, problems, false));
  for (size_t i = 0; i < entries.size(); ++i) {
    HONE_ASSIGN_OR_RETURN(Answer answer, WithKernels(store, std::move(choices[i])));
    if (answer.kernel == nullptr) answer.failure = no_daemon;
    entries[i]->SetAnswer(std::move(answer));
  }
  return absl::OkStatus();
}

absl::StatusOr<Answer> Resolver::WithKernels(Source& source, v1::Choice choice) {
  Answer answer = {.choice = std::move(choice)};
  if (answer.choice.match() == v1::MATCH_NONE) return answer;
  HONE_ASSIGN_OR_RETURN(answer.kernel,
                        KernelOf(source, answer.choice.plan_hash(), answer.choice.binary_hash()));
  if (!answer.choice.has_alternative()) return answer;
  const v1::Alternative& alternative = answer.choice.alternative();
  HONE_ASSIGN_OR_RETURN(answer.alternative,
                        KernelOf(source, alternative.plan_hash(), alternative.binary_hash()));
  return answer;
}

absl::StatusOr<std::shared_ptr<const Kernel>> Resolver::KernelOf(Source& source,
                                                                 const std::string& plan_hash,
                                                                 const std::string& binary_hash) {
  std::shared_ptr<const Kernel>& known = kernels_[{plan_hash, binary_hash}];
  if (known == nullptr) {
    HONE_ASSIGN_OR_RETURN(Kernel kernel, source.Fetch(plan_hash, binary_hash));
    kernel.id = plan_hash + binary_hash;
    known = std::make_shared<const Kernel>(std::move(kernel));
  }
  return known;
}

}  // namespace hone::client
