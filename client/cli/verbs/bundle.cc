#include <algorithm>
#include <iostream>
#include <set>

#include "client/cli/inputs.h"
#include "client/cli/output/figures.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output_file.h"
#include "client/cli/output/results.h"
#include "client/cli/session.h"
#include "client/cli/verbs/verbs.h"
#include "kernels/runtime/choice/bundle.h"
#include "kernels/runtime/plan/plan_builder.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {
namespace {

// The choices that were tuned for a workload's problems, or for ranges that hold them.
absl::StatusOr<std::vector<v1::Choice>> ChoicesOfWorkload(const Arguments& arguments,
                                                          const std::vector<Row>& rows,
                                                          Connection& connection) {
  HONE_ASSIGN_OR_RETURN(std::vector<v1::Choice> found,
                        connection.Lookup(LookupRequestOf(arguments, rows)));
  std::vector<v1::Choice> choices;
  std::set<std::string> problems;
  int64_t misses = 0;
  for (v1::Choice& choice : found) {
    if (choice.match() == v1::MATCH_RANGE) {
      choice.set_allocated_problem(choice.release_tuned_problem());
      choice.set_match(v1::MATCH_EXACT);
    }
    if (choice.match() != v1::MATCH_EXACT) {
      ++misses;
    } else if (problems.insert(ProblemText(choice.problem())).second) {
      choices.push_back(std::move(choice));
    }
  }
  if (misses > 0) std::cerr << "hone: leaving out " << Counted(misses, "untuned problem") << "\n";
  return choices;
}

// For a choice or an alternative. `plan_hashes` maps the daemon's hashes to the bundle's, which
// differ if its Protobuf orders bytes otherwise.
template <typename Kernel>
absl::Status AddFiles(Connection& connection, Kernel& kernel, Bundle& bundle,
                      std::map<std::string, std::string>& plan_hashes) {
  std::string& plan_hash = plan_hashes[kernel.plan_hash()];
  if (plan_hash.empty()) {
    HONE_ASSIGN_OR_RETURN(const v1::Plan plan, connection.FetchPlan(kernel.plan_hash()));
    const std::string bytes = plan::Serialize(plan);
    bundle.plans[plan_hash = Sha256Hex(bytes)] = bytes;
  }
  kernel.set_plan_hash(plan_hash);
  if (const std::string& hash = kernel.binary_hash();
      !hash.empty() && !bundle.binaries.contains(hash)) {
    HONE_ASSIGN_OR_RETURN(bundle.binaries[hash], connection.FetchBinary(hash));
  }
  return absl::OkStatus();
}

absl::StatusOr<Bundle> BundleOf(std::vector<v1::Choice> choices, Connection& connection) {
  Bundle bundle = {.choices = std::move(choices)};
  std::map<std::string, std::string> plan_hashes;
  for (v1::Choice& choice : bundle.choices) {
    choice.clear_stale();
    choice.clear_caller();
    choice.clear_withdrawn();
    HONE_RETURN_IF_ERROR(AddFiles(connection, choice, bundle, plan_hashes));
    if (!choice.has_alternative()) continue;
    HONE_RETURN_IF_ERROR(AddFiles(connection, *choice.mutable_alternative(), bundle, plan_hashes));
  }
  return bundle;
}

// Ranks may be reading the bundle that it replaces, and a mistyped name must destroy nothing.
absl::Status Save(const std::string& bytes, const std::filesystem::path& path) {
  if (std::ssize(bytes) > kMaxBundleBytes) {
    return ResourceExhausted("the bundle would have more than ", WithCommas(kMaxBundleBytes),
                             " bytes; pick its choices with --workload or --device");
  }
  std::error_code error;
  if (std::filesystem::exists(path, error) && !std::filesystem::is_empty(path, error) &&
      !ReadBundle(path).ok()) {
    return InvalidArgument(path.string(), " exists and is no sound bundle; name another file");
  }
  return WriteFile(path, bytes);
}

// Goes on after a failure, and names each.
template <typename Request>
absl::Status ChangeEach(const Arguments& arguments, Request request,
                        absl::StatusOr<v1::Choice> (Connection::*change)(const Request&),
                        absl::string_view heading) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Row> rows, RowsOf(arguments));
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  request.set_device(arguments.device);
  std::vector<Result> results;
  absl::Status failure;
  for (const Row& row : rows) {
    *request.mutable_problem() = ToProto(row.subject);
    const absl::StatusOr<v1::Choice> choice = (session.connection().*change)(request);
    if (choice.ok()) {
      results.push_back(ResultOf(row, *choice));
      continue;
    }
    if (rows.size() == 1 || absl::IsUnavailable(choice.status())) return choice.status();
    std::cerr << "hone: " << choice.status().message() << "\n";
    failure.Update(choice.status());
  }
  if (!arguments.json && !results.empty()) std::cout << heading;
  PrintResults(results, "", arguments.json);
  return {failure.code(), absl::StrCat(rows.size() - results.size(), " of ", rows.size(),
                                       " problems were left as they are")};
}

}  // namespace

absl::Status Pin(const Arguments& arguments) {
  v1::PinRequest request;
  request.set_release(arguments.release);
  return ChangeEach(arguments, request, &Connection::Pin, "");
}

absl::Status Revoke(const Arguments& arguments) {
  HONE_RETURN_IF_ERROR(SubjectKeyOf(arguments).status());
  return ChangeEach(arguments, v1::RevokeRequest(), &Connection::Revoke,
                    "Revoked. A look-up now gives:\n");
}

absl::Status Export(const Arguments& arguments) {
  std::vector<Row> rows;
  if (NamesRows(arguments)) {
    HONE_ASSIGN_OR_RETURN(rows, RowsOf(arguments));
  } else if (!arguments.fields.empty() || !ModelOptionsOf(arguments).empty()) {
    return InvalidArgument("flags that describe problems need --workload");
  }
  HONE_RETURN_IF_ERROR(CheckNotOfStore(arguments, "export", arguments.file));
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  Connection& connection = session.connection();
  HONE_ASSIGN_OR_RETURN(std::vector<v1::Choice> choices,
                        NamesRows(arguments) ? ChoicesOfWorkload(arguments, rows, connection)
                                             : connection.ListChoices(arguments.device));
  if (choices.empty()) return absl::NotFoundError("no choices to export; `hone tune` makes them");
  const auto is_withdrawn = [](const v1::Choice& each) { return !each.withdrawn().empty(); };
  if (const int64_t count = std::ranges::count_if(choices, is_withdrawn); count > 0) {
    std::cerr << "hone: " << Counted(count, "choice")
              << " not renewed yet; export again once a daemon with such a device has done that\n";
  }
  HONE_ASSIGN_OR_RETURN(const Bundle bundle, BundleOf(std::move(choices), connection));
  const std::string bytes = Serialize(bundle);
  HONE_RETURN_IF_ERROR(Save(bytes, arguments.file));
  PrintEither(
      arguments.json,
      {{"file", arguments.file}, {"choices", bundle.choices.size()}, {"bytes", bytes.size()}},
      "Wrote ", Counted(std::ssize(bundle.choices), "choice"), " in ",
      WithCommas(std::ssize(bytes)), " bytes to ", OneLine(arguments.file));
  return absl::OkStatus();
}

absl::Status Import(const Arguments& arguments) {
  HONE_RETURN_IF_ERROR(ReadBundle(arguments.file).status());
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  HONE_ASSIGN_OR_RETURN(const auto response, session.connection().Import(arguments.file));
  std::string text = "Verified and imported " + Counted(response.imported(), "choice");
  for (const auto& [count, why] :
       {std::pair(response.unchanged(), " served already"),
        std::pair(response.pinned(), " left out for a pinned choice"),
        std::pair(response.revoked(), " left out as revoked"),
        std::pair(response.for_user_kernels(), " of users' kernels, which only tuning verifies"),
        std::pair(response.for_other_devices(), " for devices that the daemon lacks")}) {
    if (count > 0) absl::StrAppend(&text, "; ", WithCommas(count), why);
  }
  std::cout << (arguments.json ? Json(response) : text) << "\n";
  if (response.imported() + response.unchanged() + response.pinned() + response.revoked() > 0)
    return absl::OkStatus();
  if (response.for_user_kernels() > 0)
    return absl::NotFoundError(
        "a program takes a kernel's choice from the bundle itself, by $HONE_BUNDLE");
  return absl::NotFoundError("no choice in it is for a device here; compare `hone devices`");
}

}  // namespace hone::cli
