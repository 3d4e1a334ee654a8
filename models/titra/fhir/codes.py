"""Which of a task's quantities a code means, with what a site has added."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from titra.errors import TaskError
from titra.fhir.resources import Coding, Concept
from titra.fhir.section import CodeMap, FhirSection
from titra.task import Source, Task

RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"
_LOINC_SHAPE = re.compile(r"(.*\|)?\d{1,6}-\d")

# A search by `code` does not look into components, so it must name their panels.
_PANELS = {
    **dict.fromkeys(("8480-6", "8462-4", "8478-0"), ("85354-9", "55284-4")),
    **dict.fromkeys(("9267-6", "9268-4", "9270-0", "9269-2"), ("35088-4",)),
    **dict.fromkeys(("3150-0", "3151-8"), ("59408-5", "2708-6")),
}
# EHRs mostly send a product's code. These give away the ingredients that tasks most often list.
_INGREDIENT_NAMES = {
    "7512": ("norepinephrine", "noradrenaline", "levophed"),
    "3992": ("epinephrine", "adrenalin"),
    "11149": ("vasopressin", "vasostrict", "argipressin"),
    "8163": ("phenylephrine", "synephrine"),
    "3628": ("dopamine",),
    "3616": ("dobutamine",),
    "4603": ("furosemide", "frusemide", "lasix"),
    "1808": ("bumetanide", "bumex"),
    "38413": ("torsemide", "torasemide", "demadex"),
    "9863": ("sodium chloride", "saline", "nacl"),
}


@dataclass(frozen=True, eq=False)
class Target:
    """A feature, a component, a treatment or an agent."""

    name: str
    source: Source
    codes: tuple[str, ...]
    treatment: str | None = None
    """The treatment that it is, or that it is an agent of."""
    unit: str | None = None


class Vocabulary:
    def __init__(self, task: Task, site: CodeMap | None = None) -> None:
        self.task, self.section = task, _extended(task.fhir, site or CodeMap())
        self.targets = list(self._targets())
        self._check_names()
        self._ignored = {code.casefold() for code in self.section.ignore}
        self._by_code: dict[str, list[Target]] = {}
        for target in self.targets:
            for code in {code.casefold() for code in (target.name, *target.codes)}:
                self._by_code.setdefault(code, []).append(target)

    @property
    def has_codes(self) -> bool:
        return any(target.codes for target in self.targets)

    def match(self, concept: Concept | None) -> list[Target]:
        found: list[Target] = []
        for code in spellings(concept):
            found += [target for target in self._by_code.get(code, ()) if target not in found]
        return found

    def ignores(self, concept: Concept | None) -> bool:
        return not self._ignored.isdisjoint(spellings(concept))

    def betrayed_by(self, names: list[str]) -> list[str]:
        """The treatments that an unmapped medication of these names may well be."""
        text = " ".join(names).casefold()
        return [name for name, words in self._telltales.items() if any(w in text for w in words)]

    @cached_property
    def uncoded_treatments(self) -> list[str]:
        """Those that any unmapped medication may be."""
        coded = {target.treatment for target in self.targets if target.codes}
        return [name for name in self.task.treatments if name not in coded]

    @cached_property
    def observation_codes(self) -> list[str]:
        """The codes to search observations by."""
        codes: list[str] = []
        for target in self.targets:
            if target.treatment:
                codes += filter(_LOINC_SHAPE.fullmatch, target.codes)
            elif getattr(target.source, "per_window", None) == "any":
                codes += [code for code in target.codes if not code.isdecimal()]
            elif target.codes or not getattr(target.source, "static", False):
                codes += target.codes or [target.name]
        panels = [panel for code in codes for panel in _PANELS.get(code.rpartition("|")[2], ())]
        return list(dict.fromkeys(codes + panels))

    @cached_property
    def _telltales(self) -> dict[str, set[str]]:
        words = {name: set(self.section.names.get(name, ())) for name in self.task.treatments}
        for target in self.targets:
            if target.treatment:
                bare = [code.rpartition("|")[2] for code in target.codes]
                words[target.treatment] |= {
                    target.name.replace("_", " "),
                    *(name for code in bare for name in _INGREDIENT_NAMES.get(code, ())),
                }
        return {name: {word.casefold() for word in found} for name, found in words.items()}

    def _targets(self) -> Iterator[Target]:
        def target(name: str, source: Source, treatment: str | None, unit: str | None) -> Target:
            codes = (*source.codes, *self.section.codes.get(name, ()))
            return Target(name, source, codes, treatment, unit)

        features: dict[str, Source] = {
            name: part for f in self.task.features.values() for name, part in f.components.items()
        }
        for name, source in (features | dict(self.task.features)).items():
            yield target(name, source, None, source.unit)
        for name, treatment in self.task.treatments.items():
            yield target(name, treatment, name, treatment.unit)
            for agent_name, agent in treatment.agents.items():
                yield target(agent_name, agent, name, agent.unit or treatment.unit)

    def _check_names(self) -> None:
        section, task = self.section, self.task
        for key, names, known in (
            ("codes", section.codes, [target.name for target in self.targets]),
            ("any_above", section.any_above, list(task.features)),
            ("names", section.names, list(task.treatments)),
            ("routes", section.routes, list(task.treatments)),
        ):
            if unknown := [name for name in names if name not in known]:
                raise TaskError(
                    f"The FHIR `{key}` of `{task.name}` name `{unknown[0]}`, "
                    f"which is none of: {', '.join(known)}."
                )


def spellings(concept: Concept | None) -> list[str]:
    """The ways in which a map may list a concept: `code`, `system|code` and `system|`.

    Beside an RxNorm coding, a local number counts only with its system, lest it pass for the
    RxNorm code of another drug.
    """
    codings = [coding for coding in (concept and concept.coding) or () if coding.code]
    standard = len(codings) > 1 and any(coding.system == RXNORM for coding in codings)
    found: list[str] = []
    for coding in codings:
        system, code = (coding.system or "").casefold(), str(coding.code).casefold()
        found += f"{system}|{code}", f"{system}|"
        if not (standard and coding.system != RXNORM and code.isdecimal()):
            found.append(code)
    return found


def listed(concept: Concept | None, codes: tuple[str, ...]) -> bool:
    return not {code.casefold() for code in codes}.isdisjoint(spellings(concept))


def label(concept: Concept | None) -> str:
    """A concept's code as a map would list it. Its free text may be about the patient."""
    codings = [coding for coding in (concept and concept.coding) or () if coding.code]
    first = next((c for c in codings if c.system == RXNORM), codings[0] if codings else Coding())
    return f"{first.system or ''}|{first.code}".lstrip("|")[:200] if codings else "(no code)"


def load_site_map(path: Path) -> dict[str, CodeMap]:
    """A site's additions, by model name."""
    try:
        return TypeAdapter(dict[str, CodeMap]).validate_python(
            tomllib.loads(path.read_text(encoding="utf-8-sig"))
        )
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise TaskError(f"Cannot read the code map {path}: {error}") from None
    except ValidationError as error:
        problems = [f"  {'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        raise TaskError("\n".join([f"The code map {path} needs fixing:", *problems])) from None


def _extended(section: FhirSection, site: CodeMap) -> FhirSection:
    added: dict[str, object] = {
        key: (*getattr(section, key), *getattr(site, key))
        for key in CodeMap.model_fields
        if key != "codes"
    }
    added["codes"] = {
        name: (*section.codes.get(name, ()), *site.codes.get(name, ()))
        for name in section.codes | site.codes
    }
    return section.model_copy(update=added)
