#include "server/jobs/devices.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "hone/worker/worker.pb.h"
#include "kernels/runtime/choice/choice_index.h"
#include "server/jobs/nvidia_hardware.h"
#include "server/telemetry/log.h"
#include "support/status.h"
#include "support/text.h"
#include "support/uuid.h"
#include "support/worker_process.h"

namespace hone {

absl::StatusOr<std::unique_ptr<Devices>> Devices::Probe(absl::string_view wanted) {
  worker::Request request;
  request.mutable_probe();
  HONE_ASSIGN_OR_RETURN(const auto worker, WorkerProcess::Start());
  const absl::StatusOr<worker::Reply> reply = worker->Call(request, absl::Minutes(2));
  HONE_RETURN_IF_ERROR(
      WithContext(reply.ok() ? StatusOf(*reply) : reply.status(), "cannot list the devices"));

  auto found = std::make_unique<Devices>();
  found->devices_.assign(reply->probe().devices().begin(), reply->probe().devices().end());
  found->no_gpu_reason_ = reply->probe().no_gpu_reason();
  if (wanted == "all") {
    found->ReportMissingGpu();
    return found;
  }
  std::set<std::string> ids;
  for (const absl::string_view name : absl::StrSplit(wanted, ',')) {
    HONE_ASSIGN_OR_RETURN(const v1::Device* device, found->Find(absl::StripAsciiWhitespace(name)));
    ids.insert(device->id());
  }
  std::erase_if(found->devices_, [&](const v1::Device& each) { return !ids.contains(each.id()); });
  return found;
}

void Devices::ReportMissingGpu() {
  if (no_gpu_reason_.empty()) return;
  if (!HasNvidiaGpu()) return Log(LogLevel::kInfo, "no GPU: ", no_gpu_reason_);
  gpu_fault_ = absl::StrCat("this host has an NVIDIA GPU that honed cannot open (", no_gpu_reason_,
                            "), so it tunes on the CPU alone; mend that and restart it, or give it "
                            "--devices cpu");
  Log(LogLevel::kError, gpu_fault_);
}

const v1::Device* Devices::FirstOf(const v1::DeviceClass& device_class) const {
  return Find(KeyOf(device_class)).value_or(nullptr);
}

const v1::Device* Devices::BestOf(const v1::DeviceClass& device_class) const {
  const v1::Device* found = nullptr;
  for (const v1::Device& device : devices_) {
    if (KeyOf(device.device_class()) != KeyOf(device_class)) continue;
    if (FaultOf(device).empty()) return &device;
    found = &device;
  }
  return found;
}

absl::StatusOr<const v1::Device*> Devices::Find(absl::string_view name) const {
  std::string known;
  for (const v1::Device& device : devices_) {
    if (name.empty() || absl::EqualsIgnoreCase(name, device.id()) ||
        SameUuid(name, device.uuid()) ||
        (IsClassKey(name) && CanonicalClassKey(name) == KeyOf(device.device_class()))) {
      return &device;
    }
    absl::StrAppend(&known, known.empty() ? "" : ", ", device.id());
  }
  if (IsClassKey(name)) {
    return InvalidArgument("device: this node has no ", Quoted(name), "; use one of ", known,
                           ", or ask a node that has one");
  }
  return InvalidArgument("device: there is no ", Quoted(name), "; use one of ", known,
                         no_gpu_reason_.empty() ? "" : " (no GPU: " + no_gpu_reason_ + ")");
}

std::string Devices::FaultOf(const v1::Device& device) const {
  const std::lock_guard lock(mutex_);
  const auto fault = faults_.find(device.id());
  return fault == faults_.end() ? "" : fault->second;
}

void Devices::SetFault(const v1::Device& device, std::string fault) {
  const std::lock_guard lock(mutex_);
  faults_[device.id()] = std::move(fault);
}

}  // namespace hone
