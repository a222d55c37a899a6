#include "client/user/source_files.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/user/includes.h"
#include "kernels/user/kernel.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::user {
namespace {

using std::filesystem::path;

class Gatherer {
 public:
  explicit Gatherer(std::vector<path> folders) : folders_(std::move(folders)) {}

  absl::Status Gather(const path& source, Code& code) {
    HONE_ASSIGN_OR_RETURN(*code.mutable_source(), Read(source));
    for (size_t i = 0; i < headers_.size(); ++i) {
      if (i == kMaxHeaders) {
        return InvalidArgument("the source includes more than ", WithCommas(kMaxHeaders), " files");
      }
      const path file = headers_[i];  // Read() adds to them.
      Header& header = *code.add_headers();
      header.set_name(names_.at(file));
      HONE_ASSIGN_OR_RETURN(*header.mutable_text(), Read(file));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::string> Read(const path& file) {
    HONE_ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kMaxCodeBytes));
    bytes_ += std::ssize(text);
    if (bytes_ > kMaxCodeBytes) {
      return InvalidArgument("the source and its headers have more than ", kMaxCodeBytes >> 20,
                             " MiB");
    }
    if (absl::StrContains(text, '\0')) {
      return InvalidArgument(OneLine(file.string()), " has zero bytes in it; save it as UTF-8");
    }
    return ReplaceIncludes(text, [&](const Include& include) {
      const std::optional<path> found = Find(include, file);
      return ToString(found ? Include{include.directive, NameOf(*found), true} : include);
    });
  }

  std::optional<path> Find(const Include& include, const path& from) const {
    if (include.directive != "include" && include.directive != kHasInclude) return std::nullopt;
    std::vector<path> folders = folders_;
    if (include.is_quoted) folders.insert(folders.begin(), from.parent_path());
    for (const path& folder : folders) {
      std::error_code error;
      const path file = canonical(folder / std::string(include.name), error);
      if (!error && is_regular_file(file, error)) return file;
    }
    return std::nullopt;
  }

  // The number keeps it apart from its namesakes and from the toolkit's headers.
  const std::string& NameOf(const path& file) {
    const auto [found, is_new] = names_.try_emplace(file);
    if (is_new) {
      headers_.push_back(file);
      std::string stem = file.stem().string();
      std::erase_if(stem, [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
      found->second = absl::StrCat(stem, "_", headers_.size(), ".h");
    }
    return found->second;
  }

  std::vector<path> folders_;
  std::vector<path> headers_;
  std::map<path, std::string> names_;
  int64_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<Code> ReadCode(const path& source, std::span<const std::string> options,
                              const path& folder) {
  Code code;
  std::vector<path> folders;
  for (size_t i = 0; i < options.size(); ++i) {
    std::string whole = options[i];
    if ((whole == "-I" || whole == "-D" || whole == "-U") && i + 1 < options.size())
      whole += options[++i];
    absl::string_view option = whole;
    if (absl::ConsumePrefix(&option, "-I") || absl::ConsumePrefix(&option, "--include-path=")) {
      folders.push_back(folder / std::string(absl::StripAsciiWhitespace(option)));
      continue;
    }
    // KTT takes several options in one string.
    for (const absl::string_view word : absl::StrSplit(option, ' ', absl::SkipEmpty())) {
      code.add_options(std::string(word));
    }
  }
  HONE_RETURN_IF_ERROR(Gatherer(std::move(folders)).Gather(source, code));
  return code;
}

}  // namespace hone::user
