"""A call's FHIR data: what was prefetched, completed from the FHIR server, or else 412."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qs, quote

from msgspec import Raw

from titra.errors import DataError
from titra.fhir.codes import Vocabulary
from titra.fhir.record import Record
from titra.fhir.resources import (
    Bundle,
    Medication,
    Observation,
    OperationOutcome,
    Patient,
    Resource,
    Unreadable,
    id_of,
    only,
    parse,
)
from titra.fhir.times import bounds
from titra_service.cds.discovery import PATIENT, RESOURCES, queries
from titra_service.cds.fetching import FetchError, FhirServer
from titra_service.cds.messages import HookCall
from titra_service.cds.settings import CdsSettings, Key
from titra_service.problems import Refusal

READS_AT_ONCE = 8
_HARMLESS = (None, "processing", "informational", "not-found", "value")
"""Codes of a warning that does not say that results were left out."""


@dataclass(frozen=True)
class Page:
    resources: list[Resource]
    matches: int = 0
    total: int | None = None
    next: str | None = None
    oldest: datetime | None = None
    """The time of the last observation, if they come newest first."""
    sorted: bool = False
    """Whether the server says that the whole search is in that order."""

    def reaches(self, since: datetime | None) -> bool:
        return bool(since and self.oldest and self.oldest < since)


class Gathering:
    def __init__(
        self,
        call: HookCall,
        vocabulary: Vocabulary,
        settings: CdsSettings,
        server: FhirServer,
        off_loop: Callable[..., Awaitable[Any]],
    ) -> None:
        self.record = Record()
        self.null: set[Key] = set()
        """The keys for which the EHR has no data."""
        self._call, self._queries, self._names = call, queries(vocabulary), settings.prefetch_keys
        self._server, self._off_loop = server, off_loop

    async def need(self, *keys: Key, since: datetime | None = None) -> None:
        """Add those of these keys that the model uses. Observations before `since` may be left."""
        await _all(self._need(key, since) for key in keys if key in self._queries)

    async def need_medications(self, ids: Iterable[str]) -> None:
        slots = asyncio.Semaphore(READS_AT_ONCE)

        async def read(id: str) -> None:
            try:
                async with slots:
                    found = _parsed(await self._server.get(f"Medication/{quote(id, '')}"))
                if not (isinstance(found, Medication) and found.id == id):
                    raise FetchError("the server sent something else")
            except FetchError as error:
                raise self._lacking("medications", "refers to a Medication", error) from None
            self.record.add([found])

        await _all(map(read, ids))

    async def _need(self, key: Key, since: datetime | None) -> None:
        given = (self._call.prefetch or {}).get(self._names.get(key, key))
        page, state = None, "is absent"
        try:
            if given is not None and len(given) == 4 and bytes(given) == b"null":
                self.null.add(key)
                return
            if given is not None:
                page, state = await self._page(given, key), "is one page of several"
        except FetchError as error:
            state = f"cannot be used, as {error}"
        try:
            resources = await self._complete(key, page, since if key == "observations" else None)
        except FetchError as error:
            raise self._lacking(key, state, error) from None
        self.record.add(of_patient(resources, self._call.context.patient_id, f"prefetch.{key}"))

    async def _complete(
        self, key: Key, page: Page | None, since: datetime | None
    ) -> list[Resource]:
        """Follow the pages. Search afresh if there is no first one, if they stop short of their
        total, or if they have passed `since` in an order that the server does not vouch for."""
        searched, resources, matches = page is None, list[Resource](), 0
        page = page or await self._page(await self._server.get(self._query(key, since)), key)
        while True:
            resources += page.resources
            matches += page.matches
            whole = not page.next and matches >= (page.total or 0)
            if whole or (page.sorted and page.reaches(since)):
                return resources
            if not searched and (not page.next or page.reaches(since)):
                return await self._complete(key, None, since)
            if not page.next:
                raise FetchError("the server sent fewer resources than it counted")
            page = await self._page(await self._server.get(page.next), key)

    async def _page(self, text: bytes | Raw, key: Key) -> Page:
        return await self._off_loop(_page, text, key)

    def _query(self, key: Key, since: datetime | None) -> str:
        query = self._queries[key].replace(PATIENT, quote(self._call.context.patient_id, ""))
        return f"{query}&date=ge{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if since else query

    def _lacking(self, key: Key, state: str, error: FetchError) -> Refusal:
        field = f"prefetch.{self._names.get(key, key)}"
        return Refusal(
            412, f"{field} {state}, and what it lacks cannot be fetched: {error}.", field
        )


def of_patient(resources: list[Resource], patient_id: str, field: str) -> list[Resource]:
    """The resources, if none is about someone else."""
    references = {r.subject.reference: r.subject for r in resources if r.subject}
    ids = {*map(id_of, references.values()), *(patient.id for patient in only(Patient, resources))}
    if ids - {patient_id, None}:
        raise Refusal(422, f"{field} holds a resource about another patient.", field)
    return resources


def _page(text: bytes | Raw, key: Key) -> Page:
    found = _parsed(text)
    if isinstance(found, Patient) and key == "patient":
        return Page([found])
    if isinstance(found, OperationOutcome):
        raise FetchError("it is an OperationOutcome")
    if not isinstance(found, Bundle):
        raise FetchError("it is not a Bundle")
    try:
        resources = found.resources()
    except DataError as error:
        raise FetchError(f"it is not valid ({error})") from None
    if any(map(_is_failure, only(OperationOutcome, resources))):
        raise FetchError("it holds an OperationOutcome that reports a failure")
    kinds = [type(resource).__name__ for resource in resources]
    matches = kinds.count(RESOURCES[key]) + kinds.count(Unreadable.__name__)
    if not matches and len(found.entry or ()) > kinds.count(OperationOutcome.__name__):
        raise FetchError(f"its entries are not {RESOURCES[key]} resources")
    more = found.url("next")
    order = parse_qs((found.url("self") or "").partition("?")[2]).get("_sort")
    oldest = _oldest(resources) if more or matches < (found.total or 0) else None
    return Page(resources, matches, found.total, more, oldest, order == ["-date"])


def _parsed(text: bytes | Raw) -> Resource | None:
    try:
        return parse(text)
    except DataError as error:
        raise FetchError(f"it is not valid ({error})") from None


def _is_failure(outcome: OperationOutcome) -> bool:
    """Epic reports an empty search as a warning, which is no failure."""
    return any(
        issue.severity in ("fatal", "error") or issue.code not in _HARMLESS
        for issue in outcome.issue or ()
    )


def _oldest(resources: list[Resource]) -> datetime | None:
    times = [bounds(observation.effective())[1] for observation in only(Observation, resources)]
    return times[-1] if times and all(a >= b for a, b in pairwise(times)) else None


async def _all(works: Iterable[Awaitable[None]]) -> None:
    """Run them together to their ends, and raise the first one's error."""
    for result in await asyncio.gather(*works, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
