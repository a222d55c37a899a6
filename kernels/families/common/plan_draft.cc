#include "kernels/families/common/plan_draft.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "kernels/runtime/drivers/driver.h"
#include "support/arithmetic.h"

namespace hone {
namespace {

constexpr absl::string_view kStart = R"(#include "$0"
#include "kernels/device/argument.cuh"
$1
namespace $3 {

struct Spec {
  using Epilogue = $3::Epilogue;
$2};

}  // namespace $3
)";

constexpr absl::string_view kEntry = R"(
namespace of_$0 {
$1static_assert(sizeof(Kernel::Params) == $2, "The plan leaves a member out.");
HONE_INLINE void CountMembers(const Kernel::Params& params) {
$3}
}
)";

absl::string_view SuffixOf(const Problem& problem) {
  const MoeProduct::Kind kind = problem.in_moe.kind;
  return kind == MoeProduct::kNone ? "" : kind == MoeProduct::kUp ? "_up" : "_down";
}

}  // namespace

std::string ScopeOf(const Problem& problem) {
  const absl::string_view suffix = SuffixOf(problem);
  return absl::StrCat("hone::device", suffix.empty() ? "" : "::moe", suffix);
}

void ReplaceLeaves(google::protobuf::Message& message,
                   absl::FunctionRef<std::optional<plan::Value>(const v1::Formula&)> replacement) {
  if (auto* const formula = google::protobuf::DynamicCastToGenerated<v1::Formula>(&message);
      formula != nullptr && formula->inputs().empty()) {
    if (const std::optional<plan::Value> value = replacement(*formula)) *formula = value->formula();
    return;
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated())
      ReplaceLeaves(*reflection.MutableMessage(&message, field), replacement);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      ReplaceLeaves(*reflection.MutableRepeatedMessage(&message, field, i), replacement);
  }
}

Arguments Arguments::Struct(absl::string_view member) const {
  return {kernel_, absl::StrCat(path_, member, ".")};
}

void Arguments::I32(absl::string_view member, const plan::Value& value) const {
  *Add(member, sizeof(int32_t), sizeof(int32_t)).mutable_i32() = value.formula();
}

void Arguments::I64(absl::string_view member, const plan::Value& value) const {
  *Add(member, sizeof(int64_t), sizeof(int64_t)).mutable_i64() = value.formula();
}

v1::TensorMap& Arguments::TensorMap(absl::string_view member) const {
  return *Add(member, kTensorMapBytes, kTensorMapAlignBytes).mutable_tensor_map();
}

void Arguments::Tensor(absl::string_view member, const plan::Tensor& tensor) const {
  const Arguments members = Struct(member);
  members.I64("data", tensor.address);
  members.I64("leading", tensor.leading);
  members.I64("batch_stride", tensor.batch_stride);
}

void Arguments::Tensor(absl::string_view member, int operand) const {
  Tensor(member, plan::TensorOf(operand));
}

v1::Argument& Arguments::Add(absl::string_view member, int bytes, int align_bytes) const {
  const int offset = RoundUp(kernel_.bytes, align_bytes);
  kernel_.bytes = offset + bytes;
  kernel_.align_bytes = std::max(kernel_.align_bytes, align_bytes);
  absl::SubstituteAndAppend(&kernel_.source, "HONE_ARGUMENT($0$1, $2, $3);\n", path_, member,
                            offset, bytes);
  std::string parent = "params";
  for (const std::string path = absl::StrCat(path_, member);
       const absl::string_view name : absl::StrSplit(path, '.')) {
    kernel_.members[parent].emplace(name.substr(0, name.find('[')));
    absl::StrAppend(&parent, ".", name);
  }
  return *kernel_.step->add_arguments();
}

PlanDraft::PlanDraft(const Problem& problem)
    : plan(plan::Start(problem)), scope_(ScopeOf(problem)), suffix_(SuffixOf(problem)) {}

Arguments PlanDraft::AddKernel(const KernelLaunch& launch) {
  v1::KernelStep& step = *plan.add_steps()->mutable_kernel();
  step.set_name(absl::StrCat(launch.name, suffix_));
  *step.mutable_blocks() = launch.blocks.formula();
  step.set_threads(launch.threads);
  step.set_cluster_blocks(launch.cluster_blocks);
  step.set_shared_bytes(launch.shared_bytes);
  step.set_overlaps_previous(launch.overlaps_previous);
  kernels_.push_back({&step, step.name(),
                      absl::Substitute("using Kernel = $0;\nHONE_KERNEL($1, Kernel)\n", launch.type,
                                       step.name())});
  return {kernels_.back(), ""};
}

std::string PlanDraft::Source(absl::string_view header, absl::string_view epilogue,
                              absl::string_view members) const {
  return absl::Substitute(kStart, header, epilogue, members, scope_) + Entries();
}

std::string PlanDraft::Entries() const {
  std::string text = absl::StrCat("\nnamespace ", scope_, " {\n");
  for (const Arguments::Kernel& kernel : kernels_) {
    std::string counts;
    for (const auto& [path, names] : kernel.members)
      absl::SubstituteAndAppend(&counts, "  HONE_ALL_MEMBERS($0, $1)\n", path,
                                absl::StrJoin(names, ", "));
    absl::SubstituteAndAppend(&text, kEntry, kernel.name, kernel.source,
                              RoundUp(kernel.bytes, kernel.align_bytes), counts);
  }
  return absl::StrCat(text, "\n}  // namespace ", scope_, "\n");
}

}  // namespace hone
