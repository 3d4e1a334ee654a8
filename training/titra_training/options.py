"""What a user chooses for a training run, and what every method hands back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import torch
from threadpoolctl import threadpool_limits

from titra.evidence import Evidence
from titra.policy import Policy

Progress = Callable[[str, int, int], None]
"""Told a stage's name, how many of its steps are done, and how many it has."""


def quietly(stage: str, done: int, total: int) -> None:
    """Progress that nobody watches."""


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums taken in one order, so that a seed gives the same model on any number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class Options:
    method: Literal["tabular", "bcq"] = "tabular"
    preset: Literal["quick", "default", "paper"] = "default"
    seed: int = 0
    alert_budget: float = 0.4
    """The largest share of decisions that may carry advice."""
    encoder: Literal["feedforward", "gru"] = "feedforward"
    """For the tabular method; BCQ always reads a GRU."""
    ess_floor: float | None = None
    """Overrides the ESS that a candidate needs to be selected, as a share of validation stays."""


@dataclass(frozen=True)
class Learned:
    policy: Policy
    evidence: Evidence
    settings: dict[str, Any]
    """Every hyperparameter, as JSON values."""
