"""The task: what is observed, what can be given, how often, and what counts as a bad end."""

import re
from collections import Counter
from datetime import date, time
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError, field_validator, model_validator

from titra.errors import TaskError
from titra.fhir.section import FhirSection
from titra.meds import MedsSection
from titra.mimic import MimicSection
from titra.schema import Duration, Positive, Section, Text, hours

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
MOST_ACTIONS = 256
KEYS = ("stay_id", "window", "patient_id", "clinician_id", "start", "end")
DETAILS = (
    *("eligible_from", "treatments_recorded", "cut_short"),
    *("time", "code", "value", "unit", "end_time", "available_time"),
)
"""With `KEYS`, the columns that mean the same under every task."""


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
    when: tuple[Text, ...] = ()
    """The values of that column that are adverse, if it is not simply true or false."""
    rewards: Rewards = Rewards()


class Source(Section):
    """Where in the events a quantity is found, and the unit that it is kept in."""

    codes: tuple[Text, ...] = ()
    """Event codes, besides the quantity's own name."""
    unit: str | None = None
    units: dict[str, Positive | tuple[Positive, float]] = Field(default_factory=dict)
    """Other units that convert to `unit`: a factor, or [factor, offset]."""


class Agent(Source):
    """One of several drugs that are summed as equivalents."""

    factor: Positive = 1
    """The treatment's dose that one `unit` of this drug equals."""


class Treatment(Source):
    per_window: Literal["total", "peak"] = "total"
    cuts: tuple[float, ...] = ()
    cuts_per_hour: tuple[float, ...] = ()
    max: Positive | None = None
    """The largest believable peak, or the largest believable total per hour of a window."""
    hold: Duration | None = None
    """How long a rate without an `end_time` runs, unless a newer rate of that drug replaces it."""
    agents: dict[str, Agent] = Field(default_factory=dict)
    scheme: str | None = None
    """Whose equivalents the agents' factors are."""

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


class Measure(Source):
    range: tuple[float, float] | None = None
    hold: Duration | None = None
    per_window: Literal["mean", "total", "last", "min", "max", "any"] = "mean"
    """How a window's events become one value. "any" is 1 with an event that is not 0, else 0."""
    absent: float | None = None
    """The value of a window without an event, for what is only charted when it happens."""

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("write `range` as [lowest, highest]")
        return self

    @property
    def without_events(self) -> float:
        """The value of a window that has no event; NaN if that leaves it unknown."""
        if self.absent is not None:
            return self.absent
        return 0 if self.per_window == "any" else float("nan")


class Component(Measure):
    """A part of a derived feature: the task's feature of that name, or else events of its own."""

    factor: float = 1


class Feature(Measure):
    static: bool = False
    categories: tuple[Text, ...] = ()
    """In arrays, a categorical value is its position in this list."""
    required: bool = False
    """Whether Titra defers when this feature is missing."""
    known_at_the_time: bool = False
    """Vouches for a feature that seems to give away the outcome or the next treatment."""
    components: dict[str, Component] = Field(default_factory=dict)
    """What the feature is derived from in a window where no event gives it directly."""
    combine: Literal["sum", "ratio"] = "sum"

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.combine == "ratio" and len(self.components) != 2:
            raise ValueError("a ratio needs two `components`: the numerator, then the denominator")
        if self.categories and (self.range or self.components or self.unit):
            raise ValueError("a feature with `categories` takes no `range`, `unit` or `components`")
        if len({name.strip().casefold() for name in self.categories}) < len(self.categories):
            raise ValueError("list each of the `categories` once; letter case is ignored")
        return self


class Fiddle(Section):
    """Features in the manner of FIDDLE (Tang et al. 2020)."""

    summaries: tuple[Literal["min", "max", "last"], ...] = ("min", "max")
    """Further columns, such as `heart_rate_min`, for each feature that is a window's mean."""
    bins: Annotated[int, Field(ge=0, le=20)] = 5
    """Indicators for this many quantile bins of each column; 0 for none."""
    recency: bool = True
    """Whether to add the time since each column was last measured."""
    rare: Annotated[float, Field(ge=0, lt=1)] = 0.001
    """A column known in no more than this share of the training stays is left out."""


class Layout(Section):
    """How a site's tables depart from Titra's."""

    columns: dict[str, str] = Field(default_factory=dict)
    """The site's name for each column that it names differently."""
    date_order: Literal["day_first", "month_first"] | None = None
    decimal: Literal[".", ","] | None = None
    time_unit: Literal["s", "min", "h", "d"] | None = None
    """The unit of times that are written as plain numbers."""
    first_window: Literal[0, 1] = 0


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
    weight: str | None = None
    """The feature, in kg, by which doses convert to and from per-kg units; else `weight`."""
    fiddle: Fiddle | None = None
    data: Layout = Layout()
    fhir: FhirSection = FhirSection()
    meds: MedsSection | None = None
    mimic: MimicSection | None = None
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
        except KeyError, ValueError, OSError:
            raise ValueError('use an IANA time zone, such as "America/Detroit"') from None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.anchor is not None and not self.timezone:
            raise ValueError('`anchor` needs a `timezone`, such as "America/Detroit"')
        if self.anchor is not None and 24 % self.step_hours:
            raise ValueError("with an `anchor`, the step must divide 24 hours")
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

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        names = [*self.columns, *self.treatments, self.outcome.adverse, *KEYS]
        name, count = Counter(name.casefold() for name in names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"`{name}` has two roles: give each column one")
        if unknown := [name for name in self.data.columns if name not in (*names, *DETAILS)]:
            raise ValueError(
                f"data.columns: Titra reads no column `{unknown[0]}`. "
                'Put its name first and yours second, as in stay_id = "icustay_id"'
            )
        weight = self.features.get(self.weight or "")
        if self.weight and (weight is None or weight.unit != "kg"):
            raise ValueError('`weight` must name one of the features, with unit = "kg"')
        derived = {name for name, feature in self.features.items() if feature.components}
        for name in sorted(derived):
            if nested := derived & set(self.features[name].components):
                raise ValueError(f"`{name}` cannot have the derived `{min(nested)}` as a component")
        return self

    @cached_property
    def step_hours(self) -> float:
        return hours(self.step)

    @cached_property
    def columns(self) -> dict[str, Feature]:
        """The columns of `Windows.values`, in order: the features, then their summaries."""
        return self.features | {
            name: self.features[feature].model_copy(update={"per_window": kind, "required": False})
            for name, (feature, kind) in self.summaries.items()
        }

    @cached_property
    def summaries(self) -> dict[str, tuple[str, str]]:
        """The feature and the kind of each column that the `fiddle` section adds."""
        return {
            f"{name}_{kind}": (name, kind)
            for name, f in self.features.items()
            if f.per_window == "mean" and not (f.static or f.categories or f.components)
            for kind in (self.fiddle.summaries if self.fiddle else ())
            if f"{name}_{kind}" not in self.features
        }

    def with_step(self, step: str) -> Task:
        """The same task at another step, under its own name, spanning the same time."""
        try:
            return self if hours(step) == self.step_hours else self._at(step)
        except ValueError as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
            cause = cause.removeprefix("Value error, ")
            raise TaskError(f"`{step}` cannot be the step of `{self.name}`: {cause}.") from None

    def _at(self, step: str) -> Task:
        changed: dict[str, Any] = self.model_dump() | {"step": step}
        growth = hours(step) / self.step_hours
        if self.max_windows:
            changed["max_windows"] = max(2, round(self.max_windows / growth))
        for feature in changed["features"].values():
            for part in (feature, *feature["components"].values()):
                if part["per_window"] == "total" and part["range"]:
                    part["range"] = [limit * max(growth, 1) for limit in part["range"]]
        task = Task.model_validate(changed)
        return Task.model_validate(changed | {"name": f"{self.name}-{task.step}"})
