// The model types whose products follow from a config without Python. For each of them,
// tests/python/test_transformers_configs.py holds hone's list equal to what transformers builds.
#pragma once

#include <cstdint>

namespace hone {

// Whether some layers have a bias: the config's key that says so, if any, and the class's default.
struct Bias {
  const char* key = "";
  bool usual = false;
};

// What the class does about a size that its config may hold.
enum class Key : uint8_t {
  kNeeded,    // Its default is a constant, which only transformers knows.
  kOptional,  // Its default follows from the other sizes.
  kIgnored,
};

enum class Mlp : uint8_t { kGated, kJoinedGate, kPlain };
enum class Experts : uint8_t { kNone, kMixtral, kQwen2, kQwen3, kDeepSeek };

struct Architecture {
  const char* model_type;
  Bias qkv_bias;
  Bias output_bias;
  Bias mlp_bias;
  bool head_bias = false;
  Key kv_heads = Key::kNeeded;
  Key head_size = Key::kOptional;
  bool joins_qkv = false;
  bool latent_attention = false;
  bool conv1d = false;  // Its weights are stored [in, out], and its sizes have GPT-2's names.
  Mlp mlp = Mlp::kGated;
  const char* activation = "silu";
  Experts experts = Experts::kNone;
};

inline constexpr Bias kAlways = {.usual = true};
inline constexpr Bias kAttentionBias = {"attention_bias"};

constexpr Architecture LikeLlama(const char* model_type, Bias mlp_bias) {
  return {.model_type = model_type,
          .qkv_bias = kAttentionBias,
          .output_bias = kAttentionBias,
          .mlp_bias = mlp_bias,
          .kv_heads = Key::kOptional};
}

constexpr Architecture LikeGemma(const char* model_type, const char* activation) {
  return {.model_type = model_type,
          .qkv_bias = kAttentionBias,
          .output_bias = kAttentionBias,
          .head_size = Key::kNeeded,
          .activation = activation};
}

inline constexpr Architecture kArchitectures[] = {
    {.model_type = "deepseek_v3",
     .qkv_bias = kAttentionBias,
     .output_bias = kAttentionBias,
     .latent_attention = true,
     .experts = Experts::kDeepSeek},
    LikeGemma("gemma", "gelu_pytorch_tanh"),
    LikeGemma("gemma2", "gelu_pytorch_tanh"),
    LikeGemma("gemma3_text", "gelu_pytorch_tanh"),
    {.model_type = "glm4",
     .qkv_bias = {"attention_bias", true},
     .head_size = Key::kNeeded,
     .mlp = Mlp::kJoinedGate},
    {.model_type = "gpt2",
     .qkv_bias = kAlways,
     .output_bias = kAlways,
     .mlp_bias = kAlways,
     .kv_heads = Key::kIgnored,
     .head_size = Key::kIgnored,
     .joins_qkv = true,
     .conv1d = true,
     .mlp = Mlp::kPlain,
     .activation = "gelu_new"},
    {.model_type = "gpt_neox",
     .qkv_bias = {"attention_bias", true},
     .output_bias = {"attention_bias", true},
     .mlp_bias = kAlways,
     .kv_heads = Key::kIgnored,
     .head_size = Key::kIgnored,
     .joins_qkv = true,
     .mlp = Mlp::kPlain,
     .activation = "gelu"},
    LikeLlama("granite", {"mlp_bias"}),
    LikeLlama("llama", {"mlp_bias"}),
    {.model_type = "mistral"},
    {.model_type = "mixtral", .experts = Experts::kMixtral},
    LikeLlama("olmo2", {}),
    {.model_type = "phi",
     .qkv_bias = kAlways,
     .output_bias = kAlways,
     .mlp_bias = kAlways,
     .head_bias = true,
     .kv_heads = Key::kOptional,
     .mlp = Mlp::kPlain,
     .activation = "gelu_new"},
    {.model_type = "phi3", .kv_heads = Key::kOptional, .joins_qkv = true, .mlp = Mlp::kJoinedGate},
    {.model_type = "qwen2", .qkv_bias = kAlways},
    {.model_type = "qwen2_moe", .qkv_bias = {"qkv_bias", true}, .experts = Experts::kQwen2},
    LikeGemma("qwen3", "silu"),
    {.model_type = "qwen3_moe",
     .qkv_bias = kAttentionBias,
     .output_bias = kAttentionBias,
     .experts = Experts::kQwen3},
    {.model_type = "starcoder2",
     .qkv_bias = {"use_bias", true},
     .output_bias = {"use_bias", true},
     .mlp_bias = {"use_bias", true},
     .mlp = Mlp::kPlain,
     .activation = "gelu_pytorch_tanh"},
};

}  // namespace hone
