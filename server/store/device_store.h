#pragma once

#include "kernels/runtime/plan/call.h"
#include "server/search/store.h"
#include "server/store/catalog.h"

namespace hone {

// The catalog and the database, as one device's searches see them.
class DeviceStore final : public Store {
 public:
  DeviceStore(const v1::Device& device, Catalog& catalog, Database& database)
      : device_(device), catalog_(catalog), database_(database) {}

  v1::Environment EnvironmentOf(absl::string_view family) const override {
    return catalog_.EnvironmentOf(device_, family);
  }
  absl::StatusOr<std::vector<StoredTrial>> Trials(const SubjectKey& key) override {
    return database_.Trials(KeyOf(device_, key));
  }
  absl::Status AddTrial(const SubjectKey& key, const v1::Trial& trial,
                        const v1::Job& job) override {
    return database_.AddTrial(KeyOf(device_, key), trial, job);
  }
  v1::Choice Lookup(const SubjectKey& key) const override {
    return catalog_.Lookup(device_, key, kPlanVersion);
  }
  std::vector<v1::Choice> Nearest(const SubjectKey& key, size_t count) const override {
    if (key.problem() == nullptr) return {};
    const ChoiceIndex& index = catalog_.index();
    std::vector<v1::Choice> choices = index.Nearest(device_.device_class(), *key.problem(), count);
    if (auto twin = index.WithOtherEpilogue(device_.device_class(), *key.problem()))
      choices.insert(choices.begin(), *std::move(twin));
    return choices;
  }
  absl::StatusOr<std::optional<v1::Choice>> Settled(const SubjectKey& key,
                                                    const v1::Job& job) const override {
    return catalog_.Settled(device_, key, job.options(), job.caller());
  }
  absl::StatusOr<bool> IsRevoked(const SubjectKey& key, const v1::Config& config) const override {
    return catalog_.IsRevoked(device_, key, config);
  }
  absl::Status Retract(const SubjectKey& key, const v1::Config& config) override {
    return catalog_.Retract(device_, key, config);
  }
  absl::StatusOr<v1::Choice> Add(const SubjectKey& key, v1::Choice choice,
                                 const ChoiceFiles& files) override {
    return catalog_.Add(device_, key, std::move(choice), files);
  }

 private:
  const v1::Device& device_;
  Catalog& catalog_;
  Database& database_;
};

}  // namespace hone
