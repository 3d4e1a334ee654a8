"""How a version is doing, worked out from the audit store, so that it covers every replica."""

from collections import Counter
from datetime import date
from typing import Annotated, Any

import numpy as np
import sqlalchemy as sa
from msgspec import Meta, Struct

from titra.actions import NONE
from titra.arrays import Floats
from titra.bundle import Bundle
from titra.decision import reason_names
from titra.features import CLIP
from titra_service.messages import Time
from titra_service.stays import Stay, unpack
from titra_service.store.audit import Filter
from titra_service.store.tables import decisions, feedback

SAMPLE = 5_000
"""Drift is measured on this many of the newest decisions."""
SAMPLE_WINDOWS = 200_000
FEWEST_STAYS = 100
"""With fewer stays in the sample, nothing is flagged."""
LARGE_SHIFT, LARGE_MISSING_CHANGE, LARGE_PSI = 0.5, 0.2, 0.25


class Share(Struct):
    name: str
    count: int
    share: float


class Day(Struct):
    """A day in UTC."""

    day: date
    decisions: int
    alerts: int
    followed: int
    overridden: int


class FeatureDrift(Struct):
    name: str
    shift: Annotated[float | None, Meta(description="Of the mean, in training's SDs.")]
    missing: float
    training_missing: float
    drifted: bool


class Drift(Struct):
    decisions: int
    stays: int
    state_psi: Annotated[
        float | None, Meta(description="Population stability index of the states.")
    ]
    states_drifted: bool
    features: list[FeatureDrift]


class Disagreement(Struct):
    """Null stands for deferring."""

    live_action: int | None
    shadow_action: int | None
    count: int


class Comparison(Struct):
    """A shadow version beside the live one, on the same requests."""

    version: str
    decisions: int
    agreement: float
    live_alert_share: float
    shadow_alert_share: float
    disagreements: list[Disagreement]


class Monitoring(Struct):
    """In a silent trial, alerts are those that would have been shown."""

    name: str
    version: str
    since: Time | None
    until: Time | None
    decisions: int
    alerts: int
    alert_share: float | None
    training_alert_share: float
    defer_reasons: list[Share]
    followed: int
    overridden: int
    override_rate: Annotated[float | None, Meta(description="Among decisions with feedback.")]
    override_reasons: list[Share]
    days: list[Day]
    drift: Drift | None
    shadows: list[Comparison]


def monitor(connection: sa.Connection, bundle: Bundle, span: Filter) -> Monitoring:
    days, reasons, overrides = _tally(connection, span)
    total, alerts, followed, overridden = (
        sum(getattr(day, name) for day in days) for name in Day.__struct_fields__[1:]
    )
    return Monitoring(
        name=bundle.name,
        version=bundle.version,
        since=span.since,
        until=span.until,
        decisions=total,
        alerts=alerts,
        alert_share=alerts / total if total else None,
        training_alert_share=bundle.manifest.evidence.alert_share,
        defer_reasons=_shares(reasons, total),
        followed=followed,
        overridden=overridden,
        override_rate=overridden / (followed + overridden) if followed + overridden else None,
        override_reasons=_shares(overrides, overridden),
        days=days,
        drift=_drift(connection, bundle, span),
        shadows=_shadows(connection, span),
    )


def stability_index(counts: Floats, expected: Floats) -> float:
    """The PSI, less what sampling alone adds to it, which grows with the number of states."""
    total = counts.sum()
    seen, usual = ((shares * total + 0.5) for shares in (counts / total, expected))
    seen, usual = seen / seen.sum(), usual / usual.sum()
    return max(
        0.0, float(((seen - usual) * np.log(seen / usual)).sum() - (len(counts) - 1) / total)
    )


def _counted(connection: sa.Connection, span: Filter, *groups: Any, source: Any = decisions) -> Any:
    query = sa.select(*groups, sa.func.count()).select_from(source).where(*span.clauses())
    return connection.execute(query.group_by(*groups)).all()


def _tally(connection: sa.Connection, span: Filter) -> tuple[list[Day], Counter[str], Counter[str]]:
    days: dict[str, Day] = {}
    reasons, overrides = Counter[str](), Counter[str]()
    later = feedback.alias()
    newest = ~sa.exists().where(later.c.decision_id == decisions.c.id, later.c.id > feedback.c.id)
    joined = decisions.outerjoin(feedback, (feedback.c.decision_id == decisions.c.id) & newest)
    groups = (
        sa.func.date(decisions.c.time),
        decisions.c.reasons,
        feedback.c.outcome,
        feedback.c.reason,
    )
    for when, flags, outcome, why, count in _counted(connection, span, *groups, source=joined):
        day = days.setdefault(str(when), Day(date.fromisoformat(str(when)), 0, 0, 0, 0))
        day.decisions += count
        day.alerts += count * (flags == 0)
        day.followed += count * (outcome == "followed")
        reasons.update(dict.fromkeys(reason_names(flags), count))
        if outcome == "overridden":
            day.overridden += count
            overrides[why or "(none given)"] += count
    return [days[when] for when in sorted(days)], reasons, overrides


def _shares(counts: Counter[str], total: int) -> list[Share]:
    return [Share(name, count, count / total) for name, count in counts.most_common(50)]


def _sample(connection: sa.Connection, bundle: Bundle, span: Filter) -> list[Any]:
    """The newest decisions at times like training's: eligible, and within the horizon."""
    c = decisions.c
    query = sa.select(c.stay_id, c.windows, c.inputs, c.state).where(
        *span.clauses(),
        c.digest == bundle.digest,
        c.windows > c.first_eligible,
        c.windows < bundle.policy.horizon,
    )
    most = max(FEWEST_STAYS, min(SAMPLE, SAMPLE_WINDOWS // bundle.policy.horizon))
    return list(connection.execute(query.order_by(c.id.desc()).limit(most)))


def _drift(connection: sa.Connection, bundle: Bundle, span: Filter) -> Drift | None:
    if not (rows := _sample(connection, bundle, span)):
        return None
    policy, stays = bundle.policy, len({row.stay_id for row in rows})
    windows = policy.plausible.screen(unpack([Stay(*row[:3]) for row in rows], bundle.task))
    featuriser, enough = policy.featuriser, stays >= FEWEST_STAYS
    scaled = featuriser.scaled(featuriser.chart(windows, windows.latest).values).clip(-CLIP, CLIP)
    features = []
    for name, column, scale, usual in zip(
        bundle.task.columns,
        scaled.T,
        featuriser.scale,
        featuriser.missing_rate.tolist(),
        strict=True,
    ):
        known = column[~np.isnan(column)]
        shift = round(float(known.mean()), 3) if len(known) and np.isfinite(scale) else None
        missing = 1 - len(known) / len(column)
        moved = len(known) >= FEWEST_STAYS and abs(shift or 0) > LARGE_SHIFT
        drifted = enough and (moved or abs(missing - usual) > LARGE_MISSING_CHANGE)
        features.append(FeatureDrift(name, shift, round(missing, 3), round(usual, 3), drifted))
    states = [row.state for row in rows if row.state != NONE]
    counts = np.bincount(states, minlength=len(policy.table)).astype(float) if states else None
    psi = None if counts is None else round(stability_index(counts, policy.table.share), 3)
    return Drift(len(rows), stays, psi, enough and (psi or 0) > LARGE_PSI, features)


def _shadows(connection: sa.Connection, span: Filter) -> list[Comparison]:
    pairs: dict[str, Counter[tuple[int, int]]] = {}
    groups = (decisions.c.shadow_version, decisions.c.action, decisions.c.shadow_action)
    for version, live, shadow, count in _counted(connection, span, *groups):
        if version:
            pairs.setdefault(version, Counter())[live, shadow] = count
    return [_comparison(version, pairs[version]) for version in sorted(pairs, key=int)]


def _comparison(version: str, pairs: Counter[tuple[int, int]]) -> Comparison:
    total = pairs.total()
    differing = [
        Disagreement(None if live == NONE else live, None if shadow == NONE else shadow, count)
        for (live, shadow), count in pairs.most_common()
        if live != shadow
    ]
    alerts = [sum(n for pair, n in pairs.items() if pair[side] != NONE) / total for side in (0, 1)]
    agreement = 1 - sum(pair.count for pair in differing) / total
    return Comparison(version, total, agreement, alerts[0], alerts[1], differing)
