#include "server/pool/compile_pool.h"

#include <algorithm>

#include "server/telemetry/elapsed_time.h"
#include "support/sha256.h"
#include "support/status.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

// Adding a longer wait to the clock could overflow.
auto BoundedWait(absl::Duration timeout) {
  return absl::ToChronoMicroseconds(std::min(timeout, absl::Hours(24 * 365)));
}

std::string BuildKey(const worker::CompileRequest& source, absl::string_view source_hash,
                     const v1::Device& device) {
  return Sha256Hex(absl::StrCat(device.device_class().arch(), "\n", device.environment().compiler(),
                                "\n", source_hash, "\n",
                                source.has_user() ? source.SerializeAsString() : source.source()));
}

}  // namespace

CompilePool::Pause::Pause(CompilePool& pool, const std::stop_token& stop) : pool_(pool) {
  std::unique_lock lock(pool_.mutex_);
  ++pool_.pauses_;
  pool_.changed_.wait(lock, stop, [this] { return pool_.running_ == 0; });
}

CompilePool::Pause::~Pause() {
  const std::lock_guard lock(pool_.mutex_);
  --pool_.pauses_;
  pool_.changed_.notify_all();
}

CompilePool::CompilePool(const Options& options, Database& database, Metrics& metrics)
    : options_(options), database_(database), metrics_(metrics) {
  for (int i = 0; i < options_.workers; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
  }
}

std::shared_ptr<const Build> CompilePool::Start(worker::CompileRequest source,
                                                absl::string_view source_hash,
                                                const v1::Device& device, bool urgent) {
  auto build = std::make_shared<QueuedBuild>();
  build->key = BuildKey(source, source_hash, device);

  // The cache is read under the lock, so that no build can finish unseen between the two looks.
  const std::lock_guard lock(mutex_);
  const auto known = unfinished_.find(build->key);
  if (known == unfinished_.end()) {
    build->result = database_.Build(build->key);
    build->done = build->result.ok();
    if (build->done) return build;
    queue_.insert(urgent ? queue_.begin() : queue_.end(), build->key);
  } else if (std::shared_ptr<QueuedBuild> twin = known->second.lock()) {
    return twin;
  }
  *build->request.mutable_compile() = std::move(source);
  build->request.mutable_compile()->set_arch(device.device_class().arch());
  build->request.mutable_compile()->set_max_bytes(options_.max_bytes);
  unfinished_[build->key] = build;
  changed_.notify_all();
  return build;
}

bool CompilePool::Has(const worker::CompileRequest& source, absl::string_view source_hash,
                      const v1::Device& device) {
  const std::string key = BuildKey(source, source_hash, device);
  const std::lock_guard lock(mutex_);
  const auto known = unfinished_.find(key);
  return known == unfinished_.end() ? database_.Build(key).ok() : !known->second.expired();
}

bool CompilePool::Await(absl::FunctionRef<bool()> ready, absl::Duration timeout,
                        const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, stop, BoundedWait(timeout), ready);
}

void CompilePool::Work(const std::stop_token& stop) {
  WorkerSlot worker(kCompileRole, metrics_);
  while (!stop.stop_requested()) {
    const std::shared_ptr<QueuedBuild> build = Take(stop);
    if (build == nullptr) {
      worker.Release();
      continue;
    }
    build->result = Compile(*build, worker, stop);
    const std::lock_guard lock(mutex_);
    build->done = true;
    unfinished_.erase(build->key);
    --running_;
    changed_.notify_all();
  }
}

// Null once the thread has been idle for long, or is to stop.
std::shared_ptr<CompilePool::QueuedBuild> CompilePool::Take(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait_for(lock, stop, BoundedWait(options_.idle_timeout),
                           [this] { return !queue_.empty() && pauses_ == 0; })) {
    const std::string key = std::move(queue_.front());
    queue_.pop_front();
    if (std::shared_ptr<QueuedBuild> build = unfinished_.at(key).lock()) {
      ++running_;
      return build;
    }
    unfinished_.erase(key);
  }
  return nullptr;
}

absl::StatusOr<worker::CompileReply> CompilePool::Compile(const QueuedBuild& build,
                                                          WorkerSlot& worker,
                                                          const std::stop_token& stop) {
  const ElapsedTime elapsed;
  HONE_ASSIGN_OR_RETURN(worker::Reply reply, worker.Call(build.request, options_.timeout, stop));
  metrics_.CountCompile(elapsed.Read());
  if (!reply.compile().binary().empty()) {
    HONE_RETURN_IF_ERROR(database_.AddBuild(build.key, reply.compile()));
  }
  return std::move(*reply.mutable_compile());
}

}  // namespace hone
