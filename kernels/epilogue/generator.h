#pragma once

#include <string>

#include "kernels/epilogue/graph.h"

namespace hone::epilogue {

// Source that defines the struct Epilogue in `scope`, after the #include that it needs; see
// kernels/device/epilogue/epilogue.cuh. It is made of numbers and of hone's own words: no name from
// the epilogue's text is in it.
std::string GenerateSource(const Graph& graph, absl::string_view scope = "hone::device");

}  // namespace hone::epilogue
