#include "tests/end_to_end/raw_call.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/sync_stream.h>

#include "absl/time/clock.h"
#include "tests/end_to_end/process.h"

namespace hone::test {

absl::StatusOr<std::string> RawCall(const std::string& address, const std::string& method,
                                    const std::string& request, const Credentials& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const auto channel = grpc::CreateCustomChannel(
      address,
      credentials.authorities.empty()
          ? grpc::InsecureChannelCredentials()
          : grpc::SslCredentials(
                {credentials.authorities, credentials.key, credentials.certificate}),
      arguments);
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + kPatience));
  if (!credentials.token.empty())
    context.AddMetadata("authorization", "Bearer " + credentials.token);

  // On the wire, every kind of call is a stream each way.
  using Factory = grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, grpc::ByteBuffer>;
  const std::unique_ptr<grpc::ClientReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>> stream(
      Factory::Create(channel.get(), {method.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING},
                      &context));
  const grpc::Slice sent(request);
  stream->WriteLast(grpc::ByteBuffer(&sent, 1), {});
  std::string replies;
  grpc::Slice bytes;
  for (grpc::ByteBuffer reply; stream->Read(&reply);) {
    if (reply.DumpToSingleSlice(&bytes).ok()) replies.append(bytes.begin(), bytes.end());
  }
  const grpc::Status status = stream->Finish();
  if (status.ok()) return replies;
  return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
}

}  // namespace hone::test
