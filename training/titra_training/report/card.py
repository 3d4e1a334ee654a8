"""The model card: the 31 source attributes of the US rule on decision support (45 CFR
170.315(b)(11)), and the inputs that the model needs."""

import numpy as np

from titra.bundle import Manifest
from titra.policy import Policy
from titra_training.findings import Findings
from titra_training.report.estimates import digits_for
from titra_training.report.page import Block, Folded, Heading, Table, amount, interval, words

NOT_STATED, NOT_DONE = "Not stated.", "Not done."
GROUPS = {
    "Details": {
        "contact": "Developer and contact",
        "funding": "Funding",
        "output": "Output",
        "output_type": "Kind of output",
    },
    "Purpose": {
        "intended_use": "Intended use",
        "population": "Intended patients",
        "users": "Intended users",
        "role": "Role in the decision",
    },
    "Cautions": {"out_of_scope": "Out of scope", "risks": "Known risks and limits"},
    "Development": {
        "criteria": "Inclusion and exclusion",
        "demographic_inputs": "Demographic inputs",
        "representativeness": "Representativeness",
        "relevance": "Relevance to the site",
    },
    "Fairness": {"fairness": "Approach", "bias": "Handling of bias"},
    "External validation": {
        "external_data": "Data source",
        "external_party": "Who ran it",
        "external_demographics": "Demographics",
        "external_process": "Process",
    },
    "Performance": {
        "validity": "Validity, internal",
        "internal_fairness": "Fairness, internal",
        "external_validity": "Validity, external",
        "external_fairness": "Fairness, external",
        "outcome_studies": "Outcome studies",
    },
    "Maintenance": {
        "validity_monitoring": "How validity is monitored",
        "local_validity": "Validity in local data",
        "fairness_monitoring": "How fairness is monitored",
        "local_fairness": "Fairness in local data",
    },
    "Updates": {"update_schedule": "Update schedule", "correction_schedule": "Corrections"},
}
"""Each attribute by its key under `[card]` in the task file."""


def blocks(policy: Policy, manifest: Manifest, findings: Findings | None) -> list[Block]:
    written, known = policy.task.card, _known(policy, manifest, findings)
    keys = {key for group in GROUPS.values() for key in group}
    further = {key: words(key) for key in written if key not in keys}

    def entry(key: str) -> str:
        untested = key.startswith("external") or key == "outcome_studies"
        parts = filter(None, (written.get(key), known.get(key)))
        return " ".join(parts) or (NOT_DONE if untested else NOT_STATED)

    found: list[Block] = [
        "These are the source attributes that US hospitals ask of predictive decision support. "
        "Training fills in what it can, and the rest comes from [card] in the task file.",
        Folded("The inputs that it needs", [_inputs(policy)]),
    ]
    for title, group in (GROUPS | ({"Further entries": further} if further else {})).items():
        found += [Heading(title), Table((), [(name, entry(key)) for key, name in group.items()])]
    return found


def _known(policy: Policy, manifest: Manifest, findings: Findings | None) -> dict[str, str]:
    task, evidence = policy.task, manifest.evidence
    static = ", ".join(words(name) for name, feature in task.features.items() if feature.static)
    groups = findings.subgroups if findings else []
    harmed = "; ".join(group.name for group in groups if group.gain.high < 0)
    return {
        "output": f"A level of {' and '.join(map(words, task.treatments))} for the next "
        f"{task.step}, or a deferral with its reasons, and the expected outcome with an interval.",
        "output_type": "A recommendation, learned from records by offline reinforcement learning.",
        "risks": "It has not been tested in a trial, and is not a cleared medical device.",
        "criteria": "The cohort's section lists each rule and the stays that it removed.",
        "demographic_inputs": f"Its fixed facts about a patient are: {static}."
        if static
        else "It reads no fixed facts about a patient, such as age or sex.",
        "representativeness": "The patients are simulated, and represent no one."
        if manifest.simulated
        else "The table of inputs gives the cohort's typical values.",
        "fairness": "One policy serves all groups, and training does not try to even out its gain.",
        "bias": "Estimates adjust for the recorded history. It defers on unfamiliar patients.",
        "validity": f"{evidence.verdict.capitalize()}. The gain is "
        f"{interval(evidence.gain, digits_for(evidence.gain))} points, by {evidence.method}.",
        "internal_fairness": f"The gain was estimated in {len(groups)} subgroups. Its interval "
        f"lies below 0 in: {harmed or 'none'}."
        if groups
        else "There were too few patients to estimate the gain by subgroup.",
        "validity_monitoring": "The service records every decision, and reports drift in the "
        "inputs, deferrals and clinicians' feedback. `titra evaluate` repeats the estimate on new "
        "patients.",
        "fairness_monitoring": "`titra evaluate` repeats the estimates by subgroup.",
        "update_schedule": "A version never changes. A new one serves only once it is promoted.",
    }


def _inputs(policy: Policy) -> Table:
    featuriser = policy.featuriser
    typical = featuriser.unscaled(np.zeros(len(policy.task.columns)))
    rows = [
        [
            words(name) + (" (required)" if feature.required else ""),
            ", ".join(feature.categories) or feature.unit or "",
            "" if np.isnan(value) else amount(value),
            "{:g} to {:g}".format(*feature.range) if feature.range else "",
            "the stay" if feature.static else feature.hold or "until the next",
            f"{missing:.0%}",
        ]
        for (name, feature), value, missing in zip(
            policy.task.features.items(), typical, featuriser.missing_rate, strict=False
        )
    ]
    return Table(
        ("Feature", "Unit", "Typical", "Plausible", "A value holds", "Missing in training"),
        rows,
        "It also needs every dose given so far. It defers if the newest is unknown.",
        (2, 5),
    )
