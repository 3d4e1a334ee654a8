"""A bulk export's NDJSON files, regrouped by patient on disk so that memory holds one at a time."""

import codecs
import gzip
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path

import msgspec

from titra.errors import DataError
from titra.fhir.record import Record
from titra.fhir.resources import Element, Medication, Reference, Resource, id_of, parse
from titra.ledger import Ledger

ENDINGS = (".ndjson", ".jsonl", ".ndjson.gz", ".jsonl.gz")
LONGEST_LINE = 64 * 2**20
_BY_SUBJECT = ("Encounter", "Condition", "Procedure", "Observation", "MedicationAdministration")
_Row = tuple[bool, str, bytes, int, int]


class _Head(Element):
    resource_type: str
    id: str | None = None
    subject: msgspec.Raw = msgspec.Raw(b"null")


_HEAD, _SUBJECT = msgspec.json.Decoder(_Head), msgspec.json.Decoder(Reference | None)


def records(source: Path, scratch: Path, ledger: Ledger) -> Iterator[tuple[str, Record]]:
    """Each patient's id and record. `scratch` is a folder with room for the export, unpacked."""
    files = _files(source)
    with closing(sqlite3.connect(scratch / "resources.db")) as store:
        store.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA page_size = 16384;"
            "CREATE TABLE resources (shared, key, text, file, line)"
        )
        try:
            for number, file in enumerate(files):
                rows = _rows(file, number, ledger)
                store.executemany("INSERT INTO resources VALUES (?, ?, ?, ?, ?)", rows)
            store.execute("CREATE INDEX by_key ON resources (shared, key)")
        except sqlite3.OperationalError as error:
            raise DataError(f"The export cannot be unpacked in {scratch}: {error}.") from None
        query = "SELECT key, text, file, line FROM resources WHERE shared = ?"

        @lru_cache(maxsize=50_000)
        def formulary(id: str) -> Medication | None:
            versions = store.execute(f"{query} AND key = ?", (True, id))
            return Record(_parsed(versions, files)).get(Medication, id)

        by_patient = store.execute(f"{query} ORDER BY key", (False,))
        for patient, group in groupby(by_patient, lambda row: row[0]):
            yield patient, Record(_parsed(group, files), formulary)


def _files(source: Path) -> list[Path]:
    found = [
        path
        for path in ([source] if source.is_file() else sorted(source.rglob("*")))
        if path.name.lower().endswith(ENDINGS) and not path.name.startswith(".")
        if path.name.lower() != "log.ndjson"
    ]
    if not found:
        raise DataError(
            f"{source} holds no FHIR bulk export: no file that ends in {', '.join(ENDINGS)}."
        )
    return found


def _rows(path: Path, file: int, ledger: Ledger) -> Iterator[_Row]:
    for number, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        try:
            head = _HEAD.decode(line)
            subject = _SUBJECT.decode(head.subject) if head.resource_type in _BY_SUBJECT else None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise DataError(
                f"Line {number:,} of {path} is not one FHIR resource as UTF-8 JSON: {error}."
            ) from None
        kind = head.resource_type
        if kind == "Bundle":
            raise DataError(f"Line {number:,} of {path} is a Bundle. Put one resource on a line.")
        if kind in ("Patient", "Medication", *_BY_SUBJECT):
            if key := id_of(subject) if kind in _BY_SUBJECT else head.id:
                yield kind == "Medication", key, line, file, number
            else:
                ledger.note(f"{kind} resources with no patient or id", 1)


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            for line in iter(partial(file.readline, LONGEST_LINE), b""):
                if len(line) == LONGEST_LINE:
                    raise DataError(f"{path} has a line of over {LONGEST_LINE >> 20} MiB.")
                yield line.removeprefix(codecs.BOM_UTF8)
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise DataError(f"{path} is damaged or cut short. Download it again.") from None


def _parsed(rows: Iterator[tuple[str, bytes, int, int]], files: list[Path]) -> Iterator[Resource]:
    for _, text, file, line in rows:
        try:
            if resource := parse(text):
                yield resource
        except DataError as error:
            raise DataError(f"Line {line:,} of {files[file]}: {error}") from None
