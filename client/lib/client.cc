#include "hone/client.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "client/lib/dispatcher.h"
#include "client/lib/user_kernels.h"
#include "kernels/user/elements.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::client {
namespace {

Status StatusOf(const absl::Status& status) {
  if (status.ok()) return {};
  return {static_cast<Status::Code>(status.code()), std::string(status.message())};
}

bool GathersFromNothing(const Problem& problem, const Call& call) {
  return call.a == nullptr && problem.gather == 0 && problem.groups > 0 &&
         std::ranges::count(call.operands, std::string_view(kRowsOfA), &Operand::name) > 0;
}

absl::Status CheckArgument(const Argument& argument, const v1::Operand& operand) {
  using Kind = Argument::Kind;
  if (!operand.is_scalar()) {
    if (argument.kind == Kind::kArray) return absl::OkStatus();
    return InvalidArgument(Quoted(operand.name()), " is an array; give its address");
  }
  HONE_ASSIGN_OR_RETURN(const user::ElementType* type, user::FindElementType(operand.dtype()));
  const Kind kind = type->real ? Kind::kReal : Kind::kInteger;
  if (std::cmp_equal(argument.bytes, operand.bytes()) &&
      (argument.kind == kind || argument.kind == Kind::kOther)) {
    return absl::OkStatus();
  }
  return InvalidArgument(Quoted(operand.name()), " is a scalar of type ", operand.dtype());
}

absl::Status LaunchWith(const FunctionLauncher* launcher, std::span<const Argument> arguments,
                        void* stream) {
  if (launcher == nullptr) return absl::FailedPreconditionError("no kernel has been loaded");
  const v1::Plan& plan = launcher->plan();
  HONE_RETURN_IF_ERROR(launcher->CheckCount(arguments.size()));
  std::array<const void*, kMaxArguments> pointers;
  for (int i = 0; i < plan.operands_size(); ++i) {
    const Argument& argument = arguments[i];
    HONE_RETURN_IF_ERROR(CheckArgument(argument, plan.operands(i)));
    pointers[i] = argument.kind == Argument::Kind::kArray ? argument.array : &argument.bits;
  }
  return launcher->Launch({pointers.data(), arguments.size()}, stream);
}

}  // namespace

Status TunedKernel::Launch(std::initializer_list<Argument> arguments, void* stream) const {
  return StatusOf(LaunchWith(static_cast<const FunctionLauncher*>(launcher_), arguments, stream));
}

struct Client::State : Dispatcher {
  using Dispatcher::Dispatcher;

  Status Conclude(const absl::Status& status) {
    if (!has_notices()) return StatusOf(status);
    for (const std::string& notice : TakeNotices())
      std::fprintf(stderr, "hone: %s\n", OneLine(notice).c_str());
    return StatusOf(status);
  }
};

Client::Client(Options options) : state_(std::make_unique<State>(std::move(options))) {}

Client::~Client() = default;

Status Client::Matmul(const Problem& problem, const Call& call) {
  if (GathersFromNothing(problem, call)) {
    Problem empty = problem;
    empty.gather = kGatherFromNothing;
    return Matmul(empty, call);
  }
  const absl::StatusOr<const Entry*> entry = state_->Find(problem);
  return state_->Conclude(entry.ok() ? state_->Matmul(**entry, call) : entry.status());
}

Status Client::Lookup(const Problem& problem, Choice& choice) {
  const absl::StatusOr<const Entry*> entry = state_->Find(problem);
  if (!entry.ok()) return StatusOf(entry.status());
  choice = (*entry)->summary;
  return state_->Conclude((*entry)->answer.failure);
}

Status Client::LoadKernel(const KernelOptions& options, TunedKernel& kernel) {
  const absl::StatusOr<LoadedKernel> loaded =
      client::LoadKernel(state_->options(), state_->loader(), options);
  if (!loaded.ok()) return StatusOf(loaded.status());
  kernel.launcher_ = loaded->launcher;
  kernel.choice_ = loaded->choice;
  return {};
}

Status Client::Refresh() { return state_->Conclude(state_->Refresh()); }

Counts Client::counts() const { return state_->counts(); }

}  // namespace hone::client
