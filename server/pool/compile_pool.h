// Compile workers, shared by all devices, with the database as their cache.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "hone/worker/worker.pb.h"
#include "server/pool/worker_slot.h"
#include "server/search/compiler.h"

namespace hone {

class Database;

class CompilePool final : public Compiler {
 public:
  struct Options {
    int workers = 1;
    absl::Duration timeout;
    absl::Duration idle_timeout;
    int64_t max_bytes = 0;  // Of one compiler.
  };

  // No compile runs while one of these exists.
  class Pause {
   public:
    // Waits for the running compiles, unless `stop` is requested.
    Pause(CompilePool& pool, const std::stop_token& stop);
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    CompilePool& pool_;
  };

  CompilePool(const Options& options, Database& database, Metrics& metrics);

  int workers() const override { return options_.workers; }
  std::shared_ptr<const Build> Start(worker::CompileRequest source, absl::string_view source_hash,
                                     const v1::Device& device, bool urgent) override;
  bool Has(const worker::CompileRequest& source, absl::string_view source_hash,
           const v1::Device& device) override;
  bool Await(absl::FunctionRef<bool()> ready, absl::Duration timeout,
             const std::stop_token& stop) override;

 private:
  struct QueuedBuild : Build {
    std::string key;
    worker::Request request;
  };

  void Work(const std::stop_token& stop);
  std::shared_ptr<QueuedBuild> Take(const std::stop_token& stop);
  absl::StatusOr<worker::CompileReply> Compile(const QueuedBuild& build, WorkerSlot& worker,
                                               const std::stop_token& stop);

  const Options options_;
  Database& database_;
  Metrics& metrics_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::string> queue_;  // Keys of `unfinished_`.
  absl::flat_hash_map<std::string, std::weak_ptr<QueuedBuild>> unfinished_;  // Queued or running.
  int running_ = 0;
  int pauses_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace hone
