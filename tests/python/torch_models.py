"""Small models for the tests of `hone.torch`, and the means to make hone's kernels run them."""

import copy
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager

import pytest

import hone

os.environ["HF_HUB_OFFLINE"] = "1"  # Every model here has random weights.

torch = pytest.importorskip("torch")
nn = torch.nn

LLAMA_LAYERS = 8  # Linear ones: seven in the block, and the head.


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up = (nn.Linear(16, 24, bias=False) for _ in range(2))
        self.down = nn.Linear(24, 16)

    def forward(self, x):
        return self.down(nn.functional.silu(self.gate(x)) * self.up(x))


def llama(**changes):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "vocab_size": 64, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(**sizes | changes, num_attention_heads=2)
    return transformers.LlamaForCausalLM(config).eval()


def force_kernels(daemon, model, *inputs, family="cpu"):
    """Has hone's kernels serve every layer of this call, and returns the unpatched result."""
    with hone.torch.record(model, "workload.csv"):
        expected = model(*inputs)
    daemon.force_on("workload.csv", f"--families={family}")
    return expected


def patched_copy(model):
    return hone.torch.patch(copy.deepcopy(model))


@contextmanager
def hits(count):
    before = hone.counts().hits
    yield
    assert hone.counts().hits - before == count


def run_python(script):
    """In a new process, for what depends on the order of imports."""
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def misaligned(tensor):
    """A copy whose address is odd, as in a checkpoint that is mapped from its file."""
    memory = bytearray(tensor.nbytes + 1)
    return torch.frombuffer(memory, dtype=tensor.dtype, offset=1).view(tensor.shape).copy_(tensor)
