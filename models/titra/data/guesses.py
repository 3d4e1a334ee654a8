"""Which variables look like the outcome, a treatment, or something that no feature should be."""

import re
from collections.abc import Sequence
from functools import cache

from titra import cells
from titra.data.survey import MOST_CATEGORIES, Variable, slug
from titra.data.tables import key_of
from titra.errors import DataError
from titra.schema import did_you_mean
from titra.taskfile import BUILT_IN, load_task

MOST_TREATMENTS = 3
RATE = re.compile(r"rate|max|peak|vaso|pressor|epineph|adrenal")
_BAD_END = re.compile(r"died|dead|death|deceased|expire|mortal|adverse")
_OUTCOME = re.compile(r"outcome|disposition|discharge_status")
_GOOD_END = re.compile(r"surviv|alive")
_HINDSIGHT = re.compile(
    r"discharge|dischtime|outtime|length_of_stay|reward|(^|_)(los|dod|next)($|_)"
)
_DOSE = re.compile(
    r"fluid|saline|vaso|pressor|epineph|adrenal|diuretic|furosemide|insulin|heparin|propofol"
    r"|dose|drug|treat|infusion|bolus|(^|_)(action|input)($|_)"
)
_NOT_A_DOSE = re.compile(r"balance|output|cumul|total|prev|prior")


def outcome(variables: Sequence[Variable], named: str | None) -> Variable:
    if named:
        return _named(named, variables)
    for pattern in (_BAD_END, _OUTCOME, _GOOD_END):
        for variable in variables:
            if pattern.search(slug(variable.name)) and (_is_flag(variable) or variable.categories):
                return variable
    flags = [v.name for v in variables if _is_flag(v) and not v.varies]
    raise DataError(f"Which column is the outcome? Say: --outcome NAME{_offer(flags)}")


def adverse_values(variable: Variable) -> list[str]:
    """The outcome's `when`; none if true or 1 is adverse."""
    if _is_flag(variable):
        inverted = _GOOD_END.search(slug(variable.name))
        return sorted(cell for cell in variable.sample if inverted and cells.number(cell)[0] == 0)
    if len(variable.sample) > MOST_CATEGORIES:
        raise DataError(f"`{variable.name}` has too many values to be the outcome: it needs two.")
    rarest = [label for label, _ in variable.sample.most_common()[-1:]]
    return [label for label in variable.categories if _BAD_END.search(label.casefold())] or rarest


def treatments(variables: Sequence[Variable], named: Sequence[str]) -> list[Variable]:
    if named:
        return [_named(name, variables) for name in dict.fromkeys(named)]
    amounts = [v for v in variables if v.numbers and v.numbers[0] >= 0 and v.varies]
    names = [(usual_name(v) or slug(v.name), v) for v in amounts]
    doses = [v for name, v in names if _DOSE.search(name) and not _NOT_A_DOSE.search(name)]
    if doses := [v for v in doses if not objection(v)]:
        # A code that is only ever 1 says that a drug is running, which describes the patient.
        return ([v for v in doses if v.numbers != [1]] or doses)[:MOST_TREATMENTS]
    likely = [v.name for v in amounts if v.lasts or v.numbers[0] == 0]
    raise DataError(f"What is the treatment? Say: --treatment NAME{_offer(likely)}")


def objection(variable: Variable) -> str | None:
    """Why the variable should not be a feature."""
    name = slug(variable.name)
    if any(pattern.search(name) for pattern in (_BAD_END, _OUTCOME, _GOOD_END, _HINDSIGHT)):
        return "May be known only in hindsight"
    if re.search(r"(^|_)(id|mrn|index|unnamed)($|_)|time(stamp)?$|date$", name):
        return "An id or a time"
    if not (variable.sample or variable.is_code):
        return "Empty"
    if variable.sample and not (variable.numbers or variable.categories):
        return "Text with many values"
    return None


def usual_name(variable: Variable) -> str | None:
    """What the built-in tasks call a LOINC code."""
    return _usual_names().get(variable.name) if variable.is_code else None


@cache
def _usual_names() -> dict[str, str]:
    features = (item for task in BUILT_IN for item in load_task(task).features.items())
    return {code: name for name, feature in features for code in feature.codes}


def _is_flag(variable: Variable) -> bool:
    return variable.numbers in ([0], [1], [0, 1])


def _named(name: str, variables: Sequence[Variable]) -> Variable:
    for variable in variables:
        if key_of(variable.name) == key_of(name):
            return variable
    hint = did_you_mean(name, (variable.name for variable in variables))
    raise DataError(f"The data has no `{name}` that could take that role.{hint}")


def _offer(names: Sequence[str]) -> str:
    return f" (perhaps {', '.join(names[:8])})" if names else ""
