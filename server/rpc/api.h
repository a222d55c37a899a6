// What each RPC of hone.v1.Tuner does, with no gRPC in sight.
#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "hone/v1/service.pb.h"
#include "server/jobs/limits.h"

namespace hone {

class Access;
class Activity;
class Catalog;
class Database;
class Devices;
class JobQueue;
class Link;
class Metrics;
class Renewer;
class StoreKeeper;
class Uploads;

// The client's end of a streaming call.
template <typename Response>
struct ReplyStream {
  absl::FunctionRef<bool(const Response&)> write;  // False if the client is gone.
  absl::FunctionRef<bool()> cancelled;
};

template <typename Request>
struct RequestStream {
  absl::FunctionRef<bool(Request&)> read;  // False at the end of the stream.
  absl::FunctionRef<bool()> cancelled;
};

struct Daemon {
  const Devices& devices;
  Database& database;
  Uploads& uploads;
  StoreKeeper& keeper;
  Catalog& catalog;
  JobQueue& queue;
  Renewer& renewer;
  Metrics& metrics;
  Activity& activity;
  Limits limits;
  const Link* fleet = nullptr;
};

// One call, whose caller has the RPC's least role. Any number may be answered at once.
class Api {
 public:
  Api(const Daemon& daemon, const Access& access, v1::Caller caller)
      : daemon_(daemon), access_(access), caller_(std::move(caller)) {}

  // api_streams.cc
  absl::Status Answer(const v1::TuneRequest& request, const ReplyStream<v1::TuneResponse>& stream);
  absl::Status Answer(const v1::BenchRequest& request,
                      const ReplyStream<v1::BenchResponse>& stream);
  absl::Status Answer(const v1::BuildRequest& request,
                      const ReplyStream<v1::BuildResponse>& stream);
  absl::Status Answer(const RequestStream<v1::SendKernelRequest>& stream,
                      v1::SendKernelResponse& response);

  // api_queries.cc
  absl::Status Answer(const v1::LookupRequest& request, v1::LookupResponse& response);
  absl::Status Answer(const v1::FetchBinaryRequest& request, v1::FetchBinaryResponse& response);
  absl::Status Answer(const v1::FetchPlanRequest& request, v1::FetchPlanResponse& response);
  absl::Status Answer(const v1::ListDevicesRequest& request, v1::ListDevicesResponse& response);
  absl::Status Answer(const v1::ListChoicesRequest& request, v1::ListChoicesResponse& response);
  absl::Status Answer(const v1::ListTrialsRequest& request, v1::ListTrialsResponse& response);
  absl::Status Answer(const v1::ListJobsRequest& request, v1::ListJobsResponse& response);
  absl::Status Answer(const v1::CancelJobRequest& request, v1::CancelJobResponse& response);

  // api_choices.cc
  absl::Status Answer(const v1::PinRequest& request, v1::PinResponse& response);
  absl::Status Answer(const v1::RevokeRequest& request, v1::RevokeResponse& response);
  absl::Status Answer(const RequestStream<v1::ImportRequest>& stream, v1::ImportResponse& response);

  // api_store.cc
  absl::Status Answer(const v1::BackupRequest& request,
                      const ReplyStream<v1::BackupResponse>& stream);
  absl::Status Answer(const RequestStream<v1::RestoreRequest>& stream,
                      v1::RestoreResponse& response);
  absl::Status Answer(const v1::CheckStoreRequest& request, v1::CheckStoreResponse& response);

 private:
  // Of a request that runs it on this device.
  absl::StatusOr<std::shared_ptr<const Subject>> Open(const v1::Problem& message,
                                                      const v1::Device& device) const;

  const Daemon& daemon_;
  const Access& access_;
  const v1::Caller caller_;
};

}  // namespace hone
