#include "kernels/compile/c_headers.h"

namespace hone {
namespace {

// The types are libcu++'s, which a source may include too.
constexpr const char* kIntegers = R"(
#ifndef HONE_C_INTEGERS
#define HONE_C_INTEGERS
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef long long intptr_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
typedef unsigned long long uintptr_t;
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t;
using ::size_t; using ::ptrdiff_t;
}
#define INT32_MAX 0x7fffffff
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 0xffffffffU
#define INT64_MAX 0x7fffffffffffffffLL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 0xffffffffffffffffULL
#endif
)";

constexpr const char* kLimits = R"(
#ifndef INT_MAX
#define CHAR_BIT 8
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define LLONG_MAX 0x7fffffffffffffffLL
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 0xffffffffffffffffULL
#endif
)";

constexpr const char* kFloats = R"(
#ifndef FLT_MAX
#define FLT_MAX 3.40282347e+38F
#define FLT_MIN 1.17549435e-38F
#define FLT_EPSILON 1.19209290e-7F
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#endif
)";

constexpr const char* kMath = R"(
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#define M_E 2.7182818284590452354
#endif
)";

constexpr EmbeddedFile kHeaders[] = {
    {"stdint.h", kIntegers}, {"cstdint", kIntegers}, {"inttypes.h", kIntegers},
    {"stddef.h", kIntegers}, {"cstddef", kIntegers}, {"limits.h", kLimits},
    {"climits", kLimits},    {"float.h", kFloats},   {"cfloat", kFloats},
    {"math.h", kMath},       {"cmath", kMath},       {"assert.h", ""},
    {"cassert", ""},         {"stdio.h", ""},        {"cstdio", ""},
    {"stdlib.h", ""},        {"cstdlib", ""},        {"string.h", ""},
    {"cstring", ""}};

}  // namespace

std::span<const EmbeddedFile> CHeaders() { return kHeaders; }

}  // namespace hone
