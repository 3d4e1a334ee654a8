"""The task: what is observed, what can be given, how often, and what counts as a bad end."""

import re
from datetime import date, time
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from titra.schema import Duration, Section, hours

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
MOST_ACTIONS = 256


class Rewards(Section):
    good: float = 100
    adverse: float = 0

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.good <= self.adverse:
            raise ValueError("`good` must be greater than `adverse`")
        return self


class Outcome(Section):
    adverse: str
    rewards: Rewards = Rewards()


class Treatment(Section):
    unit: str | None = None
    per_window: Literal["total", "peak"] = "total"
    cuts: tuple[float, ...] = ()
    cuts_per_hour: tuple[float, ...] = ()
    max: Annotated[float, Field(gt=0)] | None = None
    """The largest believable peak, or the largest believable total per hour of a window."""
    codes: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _cuts_make_sense(self) -> Self:
        if self.cuts and self.cuts_per_hour:
            raise ValueError("give `cuts` or `cuts_per_hour`, not both")
        if self.cuts_per_hour and self.per_window == "peak":
            raise ValueError("a peak does not grow with the step: use `cuts`")
        if any(low >= high for low, high in pairwise((0, *self.cuts, *self.cuts_per_hour))):
            raise ValueError("cuts must be above 0 and rising; level 0 (none) needs no cut")
        return self

    def cuts_at(self, step_hours: float) -> tuple[float, ...]:
        return self.cuts or tuple(cut * step_hours for cut in self.cuts_per_hour)

    def limit_at(self, step_hours: float) -> float:
        if self.max is None:
            return float("inf")
        return self.max * step_hours if self.per_window == "total" else self.max


class Feature(Section):
    static: bool = False
    unit: str | None = None
    range: tuple[float, float] | None = None
    hold: Duration | None = None
    codes: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    """In arrays, a categorical value is its position in this list."""
    required: bool = False
    """Whether Titra defers when this feature is missing."""

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("write `range` as [lowest, highest]")
        return self


class SafetyRule(Section):
    """Never advise `treatment` above `max_level` while `feature` is out of bounds or unknown."""

    treatment: str
    feature: str
    below: float | None = None
    above: float | None = None
    max_level: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.below is None and self.above is None:
            raise ValueError("give `below`, `above` or both")
        return self


class Task(Section):
    name: str
    description: str = ""
    step: Duration
    max_windows: Annotated[int, Field(ge=2)] | None = None
    anchor: time | None = None
    timezone: str | None = None
    test_from: date | None = None
    """Stays that start on or after this date are the test set, and nothing is fitted on them."""
    outcome: Outcome
    treatments: Annotated[dict[str, Treatment], Field(min_length=1)]
    features: Annotated[dict[str, Feature], Field(min_length=1)]
    safety: tuple[SafetyRule, ...] = ()
    card: dict[str, str] = Field(default_factory=dict)
    """The model card's entries that only a person can write."""

    @field_validator("name")
    @classmethod
    def _name_is_safe(cls, name: str) -> str:
        if not re.fullmatch(NAME, name):
            raise ValueError("use up to 64 letters, digits, '-' and '_'")
        return name

    @field_validator("timezone")
    @classmethod
    def _zone_exists(cls, zone: str | None) -> str | None:
        try:
            return zone and ZoneInfo(zone).key
        except (KeyError, ValueError, OSError):
            raise ValueError('use an IANA time zone, such as "America/Detroit"') from None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.anchor is not None and not self.timezone:
            raise ValueError('`anchor` needs a `timezone`, such as "America/Detroit"')
        if self.anchor is not None and 24 % self.step_hours:
            raise ValueError("with an `anchor`, the step must divide 24 hours")
        names = [*self.features, *self.treatments, self.outcome.adverse, "stay_id", "window"]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"`{twice[0]}` has two roles: give each column one")
        actions = 1
        for treatment in self.treatments.values():
            actions *= len(treatment.cuts_at(1)) + 2
        if actions > MOST_ACTIONS:
            raise ValueError(f"the cuts make {actions} actions; the limit is {MOST_ACTIONS}")
        for rule in self.safety:
            if rule.treatment not in self.treatments or rule.feature not in self.features:
                raise ValueError(
                    f"the safety rule on `{rule.treatment}` and `{rule.feature}` must name "
                    "one of the task's treatments and one of its features"
                )
        return self

    @cached_property
    def step_hours(self) -> float:
        return hours(self.step)

    @cached_property
    def columns(self) -> dict[str, Feature]:
        """The columns of `Windows.values`, in order."""
        return self.features

    def with_step(self, step: str) -> "Task":
        """The same task at another step, under its own name, spanning the same time."""
        if hours(step) == self.step_hours:
            return self
        changed = self.model_dump() | {"step": step}
        if self.max_windows:
            changed["max_windows"] = max(2, round(self.max_windows * self.step_hours / hours(step)))
        task = Task.model_validate(changed)
        return Task.model_validate(changed | {"name": f"{self.name}-{task.step}"})
