#pragma once

// Builds a function, with all that it calls, once for each width of vector, and runs the best one
// that the CPU has. ThreadSanitizer is not ready yet when the loader makes that choice.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define HONE_VECTORIZED \
  __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define HONE_VECTORIZED
#endif
