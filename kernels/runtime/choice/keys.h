// The keys by which the store finds a problem, and the index its choice, ranges and neighbours.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "hone/v1/problem.pb.h"
#include "kernels/problem/fields.h"
#include "kernels/problem/subject_key.h"

namespace hone {

// The serialised canonical message. It names fields by their numbers, so no flag's spelling shows.
// Stores keep it, so a new field must stay empty while it has its default.
inline std::string ExactKey(const SubjectKey& key) { return ToProto(key).SerializeAsString(); }

// Whether the texts of two complete configs agree in the family and in each knob that both have. A
// revocation thus holds when a later release gives the family another knob.
bool IsSameConfig(absl::string_view a, absl::string_view b);

#define HONE_COUNT_SIZE(name, role, ...) +(FieldRole::role == FieldRole::kSize ? 1 : 0)
// The fields in which neighbours may differ.
using Sizes = std::array<int32_t, 0 HONE_PROBLEM_FIELDS(HONE_COUNT_SIZE, HONE_COUNT_SIZE)>;
#undef HONE_COUNT_SIZE

// These take a problem in canonical form.
Sizes SizesOf(const v1::Problem& problem);

// What a range shares with the problems in it.
Sizes SizesBesideM(const v1::Problem& problem);

// What neighbours share: all but their sizes.
std::string GroupKey(absl::string_view class_key, const v1::Problem& problem);

}  // namespace hone
