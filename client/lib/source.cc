#include "client/lib/source.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/time/clock.h"
#include "client/lib/connection.h"
#include "kernels/runtime/choice/choice_index.h"
#include "kernels/runtime/drivers/device_class.h"
#include "kernels/runtime/plan/call.h"
#include "kernels/runtime/plan/plan_builder.h"
#include "support/sha256.h"
#include "support/status.h"
#include "support/uuid.h"

namespace hone::client {
namespace {

constexpr Patience kPatience = {
    .for_connection = absl::Milliseconds(500), .retries = false, .for_answer = absl::Seconds(1)};
// After a failure, the daemon is left alone for this many times as long as the failure took.
constexpr int kRestFactor = 100;

class Daemon final : public Source {
 public:
  explicit Daemon(std::string server) : server_(std::move(server)) {}

  absl::StatusOr<std::vector<v1::Choice>> Lookup(const LocalDevice& device,
                                                 const std::vector<SubjectKey>& problems,
                                                 bool tune_on_miss) override {
    const absl::Time began = absl::Now();
    if (began < rest_end_) return failure_;
    const bool was_connected = connection_ != nullptr;
    absl::StatusOr<std::vector<v1::Choice>> choices = Ask(device, problems, tune_on_miss);
    if (was_connected && absl::IsUnavailable(choices.status())) {
      connection_ = nullptr;  // The daemon may have been restarted.
      choices = Ask(device, problems, tune_on_miss);
    }
    if (choices.ok()) return choices;
    connection_ = nullptr;
    failure_ = choices.status();
    const absl::Duration took = absl::Now() - began;
    if (took >= kPatience.for_connection) rest_end_ = began + kRestFactor * took;
    return failure_;
  }

  absl::StatusOr<Kernel> Fetch(const std::string& plan_hash,
                               const std::string& binary_hash) override {
    HONE_RETURN_IF_ERROR(Connect());
    Kernel kernel;
    HONE_ASSIGN_OR_RETURN(kernel.plan, connection_->FetchPlan(plan_hash));
    if (binary_hash.empty()) return kernel;
    HONE_ASSIGN_OR_RETURN(kernel.binary, connection_->FetchBinary(binary_hash));
    return kernel;
  }

 private:
  absl::Status Connect() {
    if (connection_ != nullptr) return absl::OkStatus();
    HONE_ASSIGN_OR_RETURN(const Credentials credentials, ReadCredentials({}));
    HONE_ASSIGN_OR_RETURN(connection_, Connection::Open(server_, credentials, kPatience));
    ids_.clear();
    may_tune_ = true;
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<v1::Choice>> Ask(const LocalDevice& device,
                                              const std::vector<SubjectKey>& problems,
                                              bool tune_on_miss) {
    HONE_RETURN_IF_ERROR(Connect());
    std::string& id = ids_[device.uuid];
    if (id.empty()) {
      HONE_ASSIGN_OR_RETURN(id, DaemonsIdOf(device, *connection_));
    }
    v1::LookupRequest request;
    for (const SubjectKey& problem : problems) *request.add_problems() = ToProto(problem);
    request.set_device(id);
    request.set_plan_version(kPlanVersion);
    request.set_tune_on_miss(tune_on_miss && may_tune_);
    absl::StatusOr<std::vector<v1::Choice>> choices = connection_->Lookup(request);
    if (!request.tune_on_miss() || !absl::IsPermissionDenied(choices.status())) return choices;
    may_tune_ = false;
    return Ask(device, problems, false);
  }

  const std::string server_;
  std::unique_ptr<Connection> connection_;
  std::map<std::string, std::string> ids_;  // By UUID.
  bool may_tune_ = true;
  absl::Status failure_;
  absl::Time rest_end_ = absl::InfinitePast();
};

class FromBundle final : public Source {
 public:
  explicit FromBundle(Bundle bundle) : bundle_(std::move(bundle)) {
    AddToIndex(bundle_, index_);
    for (const v1::Choice& choice : std::exchange(bundle_.choices, {})) {
      classes_.try_emplace(KeyOf(choice.device_class()), choice.device_class());
    }
  }

  absl::StatusOr<std::vector<v1::Choice>> Lookup(const LocalDevice& device,
                                                 const std::vector<SubjectKey>& problems,
                                                 bool /*tune_on_miss*/) override {
    const v1::DeviceClass* const known = device.BestOf(classes_);
    if (known == nullptr) {
      return absl::NotFoundError("the bundle has no choice for a device like this one, " +
                                 KeyOf(device.device_class));
    }
    std::vector<v1::Choice> choices;
    for (const SubjectKey& problem : problems) {
      choices.push_back(index_.Find(*known, problem, kPlanVersion));
    }
    return choices;
  }

  // ParseBundle has checked that a choice's files are there and readable.
  absl::StatusOr<Kernel> Fetch(const std::string& plan_hash,
                               const std::string& binary_hash) override {
    Kernel kernel = {.binary = binary_hash.empty() ? "" : bundle_.binaries.at(binary_hash)};
    kernel.plan.ParseFromString(bundle_.plans.at(plan_hash));
    return kernel;
  }

 private:
  Bundle bundle_;
  ChoiceIndex index_;
  std::map<std::string, v1::DeviceClass> classes_;
};

}  // namespace

absl::StatusOr<LocalDevice> LocalDevice::Of(int ordinal) {
  if (ordinal == kCpu) return LocalDevice{.device_class = HostClass()};
  HONE_ASSIGN_OR_RETURN(const Gpu gpu, FindGpu(absl::StrCat(ordinal)));
  return LocalDevice{gpu.uuid, ClassOf(gpu)};
}

bool LocalDevice::Runs(const v1::DeviceClass& other) const {
  return uuid.empty() ? other.arch() == device_class.arch() : KeyOf(other) == KeyOf(device_class);
}

const v1::DeviceClass* LocalDevice::BestOf(
    const std::map<std::string, v1::DeviceClass>& classes) const {
  auto known = classes.find(KeyOf(device_class));
  if (known == classes.end())
    known = std::ranges::find_if(classes, [this](const auto& each) { return Runs(each.second); });
  return known == classes.end() ? nullptr : &known->second;
}

std::unique_ptr<Source> DaemonSource(std::string server) {
  return std::make_unique<Daemon>(std::move(server));
}

absl::StatusOr<std::unique_ptr<Source>> BundleSource(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(Bundle bundle, ReadBundle(path));
  return BundleSource(std::move(bundle));
}

std::unique_ptr<Source> BundleSource(Bundle bundle) {
  return std::make_unique<FromBundle>(std::move(bundle));
}

absl::StatusOr<Kernel> BuildKernel(const std::string& server, const LocalDevice& device,
                                   const hone::Problem& problem) {
  HONE_ASSIGN_OR_RETURN(const Credentials credentials, ReadCredentials({}));
  HONE_ASSIGN_OR_RETURN(
      const std::unique_ptr<Connection> connection,
      Connection::Open(server, credentials,
                       {.for_connection = kPatience.for_connection, .retries = false}));
  v1::BuildRequest request;
  *request.mutable_problem() = ToProto(problem);
  HONE_ASSIGN_OR_RETURN(*request.mutable_device(), DaemonsIdOf(device, *connection));
  HONE_ASSIGN_OR_RETURN(const v1::BuildResponse built, connection->Build(request));
  return Kernel{built.plan(), built.binary(),
                Sha256Hex(plan::Serialize(built.plan())) + Sha256Hex(built.binary())};
}

absl::StatusOr<std::string> DaemonsIdOf(const LocalDevice& device, Connection& connection) {
  HONE_ASSIGN_OR_RETURN(const std::vector<v1::Device> theirs, connection.ListDevices());
  std::string id;
  for (const v1::Device& each : theirs) {
    if (!device.Runs(each.device_class())) continue;
    if (id.empty() || SameUuid(each.uuid(), device.uuid)) id = each.id();
  }
  if (!id.empty()) return id;
  return absl::NotFoundError(absl::StrCat("honed has no device like this one, ",
                                          KeyOf(device.device_class), "; see its --devices"));
}

}  // namespace hone::client
