// The one table of a problem's fields. Its text, its keys, the command line's flags, a workload's
// columns and the clients' conversions all follow from it.
#pragma once

#include <cstdint>

namespace hone {

enum class FieldRole : uint8_t {
  kSize,      // A kernel takes it at run time, so a neighbour's choice may serve.
  kIdentity,  // It changes what a kernel must do.
  kGoal,      // It changes only which kernel is best.
};

}  // namespace hone

// Each row is named after its field in v1::Problem, and they are in the order of a problem's text.
//
//   FIELD(name, role, the value's name in help, help)
//   SWITCH(name, role, usual word, other word, the bool in Problem, help)
//
// A field with no help has no flag of its own: the shape or --dtype gives it.
// clang-format off
#define HONE_PROBLEM_FIELDS(FIELD, SWITCH) \
  FIELD(min_m, kSize, "", "") \
  FIELD(m, kSize, "", "") \
  FIELD(n, kSize, "", "") \
  FIELD(k, kSize, "", "") \
  FIELD(a_dtype, kIdentity, "", "") \
  FIELD(b_dtype, kIdentity, "", "") \
  FIELD(out_dtype, kIdentity, "TYPE", \
        "Type of D, which may also be s32 (default: that of A, or a wider one after 8 bits)") \
  FIELD(scaling, kIdentity, "MODE", \
        "Scales of 8- and 4-bit operands: none (default), tensor, row, block or group:G") \
  FIELD(scale_dtype, kIdentity, "TYPE", \
        "Type of quantised weights' scales: f32 (default), or that of A") \
  SWITCH(quantise, kIdentity, "off", "on", scaling.quantises_a, \
         "A 16-bit A is first quantised to B's e4m3, as --scaling says (default: off)") \
  SWITCH(zero_points, kIdentity, "off", "on", scaling.has_zeros, \
         "Integer weights have a zero point with each scale (default: off)") \
  SWITCH(interleaved, kIdentity, "off", "on", interleaved, \
         "Quantised weights lie in hone's faster order (default: off)") \
  FIELD(layout, kIdentity, "ABD", "r (row-major) or c for each of A, B and D (default: rcr)") \
  FIELD(parts, kIdentity, "N,N...", \
        "B is 2 to 4 matrices of these widths, side by side (default: one)") \
  FIELD(batch, kSize, "N", "Number of products (default: 1)") \
  FIELD(groups, kIdentity, "G", "Experts that share the M rows, each with a B of its own") \
  SWITCH(spread, kSize, "even", "skewed", skewed, "Their sizes in tuning (default: even)") \
  FIELD(gather, kSize, "ROWS", "With groups: A has this many rows, which indices pick from") \
  SWITCH(scatter, kIdentity, "off", "on", scatters, \
         "With groups: indices say where each row of D goes (default: off)") \
  FIELD(topk, kIdentity, "N", \
        "With groups: a whole layer of experts, in which each token goes to this many") \
  FIELD(all_groups, kSize, "G", "With topk: the experts of all ranks (default: groups)") \
  SWITCH(down_bias, kIdentity, "off", "on", moe.has_down_bias, \
         "With topk: each expert adds a bias to its result (default: off)") \
  FIELD(lda, kSize, "N", "Leading dimension of A, in elements (default: packed)") \
  FIELD(ldb, kSize, "N", "The same for B") \
  FIELD(ldd, kSize, "N", "The same for D") \
  FIELD(align, kSize, "BYTES", "What every operand's address is a multiple of (default: 256)") \
  FIELD(epilogue, kIdentity, "TEXT", \
        "Such as 'D = gelu(acc + bias[n])', or a name from `hone presets`") \
  FIELD(numerics, kIdentity, "MODE", "reproducible (default), batch-invariant or fast") \
  SWITCH(cache, kGoal, "cold", "warm", warm_cache, \
         "Time with operands cold (default) or warm in the cache") \
  SWITCH(overlap, kIdentity, "off", "on", may_overlap, \
         "May start while the previous kernel ends (default: on with --constant)") \
  SWITCH(constant, kIdentity, "none", "b", constant_b, \
         "No recent kernel writes B, so it may be read during that overlap") \
  FIELD(objective, kGoal, "GOAL", \
        "time (default), or energy[:P]: the fewest joules within P% of the fastest (default: 10)")
// clang-format on

// For the rows that a use of the table passes over.
#define HONE_SKIP_FIELD(...)
