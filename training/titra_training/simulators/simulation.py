"""One simulated population: its logged cohort, and what a policy would really do to it."""

import re
from dataclasses import dataclass
from pathlib import Path

from titra.data.provenance import Provenance
from titra.data.staging import new_folder
from titra.policy import Policy
from titra.task import Task
from titra_training.simulators.diuretics import Diuretics
from titra_training.simulators.folder import write_folder
from titra_training.simulators.rollout import Truth, can_follow, roll_out
from titra_training.simulators.sepsis import Sepsis
from titra_training.simulators.ward import Ward

__all__ = ["Simulation", "Summary", "Truth"]

WORLDS = {world.name: world for world in (Sepsis(), Diuretics())}
_SOURCE = re.compile(r"titra simulate (sepsis|diuretics) .* --effect (\d+(?:\.\d+)?(?:e-\d+)?)")


@dataclass(frozen=True)
class Summary:
    stays: int
    patients: int
    events: int
    adverse_rate: float


@dataclass(frozen=True)
class Simulation:
    task: str
    """`sepsis` or `diuretics`."""
    effect: float = 1.0
    """Scales everything that treatments do. At 0, no policy differs from any other."""

    @classmethod
    def behind(cls, folder: Path) -> Simulation | None:
        """The simulation that wrote this data folder, if one did."""
        found = _SOURCE.fullmatch(Provenance.read(folder).source)
        return cls(found[1], float(found[2])) if found else None

    def write(self, folder: Path, stays: int, seed: int = 0) -> Summary:
        """Log a cohort under the clinicians, in a new or empty folder."""
        source = f"titra simulate {self.task} --stays {stays} --seed {seed} --effect {self.effect}"
        with new_folder(folder) as staged:
            ward = Ward(WORLDS[self.task], stays, seed, self.effect)
            ward.run(ward.world.longest)
            events = write_folder(ward, staged, source, seed)
        return Summary(stays, int((~ward.readmitted).sum()), events, float(ward.died.mean()))

    def can_follow(self, task: Task) -> bool:
        """Whether `truth` can measure this task's policies."""
        return can_follow(WORLDS[self.task], task)

    def truth(self, policy: Policy, stays: int = 2000, seed: int = 0) -> Truth:
        """Follow the policy's advice, whatever its verdict, on patients that no cohort holds."""
        return roll_out(WORLDS[self.task], self.effect, policy, stays, seed)
