"""What PROP-RL adds to a bundle's evidence, under `Evidence.details["proprl"]`."""

from pydantic import BaseModel

from titra.evidence import Interval

TOPIC = "proprl"


class StateUse(BaseModel, frozen=True):
    moving: float
    """Of the stays with several decisions, the share that visit several states."""
    mean_share: float
    share_deviation: float
    largest_share: float
    passed: bool


class Estimate(BaseModel, frozen=True):
    """A gain over the clinicians on test patients, in percentage points."""

    name: str
    gain: Interval
    p_value: float | None = None
    effective_size: float | None = None
    """The effective sample size, in patients."""


class Selection(BaseModel, frozen=True):
    partition: int
    k: int
    constraint: str
    gap: float | None
    validation_gain: float
    """Optimistic, since it is the best of many."""
    validation_ess_share: float
    candidates: int
    eligible: int
    """Candidates that passed the state checks and the floors. If none did, the policy defers."""


class Contrast(BaseModel, frozen=True):
    feature: str
    unit: str | None
    in_state: float
    overall: float
    deviations: float


class DivergentState(BaseModel, frozen=True):
    """A state in which the advice is not the clinicians' commonest action."""

    state: int
    advice: int
    commonest: int
    features: list[Contrast]


class Subgroup(BaseModel, frozen=True):
    stays: int
    adverse_rate: float | None
    """None where it would reveal a small count."""
    estimate: Estimate


class Disagreement(BaseModel, frozen=True):
    """Among the test decisions that carry advice."""

    policy: float
    """How often the clinician did something else."""
    among_clinicians: float | None
    """How often two different clinicians chose differently in the same state."""


class PaperFindings(BaseModel, frozen=True):
    selection: Selection
    development_use: StateUse
    test_use: StateUse
    behaviour_check: Estimate
    """The states' behaviour policy against the clinicians themselves: it should gain nothing."""
    estimates: list[Estimate]
    divergent_states: list[DivergentState]
    divergent_stays: Subgroup | None
    disagreement: Disagreement | None
