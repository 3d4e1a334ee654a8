"""Who is in each paper's cohort. No rule looks at how a stay ended."""

from collections.abc import Callable
from datetime import time
from typing import NamedTuple

from titra.events.grid import FIRST_WINDOW_SHARE
from titra.task import Task
from titra_training.importers.mimic.files import Files
from titra_training.importers.workspace import Workspace

_MINOR = "Under 18, or of unknown age", "coalesce(age, 0) < 18"
_EIGHT_DAYS = 8 * 24


class Rules(NamedTuple):
    shortlist: Callable[[Workspace, Task], None]
    """Makes `cohort` and applies the rules that need no bedside data."""
    settle: Callable[[Workspace, Files], None]
    """Applies the others, and gives each stay its `start`, `finish` and `eligible_from`."""
    columns: tuple[str, ...]


def _absent_from(table: str) -> str:
    return f"stay_id NOT IN (SELECT stay_id FROM {table})"


def _shortlist_sepsis(work: Workspace, task: Task) -> None:
    work.run("mimic/sepsis_suspicion")
    work.begin("ICU stays")
    work.exclude("Not the first ICU stay of its admission", "NOT is_first")
    work.exclude(*_MINOR)
    work.exclude("No antibiotic with a culture close to it", _absent_from("suspicions"))
    work.exclude("No such antibiotic started in the ICU", _absent_from("suspicions WHERE in_icu"))


def _settle_sepsis(work: Workspace, files: Files) -> None:
    work.run("mimic/sepsis_onset")
    work.exclude("No heart rate charted, so no SOFA", _absent_from("sofa"))
    work.exclude("SOFA under 2 around the suspected infection", "onset IS NULL")
    work.exclude("Criteria met 52 h or more after onset", "eligible_from >= onset + hours(52)")


def _shortlist_diuretics(work: Workspace, task: Task) -> None:
    step = task.step_hours
    work.run(
        "mimic/diuretics_admissions",
        step=step,
        windows=task.max_windows or round(_EIGHT_DAYS / step),
        anchored=task.anchor is not None,
        anchor=task.anchor or time(),
        shortest=step / FIRST_WINDOW_SHARE,
    )
    work.begin("Admissions")
    work.exclude("Not through the emergency department", "NOT through_emergency")
    work.exclude(*_MINOR)


def _settle_diuretics(work: Workspace, files: Files) -> None:
    files.load(work, "transfers", "careunit = 'PACU'")
    work.run("mimic/diuretics_first_day")
    work.exclude("No oxygen charted in the first 24 h", _absent_from("on_oxygen"))
    work.exclude("Operated on in the first 24 h", "stay_id IN (FROM operated)")


_SHARED = ("eligible_from", "treatments_recorded")
_ONSET = ("onset", "antibiotic_time", "culture_time", "sofa_time", "sofa_at_onset")
COHORTS = {
    "sepsis": Rules(_shortlist_sepsis, _settle_sepsis, (*_SHARED, *_ONSET)),
    "diuretics": Rules(_shortlist_diuretics, _settle_diuretics, _SHARED),
}
