"""One patient's resources, each in its newest version."""

from collections.abc import Callable, Iterable

from titra.fhir.resources import Medication, Meta, Resource
from titra.fhir.times import EARLIEST, instant


class Record:
    def __init__(
        self,
        resources: Iterable[Resource] = (),
        formulary: Callable[[str], Medication | None] = lambda id: None,
    ) -> None:
        """`formulary` finds the medications that patients share, by id."""
        self._formulary = formulary
        self._by_kind: dict[type[Resource], dict[object, Resource]] = {}
        self.add(resources)

    def add(self, resources: Iterable[Resource]) -> None:
        for resource in resources:
            known = self._by_kind.setdefault(type(resource), {})
            key = resource.id or len(known)
            if key not in known or _version(resource) >= _version(known[key]):
                known[key] = resource

    def all[R: Resource](self, kind: type[R]) -> list[R]:
        return [found for found in self._by_kind.get(kind, {}).values() if isinstance(found, kind)]

    def get[R: Resource](self, kind: type[R], id: str | None) -> R | None:
        found = self._by_kind.get(kind, {}).get(id)
        return found if isinstance(found, kind) else None

    def medication(self, id: str | None) -> Medication | None:
        return self.get(Medication, id) or self._formulary(id or "")


def _version(resource: Resource) -> tuple[object, ...]:
    """Version ids need not be numbers, so the time counts first. A retraction wins a tie."""
    meta = resource.meta or Meta()
    number = str(meta.version_id)
    return (
        instant(meta.last_updated) or EARLIEST,
        int(number) if number.isdecimal() and len(number) < 20 else 0,
        resource.status == "entered-in-error",
    )
