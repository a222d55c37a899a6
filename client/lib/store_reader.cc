#include "client/lib/store_reader.h"

#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "kernels/runtime/choice/choice_index.h"
#include "kernels/runtime/plan/call.h"
#include "support/status.h"
#include "tuning_db/database.h"

namespace hone::client {
namespace {

class FromStore final : public Source {
 public:
  explicit FromStore(std::filesystem::path path) : path_(std::move(path)) {}

  absl::Status Load() {
    if (struct stat file = {};
        stat(path_.c_str(), &file) == 0 && file.st_uid != geteuid() && file.st_uid != 0) {
      return absl::PermissionDeniedError(absl::StrCat(
          path_.string(), " belongs to another user, whose code this program would run"));
    }
    HONE_ASSIGN_OR_RETURN(const auto database, Database::OpenToRead(path_));
    HONE_ASSIGN_OR_RETURN(const std::set<std::string> keys, database->AddTo(index_));
    for (const std::string& key : keys) {
      for (const auto& [id, choice] : index_.List(key, /*after_id=*/0, /*count=*/1))
        classes_.emplace(key, choice.device_class());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<v1::Choice>> Lookup(const LocalDevice& device,
                                                 const std::vector<SubjectKey>& problems,
                                                 bool /*tune_on_miss*/) override {
    const v1::DeviceClass* const known = device.BestOf(classes_);
    v1::Choice none;
    none.set_match(v1::MATCH_NONE);
    if (known == nullptr) return std::vector(problems.size(), none);
    std::vector<v1::Choice> choices;
    for (const SubjectKey& problem : problems) {
      v1::Choice choice = index_.Find(*known, problem, kPlanVersion);
      // Only a daemon can renew it.
      choices.push_back(choice.withdrawn().empty() ? std::move(choice) : none);
    }
    return choices;
  }

  absl::StatusOr<Kernel> Fetch(const std::string& plan_hash,
                               const std::string& binary_hash) override {
    HONE_ASSIGN_OR_RETURN(const auto database, Database::OpenToRead(path_));
    Kernel kernel;
    HONE_ASSIGN_OR_RETURN(const std::string plan, database->File(FileKind::kPlan, plan_hash));
    kernel.plan.ParseFromString(plan);  // The index has read the same bytes.
    if (binary_hash.empty()) return kernel;
    HONE_ASSIGN_OR_RETURN(kernel.binary, database->File(FileKind::kBinary, binary_hash));
    return kernel;
  }

 private:
  const std::filesystem::path path_;
  ChoiceIndex index_;
  std::map<std::string, v1::DeviceClass> classes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Source>> StoreSource(const std::filesystem::path& path) {
  auto source = std::make_unique<FromStore>(path);
  HONE_RETURN_IF_ERROR(source->Load());
  return source;
}

}  // namespace hone::client
