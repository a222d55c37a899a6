#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "client/lib/entry.h"
#include "client/lib/source.h"

namespace hone::client {

// Gets entries their answers. Not thread-safe.
class Resolver {
 public:
  // The next Ask() reads the bundle or the store anew, or tries the daemon even if it has just
  // failed.
  void Reopen() {
    source_ = nullptr;
    store_.reset();
  }

  // Until Reopen(), the choices that these entries have are the only source.
  void KeepTo(std::span<const Entry* const> entries);

  // Fails only for a bundle that cannot be read, where falling back would hide the mistake.
  absl::Status Open(const Options& options);

  // The entries have one device, and agree in `asks_for_tuning`.
  absl::Status Ask(std::span<Entry* const> entries);

  // An untuned kernel, for an entry that Ask() has found no choice for. It waits for the daemon to
  // build one, unless that of a nearby M serves.
  absl::StatusOr<const Kernel*> Build(const Options& options, const Entry& entry);

  // For a new resolver: the choice of a user's kernel, from the daemon, the bundle or the store.
  absl::StatusOr<Answer> AskOnce(const Options& options, int device, const KernelKey& key);

 private:
  absl::Status AskStore(const LocalDevice& device, std::span<Entry* const> entries,
                        const std::vector<SubjectKey>& problems, const absl::Status& no_daemon);
  absl::StatusOr<Answer> WithKernels(Source& source, v1::Choice choice);
  absl::StatusOr<std::shared_ptr<const Kernel>> KernelOf(Source& source,
                                                         const std::string& plan_hash,
                                                         const std::string& binary_hash);

  std::unique_ptr<Source> source_;
  bool from_bundle_ = false;
  bool is_kept_ = false;        // Whether KeepTo has replaced the source.
  bool has_own_store_ = false;  // Neither a server nor a bundle is named.
  std::optional<absl::StatusOr<std::unique_ptr<Source>>> store_;  // While no daemon answers.
  std::map<int, LocalDevice> devices_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const Kernel>> kernels_;
  std::map<std::string, int> misses_;    // By all of a problem but its M.
  std::map<std::string, Kernel> built_;  // By the device and the range.
};

}  // namespace hone::client
