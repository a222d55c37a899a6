from dataclasses import dataclass
from typing import Literal


class ModelError(Exception):
    """The model cannot be read, for a cause that the user can mend."""


@dataclass(frozen=True)
class Product:
    """One multiplication by a model's weight. Its M follows the number of tokens."""

    path: str  # Of the layer, or of the parameter if the layer has several.
    # "linear" is a layer that computes as `nn.Linear` does, and "layer" another with the same job.
    # A "parameter" is multiplied by other code, as a router's is.
    kind: Literal["linear", "layer", "experts", "parameter"]
    n: int
    k: int
    dtype: str
    bias: bool = False
    layout: str = "rcr"
    matrices: int = 1  # The groups of experts, or else the batch.
    rows_per_token: int = 1
    ranks_sharing_rows: int = 1
    # Of the first product of experts, if their whole layer can be one problem.
    activation: str = ""
    saved_path: str = ""  # What a checkpoint calls it.
