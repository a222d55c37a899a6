#include "client/lib/dispatcher.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "client/lib/connection.h"
#include "client/lib/overlap.h"
#include "support/defaults.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::client {
namespace {

using Clock = std::chrono::steady_clock;

// From here up, an address's alignment costs no kernel any speed.
constexpr int kFullSpeedAlignBytes = 16;

constexpr std::chrono::milliseconds kRetryInterval(500);

Options WithDefaults(Options options) {
  if (options.bundle.empty() && options.server.empty()) options.bundle = Variable("HONE_BUNDLE");
  options.server = NamedServer(options.server);
  return options;
}

absl::Status BindOperands(const Entry& entry, const Call& given, hone::Call& call) {
  static_assert(std::size(Call{}.operands) == kMaxOperands - kOperandD - 1);
  const auto bind = [&call](size_t index, const void* data) {
    call.tensors[index].address = reinterpret_cast<Address>(data);
  };
  bind(kOperandA, given.a);
  bind(kOperandB, given.b);
  bind(kOperandD, given.d);
  const auto& graph = *entry.problem.epilogue;
  if ((given.alpha != 1 && !graph.Uses(epilogue::Op::kAlpha)) ||
      (given.beta != 0 && !graph.Uses(epilogue::Op::kBeta))) {
    return InvalidArgument("the epilogue would ignore alpha or beta; use one such as \"linear\"");
  }
  const std::span specs(entry.operands);
  const std::span named = specs.subspan(kOperandD + 1);
  for (const Operand& operand : given.operands) {
    if (operand.name.empty()) continue;
    const auto spec = std::ranges::find(named, operand.name, &OperandSpec::name);
    if (spec == named.end()) {
      return InvalidArgument("the problem has no operand ", Quoted(std::string(operand.name)));
    }
    bind(&*spec - specs.data(), operand.data);
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    const Address address = call.tensors[i].address;
    const Matrix& matrix = specs[i].matrix;
    // Where an empty A lies must not make the call a less aligned problem.
    if (matrix.rows == 0 && entry.problem.gathers) bind(i, nullptr);
    if (matrix.rows * matrix.columns == 0) continue;
    if (address == 0) return InvalidArgument(specs[i].name, " is missing; give its address");
    if (address % SizeBytes(matrix.type) != 0) {
      return InvalidArgument(specs[i].name, " is not aligned to its elements");
    }
  }
  return CheckNoOverlap(specs, call);
}

int AlignmentOf(const Entry& entry, const hone::Call& call) {
  Address bits = entry.problem.align_bytes;
  for (size_t i = 0; i < entry.operands.size(); ++i) bits |= call.tensors[i].address;
  return 1 << std::countr_zero(bits);
}

absl::Status Launch(const Route& route, hone::Call& call, const Call& given) {
  const int64_t bytes = route.launcher->ScratchBytes(call);
  if (bytes == 0) return route.launcher->Launch(call, given.stream);
  if (given.allocator == nullptr) {
    HONE_ASSIGN_OR_RETURN(call.scratch, route.driver->AllocateOn(given.stream, bytes));
    absl::Status status = route.launcher->Launch(call, given.stream);
    route.driver->FreeOn(given.stream, call.scratch);
    return status;
  }
  void* const scratch = given.allocator->Allocate(bytes, given.stream);
  if (scratch == nullptr) {
    return ResourceExhausted("the allocator has no ", WithCommas(bytes), " bytes of scratch");
  }
  call.scratch = reinterpret_cast<Address>(scratch);
  absl::Status status = call.scratch % 256 == 0
                            ? route.launcher->Launch(call, given.stream)
                            : InvalidArgument("the allocator's memory is not aligned to 256 bytes");
  given.allocator->Free(scratch, given.stream);
  return status;
}

// A reduction of nothing still has a result.
bool WritesAnything(const Entry& entry) {
  return std::ranges::any_of(entry.operands, [](const OperandSpec& each) {
    return each.is_output && each.matrix.rows * each.matrix.columns > 0;
  });
}

bool SameAnswer(const Answer& a, const Answer& b) {
  return a.failure == b.failure && a.choice.match() == b.choice.match() && a.kernel == b.kernel &&
         a.choice.unix_ms() == b.choice.unix_ms() && a.choice.stale() == b.choice.stale() &&
         a.choice.pinned() == b.choice.pinned();
}

}  // namespace

Dispatcher::Dispatcher(Options options, SharedLoader loader)
    : options_(WithDefaults(std::move(options))), loader_(std::move(loader)) {}

const Entry* Dispatcher::Known(const Key& key) const {
  const Entry* const entry = table_.Find(key);
  const bool is_due =
      entry != nullptr && entry->is_pending && Clock::now() >= entry->next_try.load();
  return is_due ? nullptr : entry;
}

absl::StatusOr<const Entry*> Dispatcher::Find(const Key& key, bool asks_for_tuning) {
  if (const Entry* known = Known(key)) return known;
  const Entry* const pending = table_.Find(key);
  // Until this thread has its answer, the others go on with what there is.
  if (pending != nullptr) pending->next_try = Clock::now() + kRetryInterval;
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Entry> made, Entry::Make(key));
  Entry* const entry = made.get();
  entry->asks_for_tuning = asks_for_tuning && WritesAnything(*entry);

  Writer& writer = writer_.Get();
  const std::lock_guard lock(writer.mutex);
  if (const Entry* known = table_.Find(key); known != pending) return known;
  // A program may have hundreds of problems, so while the daemon is away they take one try in all.
  if (pending != nullptr && Clock::now() < writer.next_try) return pending;
  HONE_RETURN_IF_ERROR(writer.resolver.Open(options_));
  const absl::Status status = writer.resolver.Ask({&entry, 1});
  entry->next_try = Clock::now() + kRetryInterval;
  if (!status.ok()) entry->SetAnswer({.failure = status});
  const bool failed = !entry->answer.failure.ok();
  writer.next_try = failed ? entry->next_try.load() : Clock::time_point();
  if (pending != nullptr && entry->is_pending) return pending;
  ++lookups_;
  if (failed) ++failed_lookups_;
  NoteAnswer(writer, *entry);
  table_.Put(writer.entries.emplace_back(std::move(made)).get());
  return entry;
}

void Dispatcher::NoteAnswer(Writer& writer, const Entry& entry) {
  const Answer& answer = entry.answer;
  if (answer.kernel != nullptr && !answer.choice.withdrawn().empty()) {
    Tell(writer, "bundle",
         absl::StrCat("the bundle ", options_.bundle, " is an older hone's, and in its kernel for ",
                      ToString(entry.problem), " ", answer.choice.withdrawn(),
                      "; `hone import` and then `hone export` renew it"));
  }
  // A host need not have a daemon.
  if (answer.failure.ok() || (options_.server.empty() && absl::IsUnavailable(answer.failure)))
    return;
  const bool is_away = answer.is_pending();
  Tell(writer, is_away ? "away" : absl::StatusCodeToString(answer.failure.code()),
       absl::StrCat("running without tuned kernels", is_away ? " for now: " : ": ",
                    answer.failure.message()));
}

void Dispatcher::Tell(Writer& writer, const std::string& topic, std::string notice) {
  if (!writer.told.insert(topic).second) return;
  writer.notices.push_back(std::move(notice));
  has_notices_ = true;
}

std::vector<std::string> Dispatcher::TakeNotices() {
  Writer& writer = writer_.Get();
  const std::lock_guard lock(writer.mutex);
  has_notices_ = false;
  return std::exchange(writer.notices, {});
}

absl::StatusOr<const Route*> Dispatcher::RouteOf(const Entry& entry) {
  if (const Route* route = entry.route.load(std::memory_order_acquire)) return route;
  Writer& writer = writer_.Get();
  const std::lock_guard lock(writer.mutex);
  if (entry.route == nullptr) {
    HONE_ASSIGN_OR_RETURN(entry.route,
                          writer.router.RouteFor(loader_->Get(), entry, !options_.bundle.empty()));
  }
  return entry.route.load();
}

absl::StatusOr<const Route*> Dispatcher::BuiltRouteOf(const Entry& entry) {
  Writer& writer = writer_.Get();
  const std::lock_guard lock(writer.mutex);
  if (const Route* const refused = entry.route; refused->may_build) {
    HONE_ASSIGN_OR_RETURN(entry.route,
                          writer.router.RouteTo(loader_->Get(), entry, *refused,
                                                writer.resolver.Build(options_, entry)));
  }
  return entry.route.load();
}

// A problem takes its addresses to be fully aligned. Most kernels need far less; where this one
// needs more than the call has, the call is another problem.
absl::StatusOr<const Entry*> Dispatcher::EntryOf(const Entry& entry, const hone::Call& call) {
  const int align_bytes = AlignmentOf(entry, call);
  if (align_bytes == entry.problem.align_bytes) return &entry;
  if (entry.is_tuned()) {
    HONE_ASSIGN_OR_RETURN(const Route* route, RouteOf(entry));
    if (route->launcher != nullptr && !route->is_fallback &&
        MeetsConditions(route->launcher->plan(), call)) {
      return &entry;
    }
  }
  Key key = {entry.key.problem, align_bytes};
  for (size_t i = 0; align_bytes < kFullSpeedAlignBytes && i < entry.operands.size(); ++i)
    key.own_align_bytes[i] = 1 << std::countr_zero(call.tensors[i].address | kFullSpeedAlignBytes);
  const bool is_worth_tuning = entry.is_tuned() || align_bytes < kFullSpeedAlignBytes;
  return Find(key, options_.tune_on_miss && is_worth_tuning);
}

bool Dispatcher::BeatsBaseline(const Entry& entry) {
  const Route* route = entry.is_tuned() ? RouteOf(entry).value_or(nullptr) : nullptr;
  return route != nullptr && route->beats_baseline;
}

absl::Status Dispatcher::Matmul(const Entry& entry, const Call& given) {
  if (!WritesAnything(entry)) return absl::OkStatus();
  hone::Call call = entry.call;
  call.alpha = given.alpha;
  call.beta = given.beta;
  HONE_RETURN_IF_ERROR(BindOperands(entry, given, call));
  HONE_ASSIGN_OR_RETURN(const Entry* const own, EntryOf(entry, call));
  HONE_ASSIGN_OR_RETURN(const Route* route, RouteOf(*own));
  if (route->launcher == nullptr && route->may_build && entry.asks_for_tuning) {
    HONE_ASSIGN_OR_RETURN(route, BuiltRouteOf(*own));
  }
  if (route->launcher == nullptr) {
    ++refusals_;
    return route->refusal;
  }
  ++(route->is_fallback ? fallbacks_ : hits_);
  return Launch(*route, call, given);
}

absl::Status Dispatcher::Await(int device, void* stream) {
  HONE_ASSIGN_OR_RETURN(const Loader::Device* opened, loader_->Get().Open(device));
  return opened->gpu->Await(stream);
}

absl::Status Dispatcher::Refresh() {
  Writer& writer = writer_.Get();
  const std::lock_guard lock(writer.mutex);
  writer.resolver.Reopen();
  HONE_RETURN_IF_ERROR(writer.resolver.Open(options_));
  std::vector<std::unique_ptr<Entry>> fresh;
  std::map<std::pair<int, bool>, std::vector<Entry*>> questions;
  for (const Entry* old : table_.All()) {
    HONE_ASSIGN_OR_RETURN(fresh.emplace_back(), Entry::Make(old->key));
    fresh.back()->asks_for_tuning = old->asks_for_tuning;
    questions[{old->key.problem.device, old->asks_for_tuning}].push_back(fresh.back().get());
  }
  for (const auto& [kind, entries] : questions) {
    // A device that the source lacks must not hold back the others.
    const absl::Status status = writer.resolver.Ask(entries);
    lookups_ += std::ssize(entries);
    if (!status.ok()) failed_lookups_ += std::ssize(entries);
    if (!absl::IsNotFound(status)) HONE_RETURN_IF_ERROR(status);
    if (status.ok()) continue;
    for (Entry* entry : entries) entry->SetAnswer({.failure = status});
  }
  for (std::unique_ptr<Entry>& entry : fresh) {
    if (SameAnswer(entry->answer, table_.Find(entry->key)->answer)) continue;
    NoteAnswer(writer, *entry);
    table_.Put(writer.entries.emplace_back(std::move(entry)).get());
  }
  return absl::OkStatus();
}

void Dispatcher::RetryNow() {
  Writer& writer = writer_.Get();
  const std::lock_guard lock(writer.mutex);
  writer.next_try = {};
  for (const Entry* entry : table_.All()) entry->next_try = writer.next_try;
}

void Dispatcher::KeepToKnownChoices() {
  Writer& writer = writer_.Get();
  const std::lock_guard lock(writer.mutex);
  writer.resolver.KeepTo(table_.All());
}

Counts Dispatcher::counts() const {
  return {hits_, fallbacks_, refusals_, lookups_, failed_lookups_};
}

}  // namespace hone::client
