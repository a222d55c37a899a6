"""Quantised weights and models, as each format's own library writes and reads them."""

import copy

import pytest
from torch_models import nn, torch

SIZES = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 1, "vocab_size": 96}


def layer_of(n, k, dtype):
    """Its rows differ in scale, and its groups in their means."""
    torch.manual_seed(n + k)
    layer = nn.Linear(k, n, bias=False).requires_grad_(False)
    layer.weight.normal_().add_(torch.randn(k).cumsum(0) / 20).mul_(0.01 + torch.rand(n, 1) / 10)
    return layer.to(dtype)


def gptqmodel_layer(layer, method, bits=4, group=32, symmetric=False, act_order=False):
    pytest.importorskip("gptqmodel")
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear
    from gptqmodel.nn_modules.qlinear.torch_awq import AwqTorchLinear

    n, k = layer.weight.shape
    groups = torch.arange(k, dtype=torch.int32) // (k if group < 0 else group)
    groups = groups[torch.randperm(k)] if act_order else groups
    parts = [layer.weight[:, groups == i].float() for i in range(int(groups.max()) + 1)]
    scales = torch.stack([each.abs().amax(1) for each in parts], 1) / (2 ** (bits - 1) - 3)
    zeros = 2 ** (bits - 1) + (0 if symmetric else 1) * torch.randint(-2, 3, scales.shape)
    kind = AwqTorchLinear if method == "awq" else TorchLinear
    sizes = {"in_features": k, "out_features": n, "bits": bits, "group_size": group}
    flags = {"sym": symmetric, "desc_act": act_order, "bias": layer.bias is not None}
    packed = kind(**sizes, **flags, register_buffers=True)
    write = packed.pack if method == "awq" else packed.pack_original
    write(layer, scales.half(), zeros.half(), groups)
    if method == "gptq":
        from gptqmodel.utils.model import convert_gptq_v2_to_v1_format_module

        config = type("Config", (), {"bits": bits, "pack_dtype": torch.int32})
        convert_gptq_v2_to_v1_format_module(packed, config)
    return packed


def gptqmodel_weight(method, n, k, **settings):
    """The checkpoint's tensors, and the N by K matrix that the library makes of them."""
    packed = gptqmodel_layer(layer_of(n, k, torch.float16), method, **settings)
    tensors = copy.deepcopy(packed.state_dict())
    if method == "awq":
        return tensors, packed(torch.eye(k).half()).T
    if method == "gptq":
        from gptqmodel.utils.model import convert_gptq_v1_to_v2_format_module

        convert_gptq_v1_to_v2_format_module(packed, packed.bits, torch.int32)
    packed.optimize = lambda: None
    packed.post_init()
    return tensors, packed.dequantize_weight().T


def compress(model, scheme, ignore=()):
    """Rounds its weights in place by compressed-tensors, and returns the compressor."""
    pytest.importorskip("compressed_tensors")
    from compressed_tensors import quantization
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    if isinstance(scheme, str):
        scheme = quantization.preset_name_to_scheme(scheme, ["Linear"]).model_dump()
    group = {**scheme, "targets": ["Linear"]}
    config = quantization.QuantizationConfig(config_groups={"all": group}, ignore=list(ignore))
    quantization.apply_quantization_config(model, config)
    for module in model.modules():
        if not hasattr(module, "quantization_scheme"):
            continue
        weight, arguments = module.weight.data.float(), module.quantization_scheme.weights
        n, k = weight.shape
        whole = {"tensor": (n, k), "channel": (1, k), "block": (128, 128)}
        tile = whole.get(arguments.strategy, (1, arguments.group_size))
        least, most = (
            sign * nn.functional.max_pool2d(sign * weight[None], tile, ceil_mode=True)[0]
            for sign in (-1, 1)
        )
        of_tensor = None
        if hasattr(module, "weight_global_scale"):
            of_tensor = module.weight_global_scale.data.copy_(
                generate_gparam(least.min(), most.max())
            )
        scales, zeros = calculate_qparams(least, most, arguments, global_scale=of_tensor)
        module.weight_scale.data.copy_(scales.view_as(module.weight_scale))
        if not arguments.symmetric:
            module.weight_zero_point.data.copy_(zeros)
        for name in ("input_scale", "input_global_scale"):
            getattr(module, name, torch.empty(0)).data.fill_(0.02)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    return compressor


def compressed_weight(scheme, n, k, dtype):
    model = nn.Sequential(layer_of(n, k, dtype))
    compressor = compress(model, scheme)
    tensors = copy.deepcopy(model[0].state_dict())
    compressor.decompress_model(model)
    return tensors, model[0].weight.data


def llama(dtype):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**SIZES, num_attention_heads=4, attention_bias=True)
    model = transformers.LlamaForCausalLM(config).to(dtype).requires_grad_(False).eval()
    for name, each in model.named_parameters():
        if name.endswith("bias"):
            each.normal_(0, 0.1)
    config.dtype = dtype
    return model


def save_llama(folder, method, dtype=torch.float16, **settings):
    return save_quantised(folder, llama(dtype), method, **settings)


def save_quantised(folder, model, method, **settings):
    """All linear layers but the head are quantised. `method` may be one of compressed-tensors."""
    from safetensors.torch import save_file

    compressor = None
    if method in ("gptq", "gptq_v2", "awq"):
        for name, layer in list(model.model.named_modules()):
            if isinstance(layer, nn.Linear):
                model.model.set_submodule(name, gptqmodel_layer(layer, method, **settings))
        config = {"bits": 4, "group_size": 32, "sym": settings.get("symmetric", False)}
        config |= {"desc_act": settings.get("act_order", False)}
        if method == "awq":
            config |= {"quant_method": "awq", "version": "gemm", "zero_point": True}
        else:
            config |= {"quant_method": "gptq", "checkpoint_format": method}
        model.config.quantization_config = config
    elif method == "fp8":  # As DeepSeek and Qwen publish theirs.
        compress(model, "FP8_BLOCK", ignore=["lm_head"])
        for layer in filter(lambda each: hasattr(each, "weight_scale"), model.modules()):
            layer.weight_scale_inv = nn.Parameter(layer.weight_scale.float())
            del layer.weight_scale
        config = {"activation_scheme": "dynamic", "weight_block_size": [128, 128]}
        model.config.quantization_config = config | {"quant_method": "fp8"}
    else:
        compressor = compress(model, method, ignore=["lm_head"])
    model.config.save_pretrained(folder)
    if compressor:
        compressor.update_config(folder)
    tensors = {name: each.contiguous() for name, each in model.state_dict().items()}
    save_file(tensors, folder / "model.safetensors")
    return tensors


def assert_same_bits(got, wanted):
    assert got.keys() == wanted.keys()
    for name, each in wanted.items():
        assert (got[name].dtype, got[name].shape) == (each.dtype, each.shape), name
        assert torch.equal(*(x.flatten().view(torch.uint8) for x in (got[name], each))), name
