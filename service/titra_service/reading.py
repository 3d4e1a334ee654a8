"""A request's JSON to a packed stay, checked against one model's task.

The task's names become the fields of structs, so one pass in C parses and validates a request.
"""

from collections.abc import Iterable
from itertools import chain
from math import nan
from typing import Any, ClassVar

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType
from msgspec.structs import astuple

from titra.arrays import Ints
from titra.schema import hours
from titra.task import Task
from titra_service.decoding import decode, fault
from titra_service.messages import Number, RecommendRequest
from titra_service.settings import Settings
from titra_service.stays import FLOAT, Stay, pack

_EVENTS_NEED = ("start", "decision_time", "treatments_recorded")


class _Category(float):
    """A category's position. A subclass without `names` takes anything, as missing."""

    names: ClassVar[tuple[str, ...]] = ()


class Reader:
    def __init__(self, task: Task, others: Iterable[Task], limits: Settings) -> None:
        """Features that only `others`, the model's other versions, use are accepted and ignored,
        so that neither a promotion nor a rollback makes a good request fail."""
        self.task, self._limits = task, limits
        static, changing = dict[str, Any](), dict[str, Any]()
        for other in others:
            for name, feature in other.columns.items():
                if name not in task.columns:
                    (static if feature.static else changing)[name] = _Category
        for name, feature in task.columns.items():
            kind = type("category", (_Category,), {"names": feature.categories})
            (static if feature.static else changing)[name] = kind if feature.categories else Number
        self._static = list(static)
        window = _struct(
            "Window",
            [
                ("features", *_values(changing)),
                ("treatments", *_values(dict.fromkeys(task.treatments, Number))),
            ],
        )
        request = msgspec.defstruct(
            "Request",
            [("static", *_values(static)), ("windows", list[window] | UnsetType, UNSET)],  # type: ignore[valid-type]
            bases=(RecommendRequest,),
        )
        self._decoder = msgspec.json.Decoder(request, dec_hook=_category)
        self._places = _places(task, self._static, list(changing), limits.max_windows)

    def read(self, body: bytes | msgspec.Raw) -> Stay:
        self._check_size(body)
        request: Any = decode(self._decoder, body)
        if request.step is not UNSET:
            self._check_step(request.step)
        if (request.windows is UNSET) == (request.events is UNSET):
            raise fault("windows", "Send either `windows` or `events`")
        return (
            self._from_windows(request) if request.events is UNSET else self._from_events(request)
        )

    def _from_windows(self, request: Any) -> Stay:
        count = len(request.windows)
        if not 0 < count <= len(self._places):
            raise fault("windows", f"Send from 1 to {len(self._places):,} finished windows")
        for name in (*_EVENTS_NEED, "eligible_from"):
            if getattr(request, name) is not UNSET:
                raise fault(name, "This goes with `events`, not with `windows`")
        parts = [request.static, *chain.from_iterable(map(astuple, request.windows))]
        numbers = np.fromiter(chain.from_iterable(map(astuple, parts)), FLOAT)
        inputs = numbers.take(self._places[:count]).tobytes()
        return Stay(request.stay_id, count, inputs, request.first_eligible_window or 0)

    def _from_events(self, request: Any) -> Stay:
        from titra.events import window_stay

        for name in _EVENTS_NEED:
            if getattr(request, name) is UNSET:
                raise fault(name, "A request made of events must state this")
        if request.first_eligible_window is not UNSET:
            raise fault("first_eligible_window", "With `events`, send `eligible_from`")
        if len(request.events) > self._limits.max_events:
            raise fault("events", f"The limit is {self._limits.max_events:,} events", 413)
        span = (request.decision_time - request.start).total_seconds() / 3600
        if not 0 <= span <= self._limits.max_windows * self.task.step_hours:
            most = self._limits.max_windows
            raise fault("decision_time", f"This must lie within {most:,} windows after `start`")
        static = {
            name: value.names[int(value)] if isinstance(value, _Category) else value
            for name, value in zip(self._static, astuple(request.static), strict=True)
            if value is not None and value == value
        }
        windows, ledger = window_stay(
            self.task,
            request.start,
            request.decision_time,
            request.events,
            static,
            request.treatments_recorded,
            request.eligible_from or None,
        )
        notes = [f"{reason}: {count}" for reason, count in ledger.notes.items()]
        return pack([request.stay_id], windows, notes)[0]

    def _check_size(self, body: bytes | msgspec.Raw) -> None:
        limits, size = self._limits, len(body)
        if size > limits.max_request_bytes:
            raise fault("", f"The limit for one stay is {limits.max_request_bytes:,} bytes", 413)
        # Parsed, an empty object can take a hundred times its bytes, so count them first.
        most = max(limits.max_events, 3 * limits.max_windows) + 1000
        if size > 2 * most and bytes(body).count(b"{") > most:
            sizes = f"{limits.max_windows:,} windows or {limits.max_events:,} events"
            raise fault("", f"The limit for one stay is {sizes}", 413)

    def _check_step(self, step: str) -> None:
        try:
            same = hours(step) == self.task.step_hours
        except ValueError:
            same = False
        if not same:
            raise fault("step", f"This model's windows are {self.task.step} long")


def _struct(name: str, fields: list[Any], rename: dict[str, str] | None = None) -> Any:
    return msgspec.defstruct(
        name, fields, rename=rename, forbid_unknown_fields=True, frozen=True, gc=False
    )


def _values(kinds: dict[str, Any]) -> tuple[Any, Any]:
    """The type of an object with these optional fields, and its default."""
    names = {f"field{place}": name for place, name in enumerate(kinds)}
    struct = _struct(
        "Values", [(key, kinds[name] | None, nan) for key, name in names.items()], names
    )
    return struct, struct()


def _category(kind: type[_Category], given: object) -> _Category:
    if not kind.names:
        return kind(nan)
    text = str(given).strip().casefold() if isinstance(given, str | int) else None
    for place, name in enumerate(kind.names):
        if name.strip().casefold() == text:
            return kind(place)
    raise ValueError(f"Expected one of {', '.join(kind.names)}")


def _places(task: Task, static: list[str], changing: list[str], windows: int) -> Ints:
    """Where each cell of a packed stay lies among the request's numbers laid end to end."""
    order = {name: place for place, name in enumerate([*static, *changing, *task.treatments])}
    first = np.array([order[name] for name in [*task.columns, *task.treatments]])
    stride = (first >= len(static)) * (len(changing) + len(task.treatments))
    return first + np.arange(windows)[:, None] * stride
