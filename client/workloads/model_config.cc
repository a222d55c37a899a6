#include "client/workloads/model_config.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/workloads/builder.h"
#include "client/workloads/whole_number.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {

std::vector<std::string> ModelConfig::List(Names names) const {
  return absl::StrSplit(Text(names), ',', absl::SkipEmpty());
}

bool ModelConfig::Flag(Names names, bool usual) const {
  return Text(names).empty() ? usual : Text(names) == "true" || Text(names) == "1";
}

bool ModelConfig::HasSection(const std::string& name) const {
  const auto first = values_.lower_bound(name + ".");
  return first != values_.end() && absl::StartsWith(first->first, name + ".");
}

int64_t ModelConfig::SizeOr(Names names, int64_t usual, int64_t most) {
  const auto [name, text] = Find(names);
  int64_t size = 0;
  if (text.empty()) return usual;
  if (absl::SimpleAtoi(PlainDigits(text, '\0'), &size) && size >= 0 && size <= most) {
    return size == 0 ? usual : size;
  }
  Check(
      InvalidArgument(name, ": ", Quoted(text), " is not a whole number up to ", WithCommas(most)));
  return usual;
}

int64_t ModelConfig::Size(Names names, int64_t most) {
  const int64_t size = SizeOr(names, 0, most);
  if (size == 0) NeedsTransformers(absl::StrCat("a config without ", *names.begin()));
  return std::max<int64_t>(size, 1);
}

std::string ModelConfig::PlainType() const {
  const std::string given = Text({"torch_dtype", "dtype"});
  return given.empty() || given == "auto" ? "bf16" : given;
}

FieldValues ModelConfig::QuantisedFields() {
  if (!HasSection("quantization_config") && !HasSection("compression_config")) return {};
  const std::string method = Text({"quantization_config.quant_method"});
  const std::string bits = Text({"quantization_config.bits"});
  const std::string block = Text({"quantization_config.weight_block_size"});
  Entry layer;
  const DType plain = ParseDType(PlainType()).value_or(DType::kBF16);
  if (SizeBytes(plain) != 2) {
    NeedsTransformers("a quantised model in " + Quoted(PlainType()));
  } else if ((method == "fp8" || method == "fbgemm_fp8") && (block.empty() || block == "128,128")) {
    const std::string format = Text({"quantization_config.fmt"});
    if (!format.empty() && format != "e4m3") NeedsTransformers("FP8 in " + Quoted(format));
    layer.SetTypes(PlainType(), "e4m3", PlainType());
    const bool is_static = Text({"quantization_config.activation_scheme"}) == "static";
    layer.fields["scaling"] = !block.empty() ? "block" : is_static ? "tensor" : "row";
    layer.fields["quantise"] = "on";
  } else if ((method == "awq" || method == "gptq") &&
             (bits.empty() || bits == "4" || bits == "8")) {
    const std::string order = Text({"quantization_config.version", "quantization_config.format",
                                    "quantization_config.checkpoint_format"});
    if (!order.empty() && order != "gemm" && !absl::StartsWith(order, "gptq"))
      NeedsTransformers("weights in the order " + Quoted(order));
    if (Text({"quantization_config.backend"}) == "llm-awq" ||
        Flag({"quantization_config.is_marlin_format"}, false))
      NeedsTransformers("weights in another kernel's order");
    const std::string group = Text({"quantization_config.group_size"});
    layer.SetTypes(PlainType(), bits == "8" ? "s8" : "u4", PlainType());
    layer.fields["scale_dtype"] = PlainType();
    layer.fields["interleaved"] = "on";
    layer.fields["scaling"] = group == "-1" ? "row" : "group:" + (group.empty() ? "128" : group);
    const bool has_zeros = method == "awq" ? Flag({"quantization_config.zero_point"}, true)
                                           : !Flag({"quantization_config.sym"}, true);
    if (has_zeros) layer.fields["zero_points"] = "on";
  } else {
    NeedsTransformers("the quantisation " + Quoted(method) +
                      (bits.empty() ? "" : " with " + Quoted(bits) + " bits"));
  }
  if (!QuantisesEveryLayer()) NeedsTransformers("a quantisation of only some layers");
  return layer.fields;
}

// But the head and the routers.
bool ModelConfig::QuantisesEveryLayer() const {
  for (const char* key : {"quantization_config.modules_to_not_convert",
                          "quantization_config.ignored_layers", "quantization_config.ignore"}) {
    for (const std::string& path : List({key})) {
      const std::string name = path.substr(path.rfind('.') + 1);
      const bool is_plain = name == "lm_head" || name == "gate" || name == "embed_tokens";
      if (!is_plain && !absl::EndsWith(name, "norm")) return false;
    }
  }
  return !Flag({"quantization_config.lm_head"}, false) &&
         !HasSection("quantization_config.dynamic") &&
         Text({"quantization_config.modules_in_block_to_quantize"}).empty();
}

std::pair<std::string, std::string> ModelConfig::Find(Names names) const {
  for (const char* name : names) {
    const std::string text = ValueOr(values_, name);
    if (!text.empty()) return {name, absl::AsciiStrToLower(text)};
  }
  return {};
}

}  // namespace hone
