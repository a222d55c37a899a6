"""Starts vLLM and generates, in this process or in a new one."""

import importlib
import json
import logging
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import numpy as np
import pytest

PROMPTS = [[464, 3139, 286, 4881, 318], [7454, 2402, 257, 640, 11, 612, 373]]
SMALL = {
    "skip_tokenizer_init": True,
    "max_model_len": 16,
    "max_num_batched_tokens": 16,
    "max_num_seqs": 2,
    "max_logprobs": -1,
    "kv_cache_memory_bytes": 1 << 26,
}
EAGER = {"enforce_eager": True}
ON = {"hone": {"budget_s": 0.2}}


@dataclass
class Run:
    tokens: list  # For each prompt of a batch.
    logprobs: list
    alone: list  # The last prompt's log-probabilities, when it has no company.
    calls: int  # Of hone's kernels, after the start.
    log: str
    whole: list  # If asked for: each prompt's log-probabilities of all tokens, at each step.

    def assert_like(self, other, tolerance):
        assert self.tokens == other.tokens
        for got, wanted in zip(self.logprobs, other.logprobs, strict=True):
            assert got == pytest.approx(wanted, abs=tolerance)

    def error_from(self, other):
        """The worst step's, as a share of its logits' spread. Unrelated logits give about 1.4.

        A text ends where the two take different tokens, which they may do at a tie.
        """
        errors = []
        for steps in zip(self.whole, other.whole, strict=True):
            for got, wanted in zip(*map(np.array, steps), strict=True):
                errors.append((got - wanted).std() / wanted.std())
                if got.argmax() != wanted.argmax():
                    break
        return np.max(errors)


class Log(logging.Handler):
    text = ""

    def emit(self, record):
        self.text += record.getMessage() + "\n"


def _outputs(engine, prompts, count, logprobs):
    import vllm

    sampling = vllm.SamplingParams(
        temperature=0, max_tokens=count, logprobs=logprobs, ignore_eos=True, detokenize=False
    )
    size = engine.model_config.get_vocab_size()
    prompts = [{"prompt_token_ids": [x % size for x in each]} for each in prompts]
    return [each.outputs[0] for each in engine.generate(prompts, sampling, use_tqdm=False)]


def _whole(engine, prompts, count):
    size = engine.model_config.get_vocab_size()
    return [
        [[step[token].logprob for token in range(size)] for step in each.logprobs]
        for each in _outputs(engine, prompts, count, logprobs=size)
    ]


def generate(engine, prompts, count):
    outputs = _outputs(engine, prompts, count, logprobs=0)
    return [list(x.token_ids) for x in outputs], [
        [each[token].logprob for token, each in zip(x.token_ids, x.logprobs, strict=True)]
        for x in outputs
    ]


@contextmanager
def started(model, **arguments):
    """Gives the engine and its log."""
    import vllm.distributed

    log = Log()
    logging.getLogger("vllm").addHandler(log)
    try:
        yield vllm.LLM(str(model), **SMALL | arguments), log
    finally:
        logging.getLogger("vllm").removeHandler(log)
        vllm.distributed.cleanup_dist_env_and_memory()


def run(model, after_start=lambda engine: None, count=8, whole=False, prompts=PROMPTS, **arguments):
    import hone

    with started(model, **arguments) as (engine, log):
        after_start(engine)
        before = hone.counts().hits
        batch, (_, [alone]) = generate(engine, prompts, count), generate(engine, prompts[1:], count)
        calls = hone.counts().hits - before
        return Run(*batch, alone, calls, log.text, _whole(engine, prompts, count) if whole else [])


def run_apart(model, *stand_ins, **arguments):
    """`stand_ins` name functions, by default of that module. The daemon dies after the start."""
    command = [sys.executable, __file__, json.dumps([str(model), stand_ins, arguments])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return Run(**json.loads(done.stdout.rpartition("\nRUN ")[2].partition("\n")[0]))


def weights_bytes(engine, named=""):
    def of(model):
        tensors = [
            x for name, x in (*model.named_parameters(), *model.named_buffers()) if named in name
        ]
        return sum({x.data_ptr(): x.untyped_storage().nbytes() for x in tensors}.values())

    return engine.apply_model(of)[0]


def save_model(folder, kind, **sizes):
    import torch
    import transformers

    torch.manual_seed(0)
    small = {"hidden_size": 128, "intermediate_size": 256, "vocab_size": 512}
    small |= {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.AutoConfig.for_model(kind, **small | sizes, initializer_range=0.1)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


def main(model, names, arguments):
    from own_daemon import OwnDaemon

    for name in names:
        module, _, function = name.rpartition(".")
        getattr(importlib.import_module(module or "stand_ins"), function)(pytest.MonkeyPatch())
    result = run(model, lambda engine: OwnDaemon().stop_daemon(signal.SIGKILL), **arguments)
    print("\nRUN", json.dumps(asdict(result)), flush=True)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
