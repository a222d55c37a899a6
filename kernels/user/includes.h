// The files that a user's source includes.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "hone/user/kernel.pb.h"

namespace hone::user {

inline constexpr absl::string_view kHasInclude = "__has_include(";

struct Include {
  absl::string_view directive;  // "include", "include_next", "import", "embed" or kHasInclude.
  absl::string_view name;       // Empty if a macro gives it.
  bool is_quoted = false;
};

std::string ToString(const Include& include);

// The text with `replace`'s answer for each directive that reads a file, from its first word to the
// end of the name. It does not try to tell code from comments and strings, which compilers lex in
// different ways, so it finds more than a compiler would and never less. Continued lines are
// joined, and lines keep their numbers.
std::string ReplaceIncludes(absl::string_view text,
                            absl::FunctionRef<std::string(const Include&)> replace);

// The code with no way left to include a file but its own headers and those under the compiler's
// include folders. Any other include becomes an #error, which is harmless in a comment.
Code Confined(Code code);

}  // namespace hone::user
