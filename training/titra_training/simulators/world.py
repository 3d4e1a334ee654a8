"""What a simulated disease must describe: hidden physiology, its signs, and the clinicians."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from titra.arrays import Floats, Ints

Body = dict[str, Floats]
"""Hidden quantities by name, one value per stay, in standard deviations at admission."""


@dataclass(frozen=True)
class Sign:
    """A measurement: `typical`, plus weighted hidden quantities, a personal offset and noise."""

    name: str
    typical: float
    spread: float
    """The standard deviation of the personal offset."""
    noise: float
    weights: Mapping[str, float] = field(default_factory=dict)
    digits: int = 0
    limits: tuple[float, float] = (0, np.inf)
    skewed: bool = False
    """Whether the terms add on the log scale."""

    def read(self, body: Body, stays: Ints, rng: np.random.Generator) -> Floats:
        shift = self.spread * body[self.name][stays] + self.noise * rng.standard_normal(len(stays))
        for name, weight in self.weights.items():
            shift += weight * body[name][stays]
        value = self.typical * np.exp(shift) if self.skewed else self.typical + shift
        return value.clip(*self.limits).round(self.digits)


@dataclass(frozen=True)
class Panel:
    """Signs that are measured together: on admission, then at random and more often if sick."""

    every: float
    """The mean hours between measurements of an average patient."""
    delay: float
    """The mean hours until the result is known."""
    signs: tuple[Sign, ...]


@dataclass(frozen=True)
class Drug:
    code: str
    unit: str
    bands: tuple[tuple[float, float], ...]
    """The lowest and highest dose of each level; per hour for a volume."""
    form: str
    """A `volume` runs evenly, a `rate` is held, and a `bolus` is given at once."""
    digits: int = 0


class World(ABC):
    """Times are in hours. Clinicians see only the chart, and treatments act through `effect`."""

    name: str
    tick: float
    order_every: float
    """An order's dose is fixed for this long."""
    round_every: float
    """At a round, clinicians read the mean of each `watched` sign since the last one."""
    longest: float
    first_round: int | None = None
    """The hour of the day at which rounds fall; None if they count from admission."""
    panels: tuple[Panel, ...]
    drugs: tuple[Drug, ...]
    watched: tuple[str, ...]

    @abstractmethod
    def admit(
        self, age: Floats, readmitted: Floats, rng: np.random.Generator
    ) -> tuple[Body, dict[str, NDArray[Any]]]:
        """The hidden state on arrival, and any static columns besides age and sex."""

    @abstractmethod
    def evolve(self, body: Body, doses: Floats, effect: float, rng: np.random.Generator) -> None:
        """Move the hidden state on by one tick under these (stays, drugs) doses."""

    @abstractmethod
    def prescribe(
        self, chart: dict[str, Floats], levels: Ints, at_round: bool, rng: np.random.Generator
    ) -> Ints:
        """The clinicians' next (stays, drugs) levels, given those now running."""

    @abstractmethod
    def hazards(self, body: Body) -> tuple[Floats, Floats]:
        """The hourly rates of death and of discharge."""

    @abstractmethod
    def later_death(self, body: Body) -> Floats:
        """The chance of dying in hospital after the record ends."""

    def drift(
        self, body: Body, name: str, rate: Floats, volatility: float, rng: np.random.Generator
    ) -> None:
        """One Euler step of a diffusion, kept within what a body can show."""
        shock = volatility * self.tick**0.5 * rng.standard_normal(len(rate))
        body[name] = (body[name] + rate * self.tick + shock).clip(-3.5, 3.5)


def logistic(x: Floats) -> Floats:
    return 1 / (1 + np.exp(-x))
