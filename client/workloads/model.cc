#include "client/workloads/model.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/workloads/architecture.h"
#include "client/workloads/model_config.h"
#include "support/arithmetic.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int64_t kMaxLayers = 10'000;

// The epilogue's function for it, or nothing.
std::string FunctionOf(const std::string& activation) {
  const FieldValues functions = {{"silu", "silu"},
                                 {"swish", "silu"},
                                 {"relu", "relu"},
                                 {"gelu", "gelu"},
                                 {"gelu_new", "gelu_tanh"},
                                 {"gelu_fast", "gelu_tanh"},
                                 {"gelu_pytorch_tanh", "gelu_tanh"}};
  return ValueOr(functions, activation);
}

// What a layer's products share.
struct Weights {
  std::string prefix;  // Of their names.
  int64_t layers = 1;
  bool bias = false;
  bool is_patched = false;
  FieldValues fields;

  Entry Product(absl::string_view name, int64_t n, int64_t k, int64_t per_layer = 1) const {
    Entry entry = {
        .fields = fields, .name = absl::StrCat(prefix, name), .count = layers * per_layer};
    entry.fields.insert({{"n", absl::StrCat(n)}, {"k", absl::StrCat(k)}});
    if (bias) entry.fields["epilogue"] = "bias";
    return entry;
  }

  Entry Fused(absl::string_view name, int64_t n, int64_t k, const std::string& epilogue) const {
    Entry entry = Product(name, n, k);
    entry.fields["epilogue"] = epilogue;
    return entry;
  }
};

class Model {
 public:
  Model(const FieldValues& config, const Architecture& architecture, Ranks ranks)
      : config_(config), architecture_(architecture), ranks_(ranks) {}

  absl::StatusOr<std::vector<Part>> Parts() {
    CheckIsCausalDecoder();
    AddAttention();
    AddFeedForward();
    AddHead();
    HONE_RETURN_IF_ERROR(config_.status());
    return std::move(parts_);
  }

 private:
  void AddPart(const Weights& weights, std::vector<Form> forms, size_t layers_form = 0) {
    parts_.push_back(
        {.forms = std::move(forms), .layers_form = layers_form, .is_patched = weights.is_patched});
  }

  // One rank's share.
  int64_t Shard(int64_t size, absl::string_view what, absl::string_view flag, int64_t ranks) {
    if (size % ranks != 0) {
      config_.Check(
          InvalidArgument(flag, " ", ranks, " does not divide the model's ", size, " ", what));
    }
    return DivideUp(size, ranks);
  }
  int64_t Shard(int64_t size, absl::string_view what) {
    return Shard(size, what, "--tp", ranks_.tensor);
  }

  bool Has(Bias bias) const { return config_.Flag({bias.key}, bias.usual); }

  int64_t Size(Key key, const char* name, int64_t derived) {
    if (key == Key::kIgnored) return derived;
    return key == Key::kNeeded ? config_.Size({name}) : config_.SizeOr({name}, derived);
  }

  // The head and the routers are never quantised.
  Weights Unquantised(int64_t layers) const {
    return {.layers = layers, .fields = {{"a_dtype", config_.PlainType()}}};
  }

  Weights Layers(int64_t layers, Bias bias, const char* prefix = "") const {
    Weights weights = Unquantised(layers);
    weights.prefix = prefix;
    weights.bias = Has(bias);
    weights.is_patched = config_.Text({"quantization_config.quant_method"}) != "fbgemm_fp8";
    if (architecture_.conv1d) weights.fields["layout"] = "rrr";
    if (!quantised_fields_.empty()) weights.fields = quantised_fields_;
    return weights;
  }

  // Other classes of a type have another head, or none.
  void CheckIsCausalDecoder() {
    for (const std::string& name : config_.List({"architectures"})) {
      if (!absl::EndsWith(name, "forcausallm") && !absl::EndsWith(name, "lmheadmodel"))
        config_.NeedsTransformers("the class " + Quoted(name));
    }
    if (config_.Flag({"add_cross_attention"}, false)) config_.NeedsTransformers("cross-attention");
    if (config_.HasSection("per_layer_config")) config_.NeedsTransformers("a per_layer_config");
  }

  void AddAttention() {
    const int64_t heads = config_.Size({"num_attention_heads", GptName("n_head")});
    const Weights weights = Layers(layers_, architecture_.qkv_bias);
    const int64_t width = architecture_.latent_attention
                              ? AddLatentInput(weights, Shard(heads, "attention heads"))
                              : AddQkv(weights, heads);
    AddOutput(Layers(layers_, architecture_.output_bias), "output", width);
  }

  // Both return the width of the attention's result on this rank.
  int64_t AddQkv(const Weights& weights, int64_t heads) {
    const int64_t head_size =
        Size(architecture_.head_size, "head_dim", std::max<int64_t>(hidden_ / heads, 1));
    const int64_t kv_heads = Size(architecture_.kv_heads, "num_key_value_heads", heads);
    const int64_t q = Shard(heads, "attention heads") * head_size;
    const bool replicated = ranks_.tensor % kv_heads == 0;
    const int64_t kv = (replicated ? 1 : Shard(kv_heads, "KV heads")) * head_size;
    AddPart(weights, {{weights.Product("qkv", q + 2 * kv, hidden_)}},
            architecture_.joins_qkv ? 0 : 1);
    if (!architecture_.conv1d) {
      parts_.back().forms.push_back(
          {weights.Product("q", q, hidden_), weights.Product("k_v", kv, hidden_, 2)});
    }
    return q;
  }

  // Every rank holds the whole of the projections down to the latent vectors.
  int64_t AddLatentInput(Weights weights, int64_t heads) {
    const int64_t q_rank = config_.Size({"q_lora_rank"});
    const int64_t kv_rank = config_.Size({"kv_lora_rank"});
    const int64_t plain = config_.Size({"qk_nope_head_dim"});
    const int64_t rotary = config_.Size({"qk_rope_head_dim"});
    const int64_t value = config_.Size({"v_head_dim"});
    AddPart(weights,
            {{weights.Product("qkv_down", q_rank + kv_rank + rotary, hidden_)},
             {weights.Product("q_down", q_rank, hidden_),
              weights.Product("kv_down", kv_rank + rotary, hidden_)}},
            /*layers_form=*/1);
    weights.bias = false;
    AddPart(weights, {{weights.Product("q_up", heads * (plain + rotary), q_rank)}});
    AddPart(weights, {{weights.Product("kv_up", heads * (plain + value), kv_rank)}});
    return heads * value;
  }

  // A product that ends a block. With several ranks, bias and residual follow an all-reduce.
  void AddOutput(Weights weights, const std::string& name, int64_t width) {
    weights.bias &= ranks_.tensor == 1;
    AddPart(weights, {{weights.Product(name, hidden_, width)}});
    if (ranks_.tensor > 1) return;
    parts_.back().forms.push_back(
        {weights.Fused(name + "_residual", hidden_, width,
                       weights.bias ? "D = acc + bias[n] + C[m,n]" : "residual")});
  }

  std::string Activation() const {
    const std::string named =
        config_.Text({"hidden_activation", "hidden_act", "activation_function"});
    return FunctionOf(named.empty() ? architecture_.activation : named);
  }

  void AddUp(const Weights& weights, int64_t width, bool joins_gate) {
    const std::string function = Activation();
    Entry fused;
    if (architecture_.mlp != Mlp::kPlain) {
      AddPart(weights,
              {{weights.Product("gate_up", 2 * width, hidden_)},
               {weights.Product("gate_or_up", width, hidden_, 2)}},
              joins_gate ? 0 : 1);
      fused = weights.Fused(
          function == "silu" ? "gate_up_swiglu" : "gate_up_" + function, 2 * width, hidden_,
          absl::StrCat("D = ", function,
                       weights.bias ? "(acc.lo + bias.lo[n]) * (acc.hi + bias.hi[n])"
                                    : "(acc.lo) * acc.hi"));
    } else {
      AddPart(weights, {{weights.Product("up", width, hidden_)}});
      fused =
          weights.Fused("up_" + function, width, hidden_,
                        absl::StrCat("D = ", function, weights.bias ? "(acc + bias[n])" : "(acc)"));
    }
    if (!function.empty()) parts_.back().forms.push_back({fused});
  }

  void AddFeedForward() {
    const int64_t sparse = SparseLayers();
    if (sparse < layers_) {
      const int64_t whole = architecture_.conv1d ? config_.SizeOr({"n_inner"}, 4 * hidden_)
                                                 : config_.Size({"intermediate_size"});
      const int64_t width = Shard(whole, "MLP columns");
      const Weights weights = Layers(layers_ - sparse, architecture_.mlp_bias);
      AddUp(weights, width, architecture_.mlp == Mlp::kJoinedGate);
      AddOutput(weights, "down", width);
    }
    if (sparse > 0) {
      const int64_t experts =
          config_.Size({"num_local_experts", "num_experts", "n_routed_experts"});
      const int64_t width =
          config_.Size({architecture_.experts == Experts::kMixtral ? "intermediate_size"
                                                                   : "moe_intermediate_size"});
      AddRouter(sparse, experts);
      AddRoutedExperts(Layers(sparse, {}, "expert_"), experts, width);
      AddSharedExperts(Layers(sparse, {}, "shared_"), width);
    } else if (ranks_.expert > 1) {
      config_.Check(InvalidArgument("--ep: the model has no experts"));
    }
  }

  int64_t SparseLayers() {
    if (architecture_.experts == Experts::kNone) return 0;
    if (architecture_.experts == Experts::kMixtral) return layers_;
    if (architecture_.experts == Experts::kDeepSeek) {
      const char* const key = "first_k_dense_replace";
      return config_.Text({key}) == "0" ? layers_
                                        : std::max<int64_t>(layers_ - config_.Size({key}), 0);
    }
    const std::set<std::string> dense = absl::StrSplit(config_.Text({"mlp_only_layers"}), ',');
    const int64_t step = config_.SizeOr({"decoder_sparse_step"}, 1);
    int64_t sparse = 0;
    for (int64_t i = step - 1; i < layers_; i += step) {
      if (!dense.contains(absl::StrCat(i))) ++sparse;
    }
    return sparse;
  }

  // DeepSeek's class routes in f32, and engines in the model's type.
  void AddRouter(int64_t layers, int64_t experts) {
    Weights weights = Unquantised(layers);
    AddPart(weights, {{weights.Product("router", experts, hidden_)}});
    if (architecture_.experts != Experts::kDeepSeek) return;
    weights.fields["a_dtype"] = "f32";
    parts_.back().forms.push_back({weights.Product("router", experts, hidden_)});
    parts_.back().layers_form = 1;
  }

  // An expert's result is weighted before it meets the residual, so none is fused.
  void AddExpert(const Weights& weights, int64_t width, bool joins_gate) {
    AddUp(weights, width, joins_gate);
    AddPart(weights, {{weights.Product("down", hidden_, width)}});
  }

  void AddRoutedExperts(Weights weights, int64_t experts, int64_t width) {
    const int64_t groups = Shard(experts, "experts", "--ep", ranks_.expert);
    if (groups > 1) weights.fields["groups"] = absl::StrCat(groups);
    weights.is_patched = false;
    const size_t first = parts_.size();
    if (ranks_.expert == 1) width = Shard(width, "columns of an expert");
    AddExpert(weights, width, /*joins_gate=*/true);
    const int64_t topk = config_.Size({"num_experts_per_tok"});
    for (size_t i = first; i < parts_.size(); ++i) {
      parts_[i].rows_per_token = topk;
      parts_[i].ranks_sharing_rows = ranks_.expert;
    }
    if (Activation().empty()) return;

    weights.prefix = "";
    Entry layer = weights.Fused("experts", 2 * width, hidden_,
                                absl::StrCat("D = ", Activation(), "(acc.lo) * acc.hi"));
    FieldValues& fields = layer.fields;
    fields.insert({{"groups", absl::StrCat(groups)},
                   {"topk", absl::StrCat(topk)},
                   {"all_groups", absl::StrCat(experts)}});
    const std::string scaling = ValueOr(fields, "scaling");
    if (scaling == "tensor") fields["scaling"] = "row";  // A layer finds its tokens' scales itself.
    parts_.push_back(
        {.forms = {{layer}}, .is_patched = scaling.empty() || scaling == "block", .is_moe = true});
  }

  void AddSharedExperts(const Weights& weights, int64_t expert_width) {
    const bool is_qwen2 = architecture_.experts == Experts::kQwen2;
    if (!is_qwen2 && architecture_.experts != Experts::kDeepSeek) return;
    const int64_t width = is_qwen2 ? config_.Size({"shared_expert_intermediate_size"})
                                   : config_.Size({"n_shared_experts"}) * expert_width;
    AddExpert(weights, Shard(width, "columns of the shared experts"), /*joins_gate=*/false);
    if (!is_qwen2) return;
    if (!quantised_fields_.empty()) config_.NeedsTransformers("a quantised shared expert's gate");
    AddPart(weights, {{weights.Product("router", 1, hidden_)}});
  }

  void AddHead() {
    const int64_t words = config_.Size({"vocab_size"});
    Weights weights = Unquantised(1);
    weights.bias = architecture_.head_bias;
    weights.is_patched = true;
    AddPart(weights, {{weights.Product("head", DivideUp(words, ranks_.tensor), hidden_)}});
  }

  const char* GptName(const char* name) const { return architecture_.conv1d ? name : ""; }

  ModelConfig config_;
  const Architecture& architecture_;
  const Ranks ranks_;
  const int64_t hidden_ = config_.Size({"hidden_size", GptName("n_embd")});
  const int64_t layers_ = config_.Size({"num_hidden_layers", GptName("n_layer")}, kMaxLayers);
  const FieldValues quantised_fields_ = config_.QuantisedFields();
  std::vector<Part> parts_;
};

}  // namespace

bool IsModelConfig(const FieldValues& config) {
  const ModelConfig::Names names = {"model_type", "hidden_size", "n_embd"};
  return !config.contains("m") && !ModelConfig(config).Text(names).empty();
}

absl::StatusOr<std::vector<Part>> PartsOf(const FieldValues& config, Ranks ranks) {
  const std::string type = ValueOr(config, "model_type");
  if (type.empty()) {
    return InvalidArgument(
        R"(the config has no model_type, which decides its layers; add one, as in "model_type": "llama")");
  }
  for (const Architecture& architecture : kArchitectures) {
    if (type == architecture.model_type) return Model(config, architecture, ranks).Parts();
  }
  return absl::UnimplementedError("the model type " + Quoted(type));
}

}  // namespace hone
