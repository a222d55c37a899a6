#include "server/store/uploads.h"

#include <sys/stat.h>

#include <set>

#include "absl/time/clock.h"
#include "kernels/user/kernel.h"
#include "kernels/user/kernel_file.h"
#include "server/subjects/product_subject.h"
#include "support/files.h"
#include "support/status.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

constexpr absl::Duration kTimeToBegin = absl::Minutes(1);

// Its `file` is where it belongs in the folder, by its hash.
absl::StatusOr<std::shared_ptr<const SentKernel>> Read(const std::filesystem::path& from,
                                                       const std::filesystem::path& folder) {
  std::string hash;
  HONE_ASSIGN_OR_RETURN(user::Kernel kernel, user::ReadSerialised(from, &hash));
  if (!user::Kernel::GetReflection()->GetUnknownFields(kernel).empty())
    return InvalidArgument("the kernel is one of a newer hone; upgrade honed");
  HONE_RETURN_IF_ERROR(user::Validate(kernel));
  return SentKernel::Of(std::move(kernel), folder / hash);
}

}  // namespace

Uploads::Uploads(const std::filesystem::path& database_path, Database& database, int64_t max_bytes)
    : folder_(std::filesystem::absolute(database_path).string() + "-kernels"),
      database_(database),
      max_bytes_(max_bytes) {}

Uploads::~Uploads() {
  entries_.clear();
  Sweep();
}

absl::StatusOr<v1::Kernel> Uploads::Add(absl::FunctionRef<std::optional<std::string>()> next) {
  HONE_ASSIGN_OR_RETURN(TemporaryFile partial, TemporaryFile::Create(folder_));
  int64_t bytes = 0;
  while (const std::optional<std::string> block = next()) {
    if ((bytes += std::ssize(*block)) > user::kMaxKernelBytes)
      return ResourceExhausted("the kernel has more than ", user::kMaxKernelBytes >> 20, " MiB");
    HONE_RETURN_IF_ERROR(partial.Append(*block));
  }
  HONE_ASSIGN_OR_RETURN(const std::shared_ptr<const SentKernel> kernel,
                        Read(partial.path(), folder_));
  v1::Kernel sent;
  sent.set_name(kernel->name);
  sent.set_upload(kernel->file.filename());

  const std::lock_guard lock(mutex_);
  const int64_t kept_bytes = RemoveUnused();
  if (!entries_.contains(sent.upload())) {
    if (kept_bytes + bytes > max_bytes_) {
      return ResourceExhausted("the kernels of unfinished jobs would take more than ",
                               max_bytes_ >> 20, " MiB; wait, or raise honed's --max-store-mib");
    }
    mkdir(folder_.c_str(), S_IRWXU);
    HONE_RETURN_IF_ERROR(partial.RenameTo(kernel->file, /*awaits_disk=*/false));
  }
  entries_.try_emplace(sent.upload(), Entry{kernel}).first->second.sent = absl::Now();
  return sent;
}

absl::StatusOr<SharedSubject> Uploads::Open(const v1::Problem& message) {
  HONE_ASSIGN_OR_RETURN(const SubjectKey key, KeyFromProto(message));
  if (key.problem() != nullptr) return SubjectOf(*key.problem());
  const std::lock_guard lock(mutex_);
  HONE_ASSIGN_OR_RETURN(std::shared_ptr<const SentKernel> kernel, Find(key.upload()));
  if (kernel->name != key.kernel()->name)
    return InvalidArgument("kernel: its upload is that of ", kernel->name);
  return std::make_shared<const KernelSubject>(std::move(kernel), *key.kernel());
}

void Uploads::Sweep() {
  const std::lock_guard lock(mutex_);
  RemoveUnused();
}

absl::StatusOr<std::shared_ptr<const SentKernel>> Uploads::Find(const std::string& upload) {
  if (const auto known = entries_.find(upload); known != entries_.end())
    return known->second.kernel;
  const std::filesystem::path file = folder_ / upload;
  const absl::StatusOr<std::shared_ptr<const SentKernel>> kernel = Read(file, folder_);
  if (!kernel.ok() || (*kernel)->file != file) {
    return absl::FailedPreconditionError(
        "kernel: honed does not have its source; send it first, as `hone tune --kernel` does");
  }
  return (entries_[upload] = {*kernel}).kernel;
}

int64_t Uploads::RemoveUnused() {
  std::erase_if(entries_, [now = absl::Now()](const auto& each) {
    return each.second.kernel.use_count() == 1 && now - each.second.sent > kTimeToBegin;
  });
  std::error_code error;
  if (!std::filesystem::exists(folder_, error)) return 0;
  const absl::StatusOr<std::vector<v1::Job>> jobs = database_.Jobs();
  if (!jobs.ok()) return 0;
  std::set<std::string> needed;
  for (const v1::Job& job : *jobs) needed.insert(job.problem().kernel().upload());
  int64_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder_, error)) {
    const std::string upload = file.path().filename();
    if (entries_.contains(upload) || needed.contains(upload)) {
      bytes += static_cast<int64_t>(file.file_size(error));
    } else {
      std::filesystem::remove(file, error);
    }
  }
  std::filesystem::remove(folder_, error);  // Only if it is empty.
  return bytes;
}

}  // namespace hone
