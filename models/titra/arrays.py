"""Names for array types, and the few index tricks that ragged stays need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def starts_of(lengths: Ints) -> Ints:
    """Where each run begins when runs of these lengths are laid end to end."""
    return np.cumsum(lengths) - lengths


def positions_in(lengths: Ints) -> Ints:
    """Each element's place within its own run: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(starts_of(lengths), lengths)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`arange(start, start + length)` for each pair, laid end to end."""
    return np.repeat(starts, lengths) + positions_in(lengths)
