// What each RPC of hone.v1.Tuner does, with no gRPC in sight.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "hone/v1/service.pb.h"

namespace hone {

class Catalog;
class Database;
class Devices;
class JobQueue;
class Metrics;
struct Order;

// The client's end of a streaming call.
template <typename Response>
struct ReplyStream {
  absl::FunctionRef<bool(const Response&)> write;  // False if the client is gone.
  absl::FunctionRef<bool()> cancelled;
};

// Thread-safe.
class Api {
 public:
  Api(const Devices& devices, Database& database, Catalog& catalog, JobQueue& queue,
      Metrics& metrics)
      : devices_(devices),
        database_(database),
        catalog_(catalog),
        queue_(queue),
        metrics_(metrics) {}

  absl::Status Tune(const v1::TuneRequest& request, const ReplyStream<v1::TuneResponse>& stream);
  absl::Status Bench(const v1::BenchRequest& request, const ReplyStream<v1::BenchResponse>& stream);

  absl::Status Answer(const v1::LookupRequest& request, v1::LookupResponse& response);
  absl::Status Answer(const v1::FetchBinaryRequest& request, v1::FetchBinaryResponse& response);
  absl::Status Answer(const v1::FetchPlanRequest& request, v1::FetchPlanResponse& response);
  absl::Status Answer(const v1::ListDevicesRequest& request, v1::ListDevicesResponse& response);
  absl::Status Answer(const v1::ListChoicesRequest& request, v1::ListChoicesResponse& response);
  absl::Status Answer(const v1::ListTrialsRequest& request, v1::ListTrialsResponse& response);
  absl::Status Answer(const v1::ListJobsRequest& request, v1::ListJobsResponse& response);
  absl::Status Answer(const v1::CancelJobRequest& request, v1::CancelJobResponse& response);

 private:
  const Devices& devices_;
  Database& database_;
  Catalog& catalog_;
  JobQueue& queue_;
  Metrics& metrics_;
};

}  // namespace hone
