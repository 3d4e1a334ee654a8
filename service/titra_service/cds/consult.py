"""One hook call, from its FHIR data to a card or the reason for none."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from titra.errors import DataError
from titra.events import Event, edges_of, window_stay
from titra.fhir.codes import Vocabulary
from titra.fhir.orders import planned_doses, unresolved_in
from titra.fhir.record import Record
from titra.fhir.resources import Bundle, Encounter, Period, id_of, parse
from titra.fhir.stays import Outside, Stay, admit, encounters_of, events_of, given_in, stay_of
from titra.fhir.times import EARLIEST, LOOKBACK, instant
from titra.ledger import Ledger
from titra.task import Task
from titra.units import convert
from titra.windows import Windows
from titra_service.answers import Asker
from titra_service.catalog import Served
from titra_service.cds.cards import Occasion, card
from titra_service.cds.history import note_card
from titra_service.cds.messages import HookCall
from titra_service.cds.prefetch import Gathering, of_patient
from titra_service.messages import STORABLE, Decision
from titra_service.problems import Refusal
from titra_service.service import Service

MOST_WARNINGS = 100
_NOT_A_CLINICIAN = re.compile(r"(^|/)(Patient|RelatedPerson)/")
_MIX_DEPTH = 3


class NoCard(Exception):
    """Its message says why, in words that reveal no patient's value."""


@dataclass(frozen=True)
class Charted:
    events: list[Event]
    windows: Windows
    warnings: list[str]
    occasion: Occasion


@dataclass(frozen=True)
class Consultation:
    service: Service
    model: Served
    vocabulary: Vocabulary
    call: HookCall
    data: Gathering
    asker: Asker
    now: datetime

    async def card(self) -> dict[str, Any]:
        """The card, once its decision is on record. Otherwise raises `NoCard`."""
        if _NOT_A_CLINICIAN.search(self.call.context.user_id):
            raise NoCard("not_a_clinician")
        drafts = self._drafts()
        try:
            stay = await self._stay()
            await self.data.need(
                "observations", "medications", "procedures", since=stay.start - LOOKBACK
            )
            charted = await self._charted(stay)
        except Outside as outside:
            raise NoCard(f"outside_cohort: {outside.rule}") from None
        decision = await self.service.recommend(
            self.model,
            stay.id,
            charted.windows,
            self.asker,
            explain=True,
            warnings=charted.warnings,
        )
        if decision.defer:
            raise NoCard(f"deferred: {', '.join(decision.defer_reasons)}")
        withheld = None
        if _unsafe_since(self.vocabulary.task, decision, charted):
            withheld = "safety_rule"
        elif drafts and await self._agrees(decision, stay, drafts, charted):
            withheld = "order_agrees"
        if why := await self.service.database.writing(note_card, decision, self.asker, withheld):
            raise NoCard(f"withheld: {why}")
        return card(self.model.bundle, decision, charted.occasion)

    def _drafts(self) -> Record | None:
        if self.call.hook != "order-sign":
            return None
        context, field = self.call.context, "context.draftOrders"
        try:
            if isinstance(orders := parse(context.draft_orders), Bundle):
                return Record(of_patient(orders.resources(), context.patient_id, field))
        except DataError as error:
            raise Refusal(422, f"{field}: {error}", field) from None
        raise Refusal(422, f"{field}: The order-sign hook needs a Bundle here.", field)

    async def _stay(self) -> Stay:
        record, vocabulary = self.data.record, self.vocabulary
        await self.data.need("patient", "encounters")
        encounter = _current(record, vocabulary, self.call.context.encounter_id, self.now)
        admit(encounter, record, vocabulary)
        await self.data.need("conditions")
        stay = stay_of(encounter, record, vocabulary, self.now, live=True)
        if len(stay.id) > 256 or not re.match(STORABLE, stay.id):
            raise Refusal(
                422, "The encounter's id is too long, or holds a NUL.", "prefetch.encounters"
            )
        # A margin leaves the exact edge to the policy; this only spares long stays the fetching.
        reach = timedelta(hours=(self.model.bundle.policy.horizon + 2) * vocabulary.task.step_hours)
        if self.now - stay.start > reach:
            raise NoCard("outside_cohort: beyond_horizon")
        return stay

    async def _charted(self, stay: Stay) -> Charted:
        for _ in range(_MIX_DEPTH):
            charted, unresolved = await self.service.desk.bulk(self._chart, stay)
            if not unresolved:
                break
            await self.data.need_medications(unresolved)
        return charted

    def _chart(self, stay: Stay) -> tuple[Charted, set[str]]:
        """The finished windows, and the ids of the medications needed to get them right."""
        task, record, ledger = self.vocabulary.task, self.data.record, Ledger()
        given = given_in(stay, record, self.now)
        events = events_of(stay, record, given, self.vocabulary, self.now, ledger)
        if len(events) > (most := self.service.settings.max_events):
            raise Refusal(413, f"The limit for one stay is {most:,} events.", "prefetch")
        windows, noted = self._windows(stay, events, self.now)
        notes = [*noted.notes.items(), *ledger.notes.items()][:MOST_WARNINGS]
        edges = edges_of(task, stay.start, len(windows) + 1)[-2:]
        opens, closes = (e if task.timezone else e.astimezone(stay.start.tzinfo) for e in edges)
        later = sum(
            (e.available_time or e.time) >= opens for e in events if e.code in task.features
        )
        warnings = [f"{reason}: {count}" for reason, count in notes]
        unresolved = {id for each in given for id in each.drug.unresolved if id}
        return Charted(
            events, windows, warnings, Occasion(opens, closes, later, not given)
        ), unresolved

    def _windows(self, stay: Stay, events: list[Event], until: datetime) -> tuple[Windows, Ledger]:
        recorded = "medications" not in self.data.null
        task = self.vocabulary.task
        return window_stay(
            task, stay.start, until, events, stay.static, recorded, stay.eligible_from
        )

    async def _agrees(
        self, decision: Decision, stay: Stay, drafts: Record, charted: Charted
    ) -> bool:
        """Whether signing the drafts brings every treatment to its advised level."""
        record, task, closes = self.data.record, self.vocabulary.task, charted.occasion.closes
        with suppress(Refusal):  # an order that cannot be read agrees with nothing
            await self.data.need_medications(unresolved_in(drafts, record))

        def levels() -> list[int]:
            weights = [event for event in charted.events if event.code == (task.weight or "weight")]
            doses = planned_doses(stay, record, drafts, self.vocabulary, self.now, closes)
            planned = self._windows(stay, weights + doses, closes)[0].doses[-1:]
            return self.model.bundle.policy.actions.levels_of(planned)[0].tolist()

        assert decision.action
        return await self.service.desk.bulk(levels) == list(decision.action["levels"].values())


def _current(record: Record, vocabulary: Vocabulary, named: str | None, now: datetime) -> Encounter:
    """Of the stays under way, the one that the call names, or else the newest."""

    def start(encounter: Encounter) -> datetime:
        return instant((encounter.period or Period()).start) or EARLIEST

    running = [
        encounter
        for encounter in encounters_of(record, vocabulary)
        if encounter.status not in ("finished", "onleave") and start(encounter) <= now
        if (instant((encounter.period or Period()).end) or now) >= now
    ]
    if not running:
        raise Outside("encounter")
    return max(running, key=lambda e: (bool(named) and named in (e.id, id_of(e.part_of)), start(e)))


def _unsafe_since(task: Task, decision: Decision, charted: Charted) -> bool:
    """Whether a result that came too late for the model breaks one of the task's safety rules."""
    assert decision.action
    for rule in task.safety:
        results = [event for event in charted.events if event.code == rule.feature]
        if not results or decision.action["levels"][rule.treatment] <= rule.max_level:
            continue
        newest = max(results, key=lambda event: event.time)
        unseen = (newest.available_time or newest.time) >= charted.occasion.opens
        if unseen and isinstance(newest.value, int | float):
            value = convert(newest.value, newest.unit, task.features[rule.feature])
            if rule.below is not None and value < rule.below:
                return True
            if rule.above is not None and value > rule.above:
                return True
    return False
