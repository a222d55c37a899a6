"""Small quantised models with experts, under the names that real checkpoints use."""

import json

import checkpoints
import torch
import transformers
from safetensors.torch import save_file
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeMLP

SIZES = {"hidden_size": 256, "num_hidden_layers": 2, "vocab_size": 96, "num_experts_per_tok": 2}
SIZES |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 64}


def _model(config, margin=1):
    """Each token's embedding ranks the four experts by that margin, and the routers read that.

    With random routers, rounding would now and then send a token to another expert.
    """
    torch.manual_seed(0)
    config.dtype = torch.bfloat16
    model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
    model.model.embed_tokens.weight[:, :4] = margin * torch.rand(config.vocab_size, 4).argsort()
    for name, each in model.named_parameters():
        if name.endswith(("mlp.gate.weight", "mlp.router.weight")):
            each.copy_(torch.eye(*each.shape) / 8)
    return model


def save_qwen(folder, method, **settings):
    sizes = SIZES | {"head_dim": 128}  # No block of FP8's scales may span K and V.
    config = transformers.Qwen3MoeConfig(**sizes, num_experts=4, moe_intermediate_size=128)
    model = _model(config)
    for layer in model.model.layers:
        experts = (Qwen3MoeMLP(config, config.moe_intermediate_size) for _ in range(4))
        layer.mlp.experts = torch.nn.ModuleList(experts).bfloat16().requires_grad_(False)
    config.architectures = [type(model).__name__]
    checkpoints.save_quantised(folder, model, method, **settings)
    # The routers are linear layers to vLLM, and not to `transformers`.
    saved = json.loads((folder / "config.json").read_text())
    if method == "fp8":
        routers = [f"model.layers.{i}.mlp.gate" for i in range(config.num_hidden_layers)]
        saved["quantization_config"]["modules_to_not_convert"] = routers
    else:
        saved["quantization_config"].setdefault("ignore", []).append("re:.*mlp.gate$")
    (folder / "config.json").write_text(json.dumps(saved))


def save_gpt_oss(folder):
    """Its hidden size is no multiple of 256, so Marlin has it padded, as gpt-oss's is."""
    sizes = SIZES | {"hidden_size": 192, "intermediate_size": 96, "num_local_experts": 4}
    model = _model(transformers.GptOssConfig(**sizes, swiglu_limit=7.0), margin=4)
    tensors = {}
    for name, each in model.state_dict().items():
        if name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            experts, k, n = each.shape
            tensors[f"{name}_blocks"] = torch.randint(256, (experts, n, k // 32, 16)).byte()
            tensors[f"{name}_scales"] = torch.randint(120, 123, (experts, n, k // 32)).byte()
        else:
            tensors[name] = each.normal_(0, 0.3) if name.endswith("proj_bias") else each
    model.config.architectures = [type(model).__name__]
    model.config.quantization_config = {"quant_method": "mxfp4"}
    model.config.save_pretrained(folder)
    save_file(tensors, folder / "model.safetensors")
