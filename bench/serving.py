#!/usr/bin/env python3
"""Times vLLM with hone's plug-in and without it, on random weights. Each start is a process."""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from driver import PROGRAMS, Json, private_daemon

LLAMA = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
}
QWEN = LLAMA | {
    "model_type": "qwen3_moe",
    "architectures": ["Qwen3MoeForCausalLM"],
    "hidden_size": 2048,
    "moe_intermediate_size": 768,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "norm_topk_prob": True,
    "num_hidden_layers": 48,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "vocab_size": 151936,
}
FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
INT4 = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True, "desc_act": False}
# Without this list vLLM asks the checkpoint, finds none, and quantises nothing.
INT4["modules_in_block_to_quantize"] = [
    *(f"self_attn.{each}_proj" for each in "qkvo"),
    *(f"mlp.{each}_proj" for each in ("gate", "up", "down")),
]
CASES: dict[str, Json] = {
    "llama": LLAMA,
    "llama-fp8": LLAMA | {"quantization_config": FP8},
    "llama-int4": LLAMA | {"quantization_config": INT4},
    "qwen3-moe": QWEN,
    "llama-invariant": LLAMA,
}
BATCHES = (1, 8, 64)
PROMPT_TOKENS, NEW_TOKENS, PROFILED_TOKENS = 32, 128, 4
ROUNDS = 5
WARM_STARTS = 3


def start_and_time(model: str, words: Json, prefill: int) -> Json:
    began = time.monotonic()
    import vllm

    engine = vllm.LLM(model, **words)
    result: Json = {"start_s": time.monotonic() - began}
    size = engine.model_config.get_vocab_size()

    def generate(batch: int, prompt: int, new: int) -> float:
        prompts = [
            {"prompt_token_ids": [(i + 7 * j) % size for j in range(prompt)]} for i in range(batch)
        ]
        sampling = vllm.SamplingParams(
            temperature=0, max_tokens=new, ignore_eos=True, detokenize=False
        )
        began = time.perf_counter()
        engine.generate(prompts, sampling, use_tqdm=False)
        return time.perf_counter() - began

    def seconds(*sizes: int) -> float:
        return statistics.median([generate(*sizes) for _ in range(1 + ROUNDS)][1:])

    for batch in BATCHES if prefill else ():
        both, first = (seconds(batch, PROMPT_TOKENS, new) for new in (1 + NEW_TOKENS, 1))
        result[f"step_{batch}_s"] = (both - first) / NEW_TOKENS
    if prefill:
        result["prefill_s"] = seconds(1, prefill, 1)
    if "profiler_config" in words:
        engine.start_profile()
        for batch in BATCHES:
            generate(batch, PROMPT_TOKENS, PROFILED_TOKENS)
        generate(1, prefill, 1)
        engine.stop_profile()
    return result


def in_a_process(*arguments: Any) -> Json:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(start_and_time, *arguments).result()


def warm_starts_s(model: str, all_words: dict[str, Json]) -> dict[str, float]:
    """The sides take turns, so that a change in the host's speed meets both."""
    rounds = [
        {side: in_a_process(model, words, 0)["start_s"] for side, words in all_words.items()}
        for _ in range(WARM_STARTS)
    ]
    return {side: statistics.median(each[side] for each in rounds) for side in all_words}


def tracing_to(folder: Path) -> Json:
    where = {"torch_profiler_dir": str(folder.absolute()), "torch_profiler_with_stack": False}
    return {"profiler_config": {"profiler": "torch", **where}}


def run_case(name: str, arguments: argparse.Namespace) -> Json:
    os.environ["VLLM_BATCH_INVARIANT"] = str(int(name.endswith("invariant")))
    words = {
        "load_format": "dummy",
        "skip_tokenizer_init": True,
        "dtype": "bfloat16",
        "enable_prefix_caching": False,
        "max_model_len": max(arguments.prefill, PROMPT_TOKENS + NEW_TOKENS) + 16,
        "max_num_batched_tokens": arguments.prefill,
        "max_num_seqs": max(BATCHES),
    } | arguments.engine
    on = {"additional_config": {"hone": {"budget_s": arguments.budget}}}
    sides: Json = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(CASES[name] | arguments.config))
        all_words = {"vllm": words, "hone": words | on}
        for side, own in all_words.items():
            traced = tracing_to(arguments.profile / f"{name}-{side}") if arguments.profile else {}
            sides[side] = in_a_process(folder, own | traced, arguments.prefill)
        if arguments.warm_start:
            for side, seconds in warm_starts_s(folder, all_words).items():
                sides[side]["warm_start_s"] = seconds
    ratios = {key: value / sides["hone"][key] for key, value in sides["vllm"].items()}
    decoding = statistics.geometric_mean(ratios[f"step_{batch}_s"] for batch in BATCHES)
    start = f", warm start {ratios['warm_start_s']:.3f}" if arguments.warm_start else ""
    print(f"{name}: decoding {decoding:.3f}, prefill {ratios['prefill_s']:.3f}{start}", flush=True)
    return sides | {"ratios": ratios}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--db", type=Path, help="a store to keep; by default an empty one")
    parser.add_argument("--budget", type=float, default=0, help="seconds of tuning for a problem")
    parser.add_argument("--prefill", type=int, default=4096, help="tokens, and the largest step")
    parser.add_argument("--warm-start", action="store_true", help="then time later starts too")
    parser.add_argument("--engine", type=json.loads, default={}, help="arguments of LLM, as JSON")
    parser.add_argument("--config", type=json.loads, default={}, help="changes to the model's")
    parser.add_argument("--profile", type=Path, help="a folder for traces of each side's steps")
    parser.add_argument("--json", type=Path, help="a file for the results")
    arguments = parser.parse_args()

    os.environ.update(VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo")
    results = {}
    with private_daemon(arguments.programs, arguments.db) as daemon:
        os.environ["HONE_SERVER"] = daemon.address
        for name in arguments.cases:
            results[name] = run_case(name, arguments)
            if arguments.json:
                arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
