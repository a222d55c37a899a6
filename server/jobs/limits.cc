#include "server/jobs/limits.h"

#include "hone/v1/device.pb.h"
#include "server/search/subject.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {

absl::Status CheckFits(const Subject& subject, const v1::Device& device, const Limits& limits) {
  if (subject.key().energy_slowdown() && !device.has_energy_counter()) {
    return InvalidArgument(
        "objective: device ", device.id(),
        " has no energy counter; use a GPU whose NVML has one, or --objective time");
  }
  const int64_t bytes = subject.demand().bytes;
  if (limits.device_mib > 0 && bytes > BytesOfMib(limits.device_mib)) {
    return InvalidArgument("the operands take ", WithCommas(bytes),
                           " bytes, which is more than honed's --max-device-mib of ",
                           limits.device_mib);
  }
  if (bytes <= device.memory_bytes()) return absl::OkStatus();
  return InvalidArgument("the operands take ", WithCommas(bytes), " bytes, and device ",
                         device.id(), " has ", WithCommas(device.memory_bytes()),
                         "; use a smaller problem");
}

}  // namespace hone
