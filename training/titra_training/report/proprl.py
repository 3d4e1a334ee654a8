"""The parts of a report that only PROP-RL has."""

from titra.evidence import Evidence
from titra.ledger import shown
from titra.policy import Policy
from titra_training.proprl.findings import (
    Disagreement,
    DivergentState,
    PaperFindings,
    Selection,
    Subgroup,
)
from titra_training.report.estimates import adverse_rate, estimate_table, has_outcomes
from titra_training.report.page import (
    Block,
    Folded,
    Heading,
    Table,
    amount,
    interval,
    number,
    percent,
    words,
)

FIRST_LISTED = 6


def blocks(policy: Policy, evidence: Evidence, paper: PaperFindings) -> list[Block]:
    return [
        Heading("Selection"),
        _selection(paper.selection),
        Heading("The state definition"),
        _state_use(paper),
        _behaviour(paper, evidence),
        Heading("Divergent states"),
        *_divergent(policy, paper.divergent_states, paper.divergent_stays),
        Heading("Disagreement"),
        _disagreement(paper.disagreement),
    ]


def _selection(chosen: Selection) -> str:
    if not chosen.eligible:
        return (
            f"None of {chosen.candidates:,} candidates reached the floors on effective sample "
            "size and reach, so the policy defers everywhere."
        )
    return (
        f"Of {chosen.candidates:,} candidates, {chosen.eligible:,} passed the checks on states and "
        "the floors on effective sample size and reach. The best over all validation sets used "
        f"partition {chosen.partition}'s embedding with k = {chosen.k}, {chosen.constraint}, and "
        f"an unimportance threshold of {chosen.gap:g} points. Its validation gain of "
        f"{number(chosen.validation_gain, 2)} is the best of many, so it flatters it."
    )


def _state_use(paper: PaperFindings) -> Table:
    rows = [
        [
            name,
            percent(use.moving),
            f"{percent(use.mean_share, 1)} ({percent(use.share_deviation, 1)})",
            percent(use.largest_share, 1),
            "passed" if use.passed else "failed",
        ]
        for name, use in {"Development": paper.development_use, "Test": paper.test_use}.items()
    ]
    return Table(
        ("Set", "Stays that change state", "A state's share: mean (SD)", "Largest", "Check"),
        rows,
        "States that hold a stay throughout, or a few that hold everyone, would not generalise.",
        (1, 2, 3),
    )


def _behaviour(paper: PaperFindings, evidence: Evidence) -> str:
    if not has_outcomes(evidence):
        return "The test patients had too few outcomes to check the behaviour policy."
    gain = paper.behaviour_check.gain
    return (
        "Acting as the states say clinicians act should change nothing. Under that behaviour "
        f"policy an estimated {percent(evidence.adverse_rate - gain.estimate / 100, 1)} of the "
        f"test stays end badly, and {adverse_rate(evidence)} did. That is a gain of "
        f"{interval(gain, 2)} points, "
        + (
            "so the two agree."
            if gain.low <= 0 <= gain.high
            else "so either practice has changed or the states miss something that clinicians use."
        )
    )


def _divergent(policy: Policy, states: list[DivergentState], stays: Subgroup | None) -> list[Block]:
    if not states:
        return ["The advice never differs from the clinicians' commonest choice in a state."]
    rows = [
        [
            str(state.state),
            policy.actions.describe(state.commonest)["label"],
            policy.actions.describe(state.advice)["label"],
            "; ".join(
                f"{words(c.feature)} {amount(c.in_state, c.unit)} ({amount(c.overall)})"
                for c in state.features
            ),
        ]
        for state in states
    ]
    header = "State", "Clinicians' usual choice", "Advice", "What marks it out (whole cohort)"
    found: list[Block] = [
        f"In {len(states)} of {len(policy.table)} states the advice is not the clinicians' "
        "commonest choice.",
        Table(header, rows[:FIRST_LISTED]),
    ]
    if rest := rows[FIRST_LISTED:]:
        found.append(Folded(f"{len(rest)} more", [Table(header, rest)]))
    if stays:
        ended = "" if stays.adverse_rate is None else f" ({stays.adverse_rate:.1%} ended badly)"
        caption = (
            f"The gain in the {shown(stays.stays)} test stays that met one of these states{ended}. "
            "Earlier treatment affects who gets there, so this is no verdict on that group."
        )
        found.append(estimate_table([stays.estimate], caption, 2))
    return found


def _disagreement(found: Disagreement | None) -> str:
    if found is None:
        return "Fewer than 11 test patients had advice, so disagreement is not reported."
    text = f"Where the policy advises, clinicians did otherwise at {percent(found.policy)} of "
    if found.among_clinicians is None:
        return text + "decisions. A clinician_id column would show how often they differ anyway."
    return (
        f"{text}decisions. In the same states, two different clinicians chose differently "
        f"{percent(found.among_clinicians)} of the time."
    )
