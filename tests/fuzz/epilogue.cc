// A libFuzzer target. Any text gives one line of error, or a graph that its canonical text gives
// too.
#include <cstdint>
#include <cstdlib>

#include "absl/strings/match.h"
#include "kernels/epilogue/describe.h"
#include "kernels/epilogue/generator.h"
#include "kernels/epilogue/graph.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace epilogue = hone::epilogue;
  epilogue::Context context = {.operand_type =
                                   size % 5 == 0 ? hone::DType::kF64 : hone::DType::kBF16};
  const auto graph = epilogue::Parse({reinterpret_cast<const char*>(data), size}, context);
  if (!graph.ok()) {
    const absl::string_view message = graph.status().message();
    if (!absl::StartsWith(message, "line ") || absl::StrContains(message, '\n')) std::abort();
    return 0;
  }
  context.d_type = graph->tensors[0].port.type;
  const auto again = epilogue::Parse(graph->text, context);
  if (!again.ok() || *again != *graph) std::abort();
  if (GenerateSource(*graph).empty() || Describe(*graph).empty()) std::abort();
  return 0;
}
