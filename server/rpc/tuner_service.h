#pragma once

#include <memory>

namespace grpc {
class Service;
}

namespace hone {

class Access;
struct Daemon;

// hone.v1.Tuner: it identifies each caller, checks its role, counts the call, and passes it to Api.
std::unique_ptr<grpc::Service> MakeTunerService(const Daemon& daemon, const Access& access);

}  // namespace hone
