#!/usr/bin/env python3
"""Times eager `generate()` on a Llama of 1B's sizes, patched and not. The host limits it."""

import argparse
import copy
import statistics
import time
from pathlib import Path
from typing import Any

import torch
from transformers import LlamaConfig, LlamaForCausalLM

import hone.torch
from driver import PROGRAMS, private_daemon

PROMPT_TOKENS = 64
NEW_TOKENS = 32
ROUNDS = 11


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    arguments = parser.parse_args()

    config = LlamaConfig(
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=128256,
        tie_word_embeddings=True,
    )
    with torch.device("cuda"):
        plain = LlamaForCausalLM(config).bfloat16().eval()
        prompt = torch.randint(config.vocab_size, (1, PROMPT_TOKENS))
    patched = hone.torch.patch(copy.deepcopy(plain))
    options: dict[str, Any] = dict.fromkeys(("min_new_tokens", "max_new_tokens"), NEW_TOKENS)
    options["pad_token_id"] = 0

    def token_ms(model: LlamaForCausalLM) -> float:
        began = time.perf_counter()
        model.generate(prompt, **options)
        torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - began) / NEW_TOKENS

    def compare(name: str) -> None:
        rounds = [(token_ms(patched), token_ms(plain)) for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{name}: {ours:.2f} ms a token, PyTorch {theirs:.2f}; {ours / theirs:.3f} of its time"
        )

    with private_daemon(arguments.programs) as daemon:
        hone.configure(server=daemon.address, tune_on_miss=False)
        compare("patched, not tuned")
        hone.configure(server=daemon.address, tune_on_miss=False)  # The report starts anew.
        hone.torch.tune(patched.generate, prompt, **options)
        compare("patched and tuned")
        hone.torch.report()


if __name__ == "__main__":
    main()
