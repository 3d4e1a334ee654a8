"""The order of an import: choose stays from the small tables, then read the large ones once."""

from collections.abc import Callable
from pathlib import Path

from titra.data.staging import new_folder
from titra.errors import TaskError
from titra.ledger import Ledger
from titra.mimic import MimicSection
from titra.task import Task
from titra_training.importers.mimic import items
from titra_training.importers.mimic.cohorts import COHORTS
from titra_training.importers.mimic.files import TABLES, TITLES, Files, Version
from titra_training.importers.output import put_wanted, write_folder
from titra_training.importers.workspace import Workspace, open_workspace

Progress = Callable[[str, int, int], None]

STATIC = ("age", "sex", "readmission")
TREATMENTS = ("fluids", "vasopressor", "loop_diuretic")
_IN_COHORT = "hadm_id IN (SELECT hadm_id FROM cohort)"
_MEASURED = "itemid IN (SELECT itemid FROM measures)"
_WHOLE = ("patients", "admissions", "icustays", "d_items", "microbiologyevents", "prescriptions")
_LOOP_TABLES = ("emar", "emar_detail")
_STEPS = 7


def import_mimic(
    version: Version, source: Path, out: Path, task: Task, progress: Progress = lambda *_: None
) -> Ledger:
    """Write the task's cohort as a new data folder, and account for what was left out."""
    files = find_files(version, source, task)
    with new_folder(out) as folder, open_workspace(folder.parent) as work:
        steps = iter(range(_STEPS + 1))

        def step() -> None:
            progress(f"Importing {TITLES[version]}", next(steps), _STEPS)

        columns = extract(work, files, task, step)
        step()
        write_folder(work, task, folder, TITLES[version], columns)
        step()
        return work.ledger


def find_files(version: Version, source: Path, task: Task) -> Files:
    unneeded = [] if "loop_diuretic" in task.treatments else [*_LOOP_TABLES]
    unneeded += [] if _section(task).cohort == "diuretics" else ["transfers"]
    return Files(source, version, [table for table in TABLES if table not in unneeded])


def extract(
    work: Workspace, files: Files, task: Task, step: Callable[[], None] = lambda: None
) -> list[str]:
    """Fill `cohort`, `facts` and `unmapped`. Returns the columns that the stays keep."""
    cohort = COHORTS[_section(task).cohort]
    step()
    files.check(work)
    _put_vocabulary(work, task)
    for table in _WHOLE:
        files.load(work, table)
    work.run("mimic/admissions", "mimic/orders", dates_only=files.version == 3)
    cohort.shortlist(work, task)
    step()
    files.load(work, "chartevents", f"{_MEASURED} AND {_IN_COHORT}")
    step()
    files.load(work, "labevents", f"{_MEASURED} AND subject_id IN (SELECT patient_id FROM cohort)")
    step()
    for table in ("inputevents", "inputevents_cv", "outputevents", "procedureevents"):
        files.load(work, table, _IN_COHORT)
    work.run("mimic/readings", "mimic/inputs", "mimic/ventilation", "mimic/sofa")
    step()
    cohort.settle(work, files)
    step()
    work.run("mimic/facts")
    if "sofa" in task.features:
        work.run("mimic/sofa_feature")
    if "loop_diuretic" in task.treatments:
        _loop_diuretics(work, files)
    work.run("mimic/unmapped")
    return [*(name for name in STATIC if name in task.features), *cohort.columns]


def _section(task: Task) -> MimicSection:
    if task.mimic is None:
        raise TaskError(
            f"The task `{task.name}` does not say whom to take from MIMIC. "
            'Add a [mimic] section with cohort = "sepsis" or "diuretics".'
        )
    if unknown := [name for name in task.treatments if name not in TREATMENTS]:
        raise TaskError(
            f"The MIMIC importer has no treatment `{unknown[0]}`. It has: {', '.join(TREATMENTS)}."
        )
    if unknown := [name for name in task.mimic.items if name not in task.features]:
        raise TaskError(f"mimic.items: `{unknown[0]}` is not one of the task's features.")
    return task.mimic


def _put_vocabulary(work: Workspace, task: Task) -> None:
    put_wanted(work, task)
    work.put("treatments", "treatment VARCHAR", [(name,) for name in task.treatments])
    known = items.MEASURES | {(note, None): ids for note, ids in items.NOTES.items()}
    units = {(item, code): unit for (code, unit), ids in known.items() for item in ids}
    added = {(item, code): None for code, ids in _section(task).items.items() for item in ids}
    rows = [(*key, unit, key in units) for key, unit in (added | units).items()]
    work.put("measures", "itemid BIGINT, code VARCHAR, unit VARCHAR, built_in BOOLEAN", rows)
    roles = [(item, role) for role, ids in items.OTHERS.items() for item in ids]
    work.put("roles", "itemid INTEGER, role VARCHAR", roles)
    work.put("vasopressors", "code VARCHAR, pattern VARCHAR", list(items.VASOPRESSORS.items()))
    drugs = items.DRUG_CLASSES | items.LOOP_DIURETICS
    named = [(code, pattern, code in items.LOOP_DIURETICS) for code, pattern in drugs.items()]
    work.put("drugs", "code VARCHAR, pattern VARCHAR, is_loop BOOLEAN", named)


def _loop_diuretics(work: Workspace, files: Files) -> None:
    files.load(work, "emar", _IN_COHORT)
    work.run("mimic/loop_records")
    files.load(work, "emar_detail", "emar_id IN (SELECT emar_id FROM loop_records)")
    work.run("mimic/loop_doses")
