"""A version's report, from top to bottom."""

from collections.abc import Iterator

from pydantic import JsonValue

from titra.bundle import Manifest
from titra.evidence import Evidence
from titra.ledger import shown
from titra.policy import Policy
from titra_training.findings import Findings
from titra_training.logged import Logged
from titra_training.options import one_thread
from titra_training.proprl.findings import TOPIC, PaperFindings
from titra_training.report import advice, card, estimates, examples, proprl, states
from titra_training.report.atlas import Atlas
from titra_training.report.page import (
    Block,
    Bullets,
    Folded,
    Section,
    Table,
    Tiles,
    number,
    page,
    percent,
    words,
)


@one_thread()
def render(policy: Policy, manifest: Manifest, logged: Logged) -> str:
    """The page for a policy that was learned from `logged`. It holds only aggregates."""
    evidence, task, atlas = manifest.evidence, policy.task, Atlas.of(policy, logged)
    findings = Findings.of(evidence) if "baselines" in evidence.details else None
    paper = PaperFindings.model_validate(d) if (d := evidence.details.get(TOPIC)) else None
    sections = [
        Section("What it advises", advice.blocks(atlas, evidence)),
        Section("The evidence", estimates.gain_blocks(evidence, findings, paper)),
        Section("Checks on the evidence", estimates.check_blocks(evidence, findings, logged)),
        Section("The states", states.blocks(atlas)),
        Section("PROP-RL's own checks", proprl.blocks(policy, evidence, paper) if paper else []),
        Section("Example stays", examples.blocks(policy, manifest)),
        Section("The cohort", _cohort(manifest, logged)),
        Section("Model card", card.blocks(policy, manifest, findings)),
        Section("How it was made", _provenance(manifest)),
    ]
    made = f"{manifest.method} method, {manifest.preset} preset · {manifest.created:%Y-%m-%d}"
    return page(
        task.name,
        f"{task.description} · {made}" if task.description else made,
        evidence.sentence(),
        sections,
        simulated=manifest.simulated,
        supported=evidence.supported,
        opening=_opening(evidence, logged),
    )


def _opening(evidence: Evidence, logged: Logged) -> list[Block]:
    gain, digits = evidence.gain, estimates.digits_for(evidence.gain)
    span = f"{number(gain.low, digits)} to {number(gain.high, digits)}"
    alert = "carry advice" if evidence.supported else "would carry advice, were it supported"
    tiles = [
        (number(gain.estimate, digits), f"points gained over the clinicians (95% interval {span})"),
        (
            estimates.adverse_rate(evidence),
            f"ended badly ({words(logged.task.outcome.adverse)}) under the clinicians",
        ),
        (percent(evidence.alert_share), f"of decisions {alert}"),
        (shown(evidence.patients), "patients stand behind the estimate"),
    ]
    return [
        *([Bullets(evidence.reasons)] if evidence.reasons else []),
        Tiles(tiles),
        "A point is one adverse outcome fewer per 100 stays. The gain is estimated from records, "
        "not from a trial: it assumes that the task's features hold all that swayed both the "
        "clinicians' choice and the outcome, and that every piece of advice is followed.",
    ]


def _cohort(manifest: Manifest, logged: Logged) -> list[Block]:
    attrition = [[row["rule"], row["removed"], row["remaining"]] for row in manifest.attrition]
    since = logged.task.test_from
    return [
        f"Stays from {since} on were the test set, and nothing was fitted on them."
        if since
        else "Patients, never single stays, were divided between learning and testing.",
        Table(
            ("Rule", "Stays removed", "Stays remaining"),
            attrition,
            "Attrition, in the order in which the rules were applied. Counts under 11 are hidden.",
            numeric=(1, 2),
        ),
        Table(("Set aside, changed or unmapped", "Count"), [*manifest.notes.items()], numeric=(1,)),
    ]


def _provenance(manifest: Manifest) -> list[Block]:
    facts = [
        ("Trained", f"{manifest.created:%Y-%m-%d %H:%M %Z}"),
        ("Seed", str(manifest.seed)),
        ("Data (SHA-256)", manifest.data_hash),
        ("Libraries", ", ".join(f"{name} {v}" for name, v in manifest.libraries.items())),
    ]
    shown_above = {*Findings.model_fields, TOPIC}
    further = {k: v for k, v in manifest.evidence.details.items() if k not in shown_above}
    listed = {"Every setting": manifest.settings, "The method's further findings": further}
    return [
        Table((), facts),
        *(Folded(name, [Table((), list(_flat(part)))]) for name, part in listed.items() if part),
    ]


def _flat(values: dict[str, JsonValue], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _text(value)


def _text(value: JsonValue) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{name} {text}" for name, text in _flat(value)) + ")"
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
