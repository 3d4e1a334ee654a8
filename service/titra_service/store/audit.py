"""Reading the record, adding feedback to it, and purging what is old enough."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
import sqlalchemy as sa
from msgspec import Meta, Struct
from msgspec.structs import asdict

from titra_service.decoding import fault
from titra_service.messages import STORABLE, Label, Time
from titra_service.problems import Refusal
from titra_service.store.database import Database
from titra_service.store.decisions import RECORDS, Record
from titra_service.store.tables import cards, decisions, feedback, first_id_at, new_ids, purges

Outcome = Literal["followed", "overridden"]
PAGE = 500


class NewFeedback(Struct, forbid_unknown_fields=True):
    """What the clinician did with a decision. `reason` is a short code, and `comment` free text."""

    outcome: Outcome
    reason: Label | None = None
    comment: Annotated[str, Meta(max_length=4000, pattern=STORABLE)] | None = None
    occurred: Time | None = None


class Feedback(Struct):
    time: Time
    caller: str
    outcome: str
    reason: str | None
    comment: str | None
    occurred: Time | None


class Filter(Struct, kw_only=True):
    model: str | None = None
    version: str | None = None
    stay_id: str | None = None
    caller: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def clauses(self) -> list[sa.ColumnElement[bool]]:
        names = ("model", "version", "stay_id", "caller")
        found = [decisions.c[name] == value for name in names if (value := getattr(self, name))]
        # Ids sort by time, so the primary key serves as the index of times.
        found += [decisions.c.id >= first_id_at(self.since)] if self.since else []
        return found + ([decisions.c.id < first_id_at(self.until)] if self.until else [])


def moment(text: str | None, field: str) -> datetime | None:
    """A date, meaning its start in UTC, or a time with its offset."""
    if text is None:
        return None
    # In a URL, the + of an offset that was not escaped arrives as a space.
    written = (
        f"{text}T00:00:00Z"
        if len(text) == len("2026-01-31")
        else re.sub(r" (?=\d\d:\d\d$)", "+", text)
    )
    try:
        return msgspec.convert(written, Time).astimezone(UTC)
    except msgspec.ValidationError, OverflowError, UnicodeError:
        raise fault(
            field, "Write a date or a time, as 2026-01-31 or 2026-01-31T06:00:00Z"
        ) from None


def find(connection: sa.Connection, decision_id: str, caller: str | None = None) -> Record:
    """A decision; with `caller`, only one that was given to that caller."""
    query = RECORDS.where(decisions.c.id == decision_id, *Filter(caller=caller).clauses())
    row = None if "\0" in decision_id else connection.execute(query).first()
    if row is None:
        raise Refusal(404, "There is no such decision.", "decision_id")
    return Record(*row)


def newest(
    connection: sa.Connection, chosen: Filter, limit: int, before: str | None = None
) -> list[Record]:
    query = RECORDS.where(*chosen.clauses(), *([decisions.c.id < before] if before else []))
    rows = connection.execute(query.order_by(decisions.c.id.desc()).limit(limit))
    return [Record(*row) for row in rows]


def feedback_on(connection: sa.Connection, records: Sequence[Record]) -> dict[str, list[Feedback]]:
    """Each decision's feedback, oldest first."""
    found: dict[str, list[Feedback]] = {record.id: [] for record in records}
    query = sa.select(feedback.c.decision_id, *(feedback.c[f] for f in Feedback.__struct_fields__))
    query = query.where(feedback.c.decision_id.in_(found)).order_by(feedback.c.id)
    for decision_id, *row in connection.execute(query):
        found[decision_id].append(Feedback(*row))
    return found


def pages(
    database: Database, chosen: Filter
) -> Iterator[tuple[list[Record], dict[str, list[Feedback]]]]:
    """Every matching record with its feedback, newest first, holding no connection in between."""
    before = None
    while True:
        with database.read() as connection:
            records = newest(connection, chosen, PAGE, before)
            given = feedback_on(connection, records)
        if not records:
            return
        yield records, given
        before = records[-1].id


def add_feedback(
    connection: sa.Connection, decision_id: str, caller: str, given: NewFeedback
) -> Feedback:
    texts = [text and text.replace("\0", "") for text in (given.reason, given.comment)]
    if given.occurred and not 1 < given.occurred.year < 9999:
        raise Refusal(422, "occurred: The year is out of range.", "occurred")
    stored = Feedback(datetime.now(UTC), caller, given.outcome, texts[0], texts[1], given.occurred)
    row = asdict(stored) | {"id": new_ids(1)[0], "decision_id": decision_id}
    connection.execute(feedback.insert().values(row))
    return stored


def record_purge(database: Database, before: datetime, caller: str) -> int:
    """Record that the decisions made before a time are to go, which alone lets them be deleted.
    Gives their number."""
    now, edge = datetime.now(UTC), first_id_at(before)
    if before > now:
        raise Refusal(422, "A purge cannot reach into the future.")
    with database.read() as connection:
        count = connection.execute(
            sa.select(sa.func.count()).where(decisions.c.id < edge)
        ).scalar_one()
    if count:
        row = {"time": now, "caller": caller, "before": before, "before_id": edge}
        with database.write() as connection:
            connection.execute(purges.insert().values(id=new_ids(1)[0], decisions=count, **row))
    return count


def purge_some(connection: sa.Connection) -> bool:
    """Delete a few of the decisions that a recorded purge covers, with their feedback and cards.
    Short transactions leave room for the service's own. Whether there were any."""
    edge = sa.select(sa.func.max(purges.c.before_id)).scalar_subquery()
    old = sa.select(decisions.c.id).where(decisions.c.id < edge).order_by(decisions.c.id)
    if ids := connection.scalars(old.limit(PAGE)).all():
        for column in (feedback.c.decision_id, cards.c.decision_id, decisions.c.id):
            connection.execute(column.table.delete().where(column.in_(ids)))
    return bool(ids)
