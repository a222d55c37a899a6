"""Random functions in which views, pointwise ops and reductions follow some products."""

import random

from torch_models import torch

K, BATCH = 16, 2

UNARY = [
    "{}.relu()",
    "{}.tanh()",
    "{}.sigmoid()",
    "{}.erf()",
    "{}.abs()",
    "-{}",
    "{} ** 2",
    "({} * 0.25).exp()",
    "({}.abs() + 1).log()",
    "({}.abs() + 1) ** -0.5",
    "1 / ({}.abs() + 1)",
    "1.5 - {}",
    "{}.clamp(-0.5, 1)",
    "{}.sin()",
    "F.silu({})",
    "F.gelu({})",
    "F.gelu({}, approximate='tanh')",
    "F.leaky_relu({})",
    "F.softmax({}, -1)",
]
BINARY = [
    "{} + {}",
    "{} * {}",
    "torch.sub({}, {}, alpha=0.5)",
    "{} / ({}.abs() + 1)",
    "torch.maximum({}, {})",
    "torch.where({1} > 0.25, {0}, {0} * {1})",
]


class Chain:
    """Its `source` defines `chain(x, *others)`, where `x` is (BATCH, tokens, K)."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self._lines, self._makers, self._live = [], [], []
        # Shapes are tracked with a number of tokens that no other size has.
        self._tokens = 7
        self._values = {"torch": torch, "F": torch.nn.functional}
        self._values["x"] = torch.randn(BATCH, self._tokens, K)
        self.rounds = False

        self._products()
        steps = [self._unary, self._unary, self._operand, self._operand, self._join, self._join]
        steps += [self._view, self._view, self._slices, self._rotate, self._reduce]
        steps += [self._in_place, self._cast, self._heads, self._consume]
        for _ in range(self._random.randint(2, 7)):
            self._random.choice(steps)(self._pick())
        results = [name for name in self._live[:-1] if self._is_result(name)] + self._live[-1:]
        names = ", ".join(["x", *(f"i{i}" for i in range(len(self._makers)))])
        body = [*self._lines, f"return {', '.join(results)},"]
        self.source = f"def chain({names}):\n" + "".join(f"    {line}\n" for line in body)

    def function(self):
        names = {"torch": torch, "F": torch.nn.functional}
        exec(self.source, names)
        return names["chain"]

    def inputs(self, tokens):
        return [torch.randn(BATCH, tokens, K), *(make(tokens) for make in self._makers)]

    def _is_result(self, name):
        is_read = any(name in line.partition("=")[2] for line in self._lines)
        return not is_read or self._random.random() < 0.2

    def _pick(self):
        return self._random.choice(self._live[-1:] * 3 + self._live)

    def _input(self, shape, scale=1.0, transposed=False):
        def make(tokens):
            sizes = [n // self._tokens * tokens if n % self._tokens == 0 else n for n in shape]
            return scale * (torch.randn(sizes[::-1]).T if transposed else torch.randn(sizes))

        name = f"i{len(self._makers)}"
        self._makers.append(make)
        self._values[name] = make(self._tokens)
        return name

    def _assign(self, expression):
        name = f"v{len(self._lines):02}"
        self._lines.append(f"{name} = {expression}")
        self._values[name] = eval(expression, self._values)
        self._live.append(name)
        return name

    def _shape(self, name):
        return tuple(self._values[name].shape)

    def _products(self):
        n, kind = self._random.choice((16, 32, 48, 64)), self._random.random()
        if kind < 0.2:
            self._assign(f"x @ {self._input((BATCH, K, n), 0.25)}")
            return
        transposed = self._random.random() < 0.3
        for _ in range(1 if kind < 0.6 else self._random.randint(2, 3)):
            width = self._random.choice((n, n, n, 32, 8))
            bias = self._input((width,)) if self._random.random() < 0.4 else None
            self._assign(f"F.linear(x, {self._input((width, K), 0.25, transposed)}, {bias})")

    def _unary(self, name):
        self._assign(self._random.choice(UNARY).format(name))

    def _operand(self, name):
        shape = [size if self._random.random() < 0.6 else 1 for size in self._shape(name)]
        shape = shape[self._random.randint(0, len(shape)) * (self._random.random() < 0.3) :]
        other = self._random.choice(("{}", "{}", "{}.tanh()")).format(self._input(shape))
        self._assign(self._random.choice(BINARY).format(*self._random.sample((name, other), 2)))

    def _join(self, name):
        def fits(other):
            own, its = self._shape(name), self._shape(other)
            return len(own) == len(its) and all(b in (a, 1) for a, b in zip(own, its, strict=True))

        others = [each for each in self._live if each != name and fits(each)] or [name]
        self._assign(self._random.choice(BINARY).format(name, self._random.choice(others)))

    def _has_columns(self, name, multiple):
        last = (1, *self._shape(name))[-1]
        return last % multiple == 0 and last % self._tokens != 0

    def _view(self, name):
        count = len(self._shape(name))
        views = [f"unsqueeze({self._random.randint(0, count)})"]
        if count > 1:
            first = self._random.randrange(count - 1)
            views += [f"transpose({first}, {first + 1})", f"flatten({first}, {first + 1})"]
        views += [f"unflatten(-1, (-1, {n}))" for n in (2, 16, 16) if self._has_columns(name, n)]
        self._assign(f"{name}.{self._random.choice(views)}")

    def _slices(self, name):
        if self._has_columns(name, 2):
            half = self._shape(name)[-1] // 2
            pieces = self._random.choice(
                (
                    ("chunk(2, -1)[0]", "chunk(2, -1)[1]"),
                    (
                        "__getitem__((..., slice(0, None, 2)))",
                        "unflatten(-1, (-1, 2)).select(-1, 1)",
                    ),
                    (f"narrow(-1, 0, {half})", f"narrow(-1, {half - 1}, {half})"),
                )
            )
            first, second = (self._assign(f"{name}.{piece}") for piece in pieces)
            self._assign(self._random.choice(BINARY).format(second, first))

    def _rotate(self, name):
        if self._has_columns(name, 16):
            heads = self._assign(f"{name}.unflatten(-1, (-1, 16))")
            turned = self._random.choice(
                (
                    f"torch.cat((-{heads}[..., 8:], {heads}[..., :8]), -1)",
                    f"torch.stack((-{heads}[..., 1::2], {heads}[..., ::2]), -1).flatten(-2)",
                )
            )
            self._assign(f"{heads} + {turned} * {self._input((16,))}")

    def _heads(self, name):
        if self._has_columns(name, 16):
            heads = self._assign(f"{name}.unflatten(-1, (-1, 16))")
            self._random.choice((self._operand, self._reduce))(heads)

    def _consume(self, name):
        """A later product, for which an epilogue takes all that it can."""
        if self._has_columns(name, 2) and self._values[name].dtype == torch.float32:
            self._assign(f"{name} @ {self._input((self._shape(name)[-1], 16), 0.25)}")

    def _reduce(self, name):
        if count := len(self._shape(name)):
            axes = self._random.choice(([-1], [-1], list(range(count - 1)), list(range(count))))
            reducer = self._random.choice(("sum", "mean", "amax", "amin"))
            keeps = self._random.random() < 0.6
            reduced = self._assign(f"{name}.{reducer}({axes or [0]}, {keeps})")
            if keeps and self._random.random() < 0.6:
                self._assign(f"{name} * {reduced}.tanh()")

    def _in_place(self, name):
        if self._random.random() < 0.5:
            self._assign(f"{name}.{self._random.choice(('mul_(0.5)', 'relu_()', 'add_(1)'))}")
        else:
            self._assign(f"{self._input(self._shape(name))}.add_({name})")

    def _cast(self, name):
        self.rounds = True
        self._assign(f"{name}.{self._random.choice(('half()', 'half().float()', 'double()'))}")
