#pragma once

namespace hone {
namespace worker {
class ProbeReply;
}

// Describes the devices. It takes no GPU memory.
worker::ProbeReply Probe();

}  // namespace hone
