// How generated source checks a plan's arguments against a kernel's parameter.
#pragma once

#ifdef __CUDACC_RTC__
// NVRTC has no offsetof.
#define HONE_OFFSET_OF(Type, member) __INTADDR__(&static_cast<Type*>(nullptr)->member)
#else
#define HONE_OFFSET_OF(Type, member) __builtin_offsetof(Type, member)
#endif

// For the struct that is called Kernel at this point.
#define HONE_ARGUMENT(member, offset, bytes)                                        \
  static_assert(HONE_OFFSET_OF(Kernel::Params, member) == offset &&                 \
                    sizeof(static_cast<Kernel::Params*>(nullptr)->member) == bytes, \
                "The plan passes " #member " in another place.")

// Does not compile if the struct has more members than these.
#define HONE_ALL_MEMBERS(of, ...)                    \
  {                                                  \
    [[maybe_unused]] const auto& [__VA_ARGS__] = of; \
  }
