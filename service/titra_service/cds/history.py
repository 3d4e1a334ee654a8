"""Which advice was shown or withheld, and the feedback on it."""

from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from titra.fhir.times import instant
from titra_service.answers import Asker
from titra_service.cds.messages import Feedback
from titra_service.messages import Decision
from titra_service.problems import Refusal
from titra_service.service import Service
from titra_service.store.tables import cards, decisions, feedback

OVERRIDDEN = "overridden"
LONGEST_REASON, LONGEST_COMMENT = 256, 4000


def note_card(
    connection: sa.Connection, decision: Decision, asker: Asker, withheld: str | None
) -> str | None:
    """Record advice, and return why it is not shown: `withheld`, or an override in this window."""
    assert decision.action
    advice = {
        "model": decision.model.name,
        "stay_id": decision.stay_id,
        "window": decision.window,
        "action": decision.action["index"],
    }
    newest = (
        sa.select(feedback.c.outcome)
        .join(cards, cards.c.decision_id == feedback.c.decision_id)
        .join(decisions, decisions.c.id == cards.c.decision_id)
        .where(*(cards.c[name] == value for name, value in advice.items()))
        .where(decisions.c.caller == asker.caller, decisions.c.patient == asker.patient)
        .order_by(
            sa.func.coalesce(feedback.c.occurred, feedback.c.time).desc(), feedback.c.id.desc()
        )
    )
    if withheld is None and connection.scalar(newest.limit(1)) == OVERRIDDEN:
        withheld = OVERRIDDEN
    row = advice | {"decision_id": decision.decision_id, "created": datetime.now(UTC)}
    connection.execute(cards.insert(), row | {"withheld": withheld})
    return withheld


async def take_feedback(service: Service, model: str, caller: str, items: list[Feedback]) -> int:
    """Record what is new about this caller's cards, and count the items that name none of them."""
    times = [instant(item.outcome_timestamp) for item in items]
    if None in times:
        field = f"feedback[{times.index(None)}].outcomeTimestamp"
        raise Refusal(422, f"{field}: Write a time with its zone, as in RFC 3339.", field)
    ids = [str(item.card).lower() for item in items]
    known = await service.database.reading(_said_of, ids, model, caller)
    for time, id, item in sorted(zip(times, ids, items, strict=True), key=lambda each: each[:2]):
        outcome = "followed" if item.outcome == "accepted" else item.outcome
        reason, comment = item.why()
        reason, comment = reason and reason[:LONGEST_REASON], comment and comment[:LONGEST_COMMENT]
        if id in known and (outcome, reason, comment, time) not in known[id]:
            known[id].add((outcome, reason, comment, time))
            await service.add_feedback(id, caller, outcome, reason, comment, time)
    return sum(id not in known for id in ids)


def _said_of(
    connection: sa.Connection, ids: Sequence[str], model: str, caller: str
) -> dict[str, set[tuple[object, ...]]]:
    said = (feedback.c[name] for name in ("outcome", "reason", "comment", "occurred"))
    query = (
        sa.select(decisions.c.id, *said)
        .outerjoin(feedback, feedback.c.decision_id == decisions.c.id)
        .where(decisions.c.id.in_(ids), decisions.c.model == model, decisions.c.caller == caller)
    )
    known: dict[str, set[tuple[object, ...]]] = {}
    for id, *row in connection.execute(query):
        known.setdefault(id, set()).add(tuple(row))
    return known
