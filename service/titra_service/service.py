"""The running service, free of any transport. Routes are thin layers over it."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

import msgspec

from titra.windows import Windows
from titra_service.access import Keyring
from titra_service.answers import Asker, Question
from titra_service.batch.scoring import Room
from titra_service.catalog import Catalog, Served
from titra_service.desk import Desk
from titra_service.messages import Decision
from titra_service.metrics import Metrics
from titra_service.problems import Refusal
from titra_service.settings import Settings
from titra_service.stays import Stay, pack
from titra_service.store import audit
from titra_service.store.database import Database

SMALL_BYTES = 64_000
"""A request up to this size is parsed on the event loop."""


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.metrics = settings, Metrics()
        self.database = Database(settings.database_url.get_secret_value())
        self.keyring = Keyring(self.database, settings)
        self.catalog = Catalog(settings)
        self.desk = Desk(self.database, self.metrics, settings.max_queue)
        self.room = Room(settings)

    async def model(self, name: str, version: str | None = None) -> Served:
        """A version that may be asked for advice."""
        model = await self.version(name, version)
        entry = self.catalog.entry(model.bundle.name)
        pinned = version or "@" in name
        if pinned and entry.pointer and model.bundle.version == entry.pointer.shadow:
            raise Refusal(409, "That version is the shadow, so its advice is not shown.", "version")
        return model

    async def version(self, name: str, version: str | None = None) -> Served:
        """The live version, or the one pinned by `version` or by `name@version`."""
        name, _, pinned = name.partition("@")
        if version and pinned and version != pinned:
            raise Refusal(422, "The request names two versions.", "version")
        if not (version := version or pinned):
            return self.catalog.live(name)
        return await asyncio.to_thread(self.catalog.version, name, version)

    async def read(self, model: Served, body: bytes) -> Stay:
        """The stay in the body of a recommend request."""
        if len(body) <= SMALL_BYTES:
            return model.reader.read(body)
        return await self.desk.bulk(model.reader.read, body)

    async def recommend(
        self,
        model: Served,
        stay_id: str,
        windows: Windows,
        asker: Asker,
        *,
        explain: bool = False,
        warnings: Sequence[str] = (),
    ) -> Decision:
        """Score one stay's windows, commit the record, and only then give the answer."""
        (stay,) = pack([stay_id], windows, warnings)
        record = await self.desk.ask(model, Question(stay, asker, explain))
        return msgspec.json.decode(record.answer, type=Decision)

    async def add_feedback(
        self,
        decision_id: str,
        caller: str,
        outcome: audit.Outcome,
        reason: str | None = None,
        comment: str | None = None,
        occurred: datetime | None = None,
        *,
        any_caller: bool = False,
    ) -> audit.Feedback:
        """Record what became of a decision that was given to `caller`. The newest word counts."""
        given = audit.NewFeedback(outcome, reason, comment, occurred)
        only = None if any_caller else caller
        record = await self.database.reading(audit.find, decision_id, only)
        stored = await self.database.writing(audit.add_feedback, record.id, caller, given)
        self.metrics.feedback.labels(record.model, record.version, outcome).inc()
        return stored

    def close(self) -> None:
        self.desk.close()
        self.database.close()
