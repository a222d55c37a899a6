#include "bench/recording.h"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/substitute.h"
#include "client/workloads/csv.h"
#include "client/workloads/problem_fields.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::bench {
namespace {

using Cells = std::map<std::string, std::string>;

bool IsProblemField(const std::string& name) {
  return name == "m" || name == "n" || name == "k" ||
         std::ranges::count(OptionalProblemFields(), name, &ProblemField::name) > 0;
}

std::string TranslatedSm90(Cells& knobs) {
  const std::string& sharers = knobs["multicast"];
  return absl::StrCat(
      absl::Substitute(
          "sm90:tile=$0x$1x$2,stages=$3,consumers=$4,swap_ab=$5,split_k=$6,blocks_per_sm=$7",
          knobs["tile_m"], knobs["tile_n"], knobs["tile_k"], knobs["stages"], knobs["consumers"],
          knobs["swap_ab"], knobs["split_k"], knobs["blocks_per_sm"]),
      ",schedule=", knobs["ping_pong"] == "1" ? "ping_pong" : "cooperative",
      ",cluster=", knobs["multicast_m_side"] == "1" ? "1x" + sharers : sharers + "x1",
      ",raster_group=", knobs["raster_group"],
      ",l2_promotion=", knobs["l2_promotion_bytes"] == "0" ? "none" : knobs["l2_promotion_bytes"]);
}

absl::StatusOr<Config> ConfigOf(const std::optional<Problem>& problem, Cells& knobs) {
  if (!problem) return Config{"other", {knobs.begin(), knobs.end()}};
  if (!knobs.contains("tile_m"))
    return Complete(*problem, Hopper(), {"sm90", {knobs.begin(), knobs.end()}});
  HONE_ASSIGN_OR_RETURN(const Config config, ParseConfig(TranslatedSm90(knobs)));
  return Complete(*problem, Hopper(), config);
}

}  // namespace

absl::StatusOr<std::vector<Recording>> ReadRecordings(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, int64_t{1} << 30));
  CsvReader reader(text, ',');
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> header, reader.NextRow());
  Target target = Hopper();
  if (std::filesystem::path(path).filename().string().starts_with("h200")) target.memory_gib = 141;
  std::vector<Recording> recordings;
  std::map<FieldValues, size_t> positions;
  std::set<std::pair<size_t, std::string>> seen;
  while (!reader.done()) {
    const int line = reader.line();
    HONE_ASSIGN_OR_RETURN(const std::vector<std::string> row, reader.NextRow());
    double time = 0;
    if (row.size() != header.size() || !absl::SimpleAtod(row.back(), &time) || time <= 0) {
      return InvalidArgument(path, ": line ", line, " does not end with a time");
    }
    FieldValues fields;
    Cells knobs;
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      if (!row[i].empty()) (IsProblemField(header[i]) ? fields : knobs)[header[i]] = row[i];
    }
    const auto [position, is_new] = positions.try_emplace(fields, recordings.size());
    Recording& recording = is_new ? recordings.emplace_back() : recordings[position->second];
    recording.target = target;
    if (is_new && !fields.empty()) {
      HONE_ASSIGN_OR_RETURN(recording.problem, ProblemFromFields(fields));
    }
    // One that today's rules forbid is left out.
    const absl::StatusOr<Config> config = ConfigOf(recording.problem, knobs);
    if (config.ok() && seen.emplace(position->second, ToString(*config)).second) {
      recording.timings.push_back({*config, header.back() == "time_ms" ? 1e3 * time : time});
    }
  }
  std::erase_if(recordings, [](const Recording& each) { return each.timings.empty(); });
  return recordings;
}

Target Hopper() { return TypicalTarget("sm_90a").value(); }

std::vector<Recording> RecordingsOrExit(int argc, char** argv) {
  const auto fail = [argv](absl::string_view message) {
    std::cerr << argv[0] << ": " << message << "\n";
    std::exit(2);
  };
  std::vector<Recording> all;
  for (int i = 1; i < argc; ++i) {
    absl::StatusOr<std::vector<Recording>> recordings = ReadRecordings(argv[i]);
    if (!recordings.ok()) fail(recordings.status().message());
    std::ranges::move(*recordings, std::back_inserter(all));
  }
  if (all.empty()) fail("name CSV files that have timings");
  return all;
}

}  // namespace hone::bench
