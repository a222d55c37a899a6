// The kernels that users have sent, for as long as jobs need them.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "server/subjects/kernel_subject.h"

namespace hone {

class Database;

// Each is a private file in a folder beside the database, so that its job can be resumed.
// Thread-safe.
class Uploads {
 public:
  Uploads(const std::filesystem::path& database_path, Database& database, int64_t max_bytes);
  Uploads(const Uploads&) = delete;
  Uploads& operator=(const Uploads&) = delete;
  ~Uploads();

  // `next` gives the blocks of a serialised user::Kernel, and then nothing.
  absl::StatusOr<v1::Kernel> Add(absl::FunctionRef<std::optional<std::string>()> next);

  // The subject of a job or a request. A product needs no upload.
  absl::StatusOr<SharedSubject> Open(const v1::Problem& message);

  // Removes those that no job needs, unless they were sent just now.
  void Sweep();

 private:
  struct Entry {
    std::shared_ptr<const SentKernel> kernel;
    absl::Time sent = absl::InfinitePast();
  };

  // These need `mutex_`. The first returns the bytes of the files that it keeps.
  int64_t RemoveUnused();
  absl::StatusOr<std::shared_ptr<const SentKernel>> Find(const std::string& upload);

  const std::filesystem::path folder_;
  Database& database_;
  const int64_t max_bytes_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace hone
