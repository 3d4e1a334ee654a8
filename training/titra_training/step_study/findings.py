"""What a study of step sizes finds."""

from dataclasses import dataclass

from titra.arrays import Floats, Ints
from titra.evidence import Evidence, Interval
from titra_training.bcq.evaluation import Estimates
from titra_training.bcq.fitting import Fitted
from titra_training.bcq.selection import Point
from titra_training.bcq.settings import Mask
from titra_training.options import Options
from titra_training.simulators import Truth
from titra_training.step_study.cohorts import Windowed


@dataclass(frozen=True)
class Step:
    data: Windowed
    fitted: Fitted

    @property
    def name(self) -> str:
        return self.data.logged.task.step


@dataclass(frozen=True)
class Selection:
    """The candidate that one step's validation data prefers, among one mask's at one step."""

    mask: Mask
    policy_step: str
    data_step: str
    candidate: int
    point: Point
    points: list[Point]
    cutoff: float

    @property
    def name(self) -> str:
        return policy_name(self.mask, self.policy_step, self.data_step)


@dataclass(frozen=True)
class AsServed:
    """A policy on the test stays at its own step, unsoftened."""

    evidence: Evidence
    stay_gains: Floats
    actions: Ints
    """How often each action would be given, by advice or else by the clinicians."""


@dataclass(frozen=True)
class Cell:
    selection: Selection
    estimates: Estimates
    """On the test stays at the data's step."""
    served: AsServed
    truth: Truth | None
    """Of the policy as served, if the data came from one of Titra's simulators."""


@dataclass(frozen=True)
class Recommendation:
    step: str | None
    finding: str
    behind: dict[str, Interval]
    """How far each step's gain lies below the highest, on the same patients."""


@dataclass(frozen=True)
class Study:
    options: Options
    steps: dict[str, Step]
    cells: list[Cell]
    best: dict[str, Cell]
    """For each step, the policy that its own validation data prefers."""
    recommendation: Recommendation

    @property
    def finest(self) -> Windowed:
        return next(iter(self.steps.values())).data

    @property
    def simulated(self) -> bool:
        return self.finest.logged.cohort.simulated


def policy_name(mask: str, policy_step: str, data_step: str) -> str:
    return f"{mask}-{policy_step}-on-{data_step}"
