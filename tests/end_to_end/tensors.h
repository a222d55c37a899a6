#pragma once

#include <string>

#include "kernels/problem/problem.h"

namespace hone::test {

// Raw files, as `hone run` reads and writes them. Padding holds 0xff.
struct Tensors {
  std::string a;
  std::string b;
  std::string d;
};

// A and B of small integers, so that every order of summation gives this D.
Tensors SmallIntegerProduct(const Problem& problem);

}  // namespace hone::test
