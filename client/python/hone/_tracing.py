"""What Dynamo is told of hone's own functions."""

from collections.abc import Callable


def assume_constant_result(function: Callable[..., object]) -> None:
    """As `torch.compiler`'s, less the seconds that importing Dynamo takes."""
    vars(function)["_dynamo_marked_constant"] = True
