"""Which step to use: the one that beats every other on the same patients, if any does."""

from titra.arrays import Ints
from titra.ledger import shown
from titra_training.appraisal.summary import mean_interval
from titra_training.step_study.findings import AsServed, Recommendation
from titra_training.verdict import FEWEST_PATIENTS


def recommend(served: dict[str, AsServed], patients: Ints) -> Recommendation:
    """`patients` holds the patient of each test stay."""
    leader = max(served, key=lambda step: served[step].evidence.gain.estimate)
    evidence, gains = served[leader].evidence, served[leader].stay_gains
    behind = {step: mean_interval(gains - s.stay_gains, patients) for step, s in served.items()}
    level = [step for step, gap in behind.items() if gap.low <= 0]
    if evidence.patients < FEWEST_PATIENTS:
        finding = (
            f"The cohort is too small to choose a step: its test set has {shown(evidence.patients)}"
            f" patients, and needs at least {FEWEST_PATIENTS}."
        )
    elif not any(s.evidence.supported for s in served.values()):
        finding = "The data cannot tell the steps apart: no step's policy is shown to help."
    elif len(level) > 1:
        finding = f"The data cannot tell {', '.join(level[:-1])} and {level[-1]} apart."
        if worse := [step for step in served if step not in level]:
            finding += f" {leader} does better than {' and '.join(worse)}."
    elif not evidence.supported:
        finding = f"No step is recommended: {leader} leads, but its policy is unsupported."
    else:
        finding = f"Decide every {leader}: it beats each other step, with {evidence.finding()}."
        return Recommendation(leader, finding, behind)
    return Recommendation(None, finding, behind)
