// A product of Python's arrays.
#pragma once

#include <string_view>

#include "client/lib/dispatcher.h"
#include "client/python/errors.h"

namespace hone::python {

struct Product {
  nb::handle framework;  // A hone._frameworks.Framework.
  nb::handle a;
  nb::handle b;
  nb::handle out;  // None for a new array.
  std::string_view epilogue;
  std::string_view numerics;
  std::string_view constant;
  nb::handle named;  // A dict: the other tensors, alpha and beta.
  std::string_view dtype;
  std::string_view scaling;
  std::string_view interleaved;
  std::string_view spread;
  std::string_view objective;
  std::string_view quantise;
};

// Its text is the product's, or static.
client::Problem ProblemOf(const Product& product);

// Returns D.
nb::object Matmul(client::Dispatcher& dispatcher, const Product& product);

}  // namespace hone::python
