#include <csignal>
#include <iostream>

#include "client/cli/arguments.h"
#include "client/cli/interrupt.h"
#include "client/cli/kernel_input.h"
#include "client/cli/session.h"
#include "support/status.h"
#include "support/text.h"

namespace {

enum ExitCode : uint8_t { kDone = 0, kFailed = 1, kBadInput = 2, kNoMatch = 3 };

absl::Status RunCommand(int argc, const char* const* argv) {
  HONE_ASSIGN_OR_RETURN(auto arguments, hone::cli::ParseArguments(argc, argv));
  HONE_RETURN_IF_ERROR(hone::cli::ReadKernel(arguments));
  hone::cli::DefaultToVisibleDevice(arguments);
  absl::Status status = arguments.verb == nullptr ? absl::OkStatus() : arguments.verb(arguments);
  if (!std::cout.flush()) status.Update(absl::DataLossError("cannot write to standard output"));
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  // If the parent ignored it, neither hone nor its workers could learn how a child ends.
  std::signal(SIGCHLD, SIG_DFL);
  const absl::Status status = RunCommand(argc, argv);
  if (status.ok()) return kDone;
  // Bad input is echoed, and must not break the line. A compiler's errors need their own lines.
  const bool bad_input = absl::IsInvalidArgument(status);
  std::cerr << "hone: " << (bad_input ? hone::OneLine(status.message()) : status.message()) << "\n";
  hone::cli::ResendInterrupt();
  if (bad_input) return kBadInput;
  return absl::IsNotFound(status) ? kNoMatch : kFailed;
}
