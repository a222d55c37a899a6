// What makes a user's kernel valid, and what identifies it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "hone/user/kernel.pb.h"

namespace hone::user {

// Of the source and its headers together.
inline constexpr int64_t kMaxCodeBytes = 16 << 20;
inline constexpr int kMaxHeaders = 4096;

// Of the contents and answers that are given element by element. A message must stay under 2 GiB.
inline constexpr int64_t kMaxDataBytes = int64_t{1500} << 20;
inline constexpr int64_t kMaxKernelBytes = kMaxDataBytes + kMaxCodeBytes;

// All that can be checked without a compiler or a search. A kernel with no answers is valid.
absl::Status Validate(const Kernel& kernel);

// SHA-256, in hex, of all that decides which configs there are and how they are launched, with the
// integer scalars. It leaves out other contents, access and the check, so a program can look a
// kernel up with other data than it was tuned on.
std::string HashOf(const Kernel& kernel);

inline constexpr size_t kDigitsOfName = 32;

// As "stencil(n=4096)@" and the first digits of that hash. Its choices are stored under this.
std::string NameOf(const Kernel& kernel);

// The bytes of an integer scalar, which counts as a size. Empty for any other argument.
std::string SizeIn(const Kernel& kernel, const Argument& argument);

// What an argument of a valid kernel takes.
int64_t BytesOf(const Argument& argument);

}  // namespace hone::user
