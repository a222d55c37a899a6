// What a fleet's messages are called. A change that older nodes would misread takes new names.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "support/sha256.h"

namespace hone::subjects {

inline constexpr const char* kJobsStream = "HONE_V1_JOBS";
inline constexpr const char* kResultsStream = "HONE_V1_RESULTS";
inline constexpr const char* kNodesBucket = "HONE_V1_NODES";

inline constexpr const char* kJobs = "hone.v1.jobs";        // Then a class and a job.
inline constexpr const char* kNews = "hone.v1.news";        // The same.
inline constexpr const char* kResults = "hone.v1.results";  // Then a problem and a node.
// Random bytes that tell this stream of results from any that it replaced.
inline constexpr const char* kResultsId = "hone.v1.results.id";

// Subjects, keys and consumers' names take few characters.
inline std::string Token(absl::string_view text) { return Sha256Hex(text).substr(0, 24); }

inline std::string Of(absl::string_view root, absl::string_view first, absl::string_view second) {
  return absl::StrCat(root, ".", first, ".", second);
}

// A class has two queues. Busy devices take from the urgent one too.
inline std::string QueueOf(absl::string_view device_class, bool urgent) {
  return absl::StrCat(Token(device_class), urgent ? "-urgent" : "");
}

inline std::string NewsOf(absl::string_view ticket) {
  return absl::StrCat(kNews, ticket.substr(absl::string_view(kJobs).size()));
}

}  // namespace hone::subjects
