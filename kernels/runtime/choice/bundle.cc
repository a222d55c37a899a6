#include "kernels/runtime/choice/bundle.h"

#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "hone/v1/bundle.pb.h"
#include "hone/v1/plan.pb.h"
#include "kernels/runtime/choice/choice_index.h"
#include "kernels/runtime/choice/packed_choice.h"
#include "kernels/runtime/plan/call.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int kVersion = 1;
constexpr size_t kChecksumBytes = 64;

absl::StatusOr<absl::string_view> MessageIn(absl::string_view file) {
  absl::string_view rest = file;
  int version = 0;
  if (!absl::ConsumePrefix(&rest, kBundleMagic) ||
      !absl::SimpleAtoi(rest.substr(0, rest.find('\n')), &version) || version < 1) {
    return InvalidArgument("it is no bundle; `hone export` writes one");
  }
  if (version > kVersion) {
    return InvalidArgument("it is a bundle of version ", version, ", and this hone reads up to ",
                           kVersion, "; upgrade hone");
  }
  rest.remove_prefix(rest.find('\n') + 1);
  if (rest.size() < kChecksumBytes ||
      !absl::ConsumeSuffix(&rest, Sha256Hex(file.substr(0, file.size() - kChecksumBytes)))) {
    return InvalidArgument("it fails its checksum, so it was cut short or changed; copy it again");
  }
  return rest;
}

// For a choice or an alternative.
template <typename Kernel>
absl::Status CheckKernel(const Bundle& bundle, const Kernel& kernel, const SubjectKey& key) {
  const auto serialized = bundle.plans.find(kernel.plan_hash());
  v1::Plan plan;
  if (serialized == bundle.plans.end() || !plan.ParseFromString(serialized->second) ||
      !(kernel.binary_hash().empty() || bundle.binaries.contains(kernel.binary_hash()))) {
    return InvalidArgument("its plan or binary is missing");
  }
  return CheckServes(plan, key);
}

// Two sizes of memory that were stored apart may be one class. A pin then holds, or else the later.
struct Places {
  std::set<std::string> stored;
  std::map<std::string, size_t> of_class;
};

absl::Status AddChoice(v1::Choice choice, Bundle& bundle, Places& places) {
  HONE_ASSIGN_OR_RETURN(const SubjectKey key, KeyFromProto(choice.problem()));
  if (!places.stored.insert(choice.device_class().SerializeAsString() + ToString(key)).second) {
    return InvalidArgument("its problem comes twice");
  }
  if (choice.revoked()) return InvalidArgument("it is revoked");
  HONE_RETURN_IF_ERROR(CheckKernel(bundle, choice, key));
  if (choice.has_alternative()) {
    HONE_RETURN_IF_ERROR(CheckKernel(bundle, choice.alternative(), key));
  }
  *choice.mutable_problem() = ToProto(key);
  choice.clear_tuned_problem();
  RestoreFamilies(choice);
  const auto [place, is_new] = places.of_class.try_emplace(
      KeyOf(choice.device_class()) + " " + ToString(key), bundle.choices.size());
  if (is_new) bundle.choices.emplace_back();
  if (v1::Choice& kept = bundle.choices[place->second]; choice.pinned() || !kept.pinned())
    kept = std::move(choice);
  return absl::OkStatus();
}

}  // namespace

std::string Serialize(const Bundle& bundle) {
  v1::Bundle message;
  for (const v1::Choice& choice : bundle.choices) DropFamilies(*message.add_choices() = choice);
  for (const auto& [hash, binary] : bundle.binaries) message.add_binaries(binary);
  for (const auto& [hash, plan] : bundle.plans) message.add_plans(plan);
  const std::string bytes = absl::StrCat(kBundleMagic, kVersion, "\n", message.SerializeAsString());
  return bytes + Sha256Hex(bytes);
}

absl::StatusOr<Bundle> ParseBundle(absl::string_view bytes) {
  HONE_ASSIGN_OR_RETURN(const absl::string_view inside, MessageIn(bytes));
  v1::Bundle message;
  if (!message.ParseFromArray(inside.data(), static_cast<int>(inside.size()))) {
    return InvalidArgument("its contents are malformed; export it again");
  }
  Bundle bundle;
  for (std::string& each : *message.mutable_binaries()) bundle.binaries[Sha256Hex(each)].swap(each);
  for (std::string& each : *message.mutable_plans()) bundle.plans[Sha256Hex(each)].swap(each);
  Places places;
  for (v1::Choice& choice : *message.mutable_choices()) {
    if (const absl::Status status = AddChoice(std::move(choice), bundle, places); !status.ok()) {
      return InvalidArgument("choice ", bundle.choices.size() + 1, ": ", status.message());
    }
  }
  return bundle;
}

absl::StatusOr<Bundle> ReadBundle(const std::filesystem::path& path) {
  HONE_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxBundleBytes));
  absl::StatusOr<Bundle> bundle = ParseBundle(bytes);
  HONE_RETURN_IF_ERROR(WithContext(bundle.status(), path.string()));
  return bundle;
}

void AddToIndex(const Bundle& bundle, ChoiceIndex& index) {
  for (const auto& [hash, binary] : bundle.binaries) index.AddBinary(hash);
  for (const auto& [hash, plan] : bundle.plans) index.AddPlan(hash, plan);
  int64_t id = 0;
  for (const v1::Choice& choice : bundle.choices) {
    index.Add(++id, KeyOf(choice.device_class()), choice.problem(), PackChoice(choice));
  }
}

}  // namespace hone
