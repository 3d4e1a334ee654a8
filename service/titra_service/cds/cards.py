"""The card that a recommendation becomes. It holds no text that a caller sent."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from titra.bundle import Bundle
from titra.explain import MOST_FINDINGS, Explanation, Input
from titra_service.messages import Decision, Value

LONGEST_SUMMARY = 139
MOST_NAMES = 8
_ROUTINE = ("Late events", "Repeated events", "Events outside")
OVERRIDE_REASONS = {
    "contraindicated": "Contraindicated for this patient",
    "already-addressed": "Already given or ordered",
    "data-wrong": "The data are wrong or out of date",
    "not-applicable": "The patient is outside the intended group",
    "goals-of-care": "Against the goals of care",
    "disagree": "I disagree with the advice",
}


@dataclass(frozen=True)
class Occasion:
    """The window that the advice is for, and what the record holds that the model did not see."""

    opens: datetime
    closes: datetime
    later_results: int
    no_medications: bool


def card(bundle: Bundle, decision: Decision, occasion: Occasion) -> dict[str, Any]:
    assert decision.action
    label, simulated = decision.action["label"], "SIMULATED model. " * decision.simulated
    summary = " ".join(
        f"{simulated}Until {_clock(occasion.closes, occasion)}, consider: {label}".split()
    )
    # Epic remembers an override by the topic, which must be alphanumeric.
    topic = hashlib.sha256(f"{bundle.name}\n{label}".encode()).hexdigest()[:32]
    return {
        "uuid": decision.decision_id,
        "summary": summary if len(summary) <= LONGEST_SUMMARY else _short(bundle, simulated),
        "detail": "\n\n".join(_paragraphs(bundle, decision, occasion)),
        "indicator": "info",
        "source": {
            "label": f"Titra: {bundle.name}, version {bundle.version}",
            "topic": {
                "system": "urn:titra:advice",
                "code": topic,
                "display": f"{bundle.name} advice",
            },
        },
        "overrideReasons": [
            {"system": "urn:titra:override-reason", "code": code, "display": display}
            for code, display in OVERRIDE_REASONS.items()
        ],
    }


def plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    escaped = re.sub(r"([\\`*_\[\]~|])", r"\\\1", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _short(bundle: Bundle, simulated: str) -> str:
    """A dose that is cut off in the middle could mislead."""
    return f"{simulated}There is advice from {bundle.name}: see the details"


def _paragraphs(bundle: Bundle, decision: Decision, occasion: Occasion) -> list[str]:
    action, explanation = decision.action, decision.explanation
    assert action
    assert explanation
    assert decision.value
    assert decision.state is not None
    span = " to ".join(_clock(edge, occasion) for edge in (occasion.opens, occasion.closes))
    sections = {
        f"For the whole window, {span}": f"{action['label']}.",
        "Findings": _findings(bundle, decision.state, explanation),
        "Not seen": _gaps(decision, explanation["inputs"], occasion),
        "Expected": _benefit(bundle, decision.value),
    }
    origin = "Trained on simulated data: not for patient care. " * decision.simulated
    return [
        *(f"**{title}:** {plain(text)}" for title, text in sections.items() if text),
        f"{origin}A research tool, not a cleared medical device.",
    ]


def _findings(bundle: Bundle, state: int, explanation: Explanation) -> str:
    """The patient's own values of what sets the state apart."""
    weight = abs(np.nan_to_num(bundle.policy.table.profile[state]))
    ranked = [explanation["inputs"][column] for column in np.argsort(-weight, kind="stable")]
    known = [_finding(each) for each in ranked if each["status"] != "missing"][:MOST_FINDINGS]
    return f"{'; '.join(known)}. Similar past patients: {explanation['state_description']}."


def _finding(known: Input) -> str:
    rounded = float(format(known["value"] or 0, ".3g"))
    value = known["category"] or f"{rounded:g}"
    unit = re.sub(r"\{.*\}|[\[\]]", "", known["unit"] or "").replace("Cel", "°C")
    age = f"({known['age_hours']:g} h earlier)" if known["age_hours"] else ""
    return " ".join(filter(None, (_words(known["name"]), value, unit, age)))


def _gaps(decision: Decision, inputs: list[Input], occasion: Occasion) -> str:
    missing = [each["name"] for each in inputs if each["status"] == "missing"]
    stale = [each["name"] for each in inputs if each["stale"]]
    sentences = {
        f"Missing: {_some(missing)}.": missing,
        f"Stale: {_some(stale)}.": stale,
        f"{occasion.later_results} result(s) since {_clock(occasion.opens, occasion)} came too "
        "late for this advice.": occasion.later_results,
        "No medication is on record, so none was taken as given.": occasion.no_medications,
        "Some entries were unmapped or set aside; the audit record lists them.": any(
            not warning.startswith(_ROUTINE) for warning in decision.warnings
        ),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _benefit(bundle: Bundle, value: Value) -> str:
    rewards, gain = bundle.task.outcome.rewards, bundle.manifest.evidence.gain
    advised, low, high, usual = (
        f"{100 * (rewards.good - reward) / (rewards.good - rewards.adverse):.0f}"
        for reward in (value.estimate, value.high, value.low, value.clinicians)
    )
    return (
        f"among similar patients, an adverse outcome in {advised}% (95% interval {low} to {high}) "
        f"if the advice is followed from here on, and in {usual}% under usual care. Over all "
        f"stays, {gain.estimate:.1f} fewer per 100 "
        f"(95% interval {gain.low:.1f} to {gain.high:.1f})."
    )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return ", ".join(map(_words, names[:MOST_NAMES])) + more


def _words(name: str) -> str:
    return name.replace("_", " ")


def _clock(time: datetime, occasion: Occasion) -> str:
    same_day = occasion.opens.date() == occasion.closes.date()
    return f"{time:%H:%M %Z}" if same_day else f"{time:%a %H:%M %Z}"
