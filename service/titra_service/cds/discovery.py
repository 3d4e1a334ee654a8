"""What a model asks of an EHR: its entry in discovery, and the same as a sheet for people."""

from typing import Any
from urllib.parse import quote

from titra.bundle import Bundle
from titra.errors import TaskError
from titra.fhir.codes import Target, Vocabulary, load_site_map
from titra_service.cds.settings import CdsSettings, Key
from titra_service.problems import Refusal

HOOKS = ("patient-view", "order-sign")
PATIENT = "{{context.patientId}}"
NEWEST_FIRST = "_sort=-date"
RESOURCES: dict[Key, str] = {
    "patient": "Patient",
    "encounters": "Encounter",
    "conditions": "Condition",
    "procedures": "Procedure",
    "observations": "Observation",
    "medications": "MedicationAdministration",
}


class Vocabularies:
    """Each model's codes, with the site's. A map for `sepsis` serves `sepsis-2h` too."""

    def __init__(self, settings: CdsSettings) -> None:
        self._site = load_site_map(settings.code_map) if settings.code_map else {}
        self._newest: dict[str, tuple[str, Vocabulary]] = {}

    def __call__(self, bundle: Bundle) -> Vocabulary:
        name, task = bundle.name, bundle.task
        if name not in self._newest or self._newest[name][0] != bundle.digest:
            site = self._site.get(name) or self._site.get(name.removesuffix(f"-{task.step}"))
            try:
                self._newest[name] = bundle.digest, Vocabulary(task, site)
            except TaskError as error:
                raise Refusal(503, str(error)) from None
        return self._newest[name][1]

    def coded(self, bundle: Bundle) -> Vocabulary:
        if not (vocabulary := self(bundle)).has_codes:
            raise Refusal(
                404,
                f"`{bundle.name}` has no codes, so it is not a CDS service. Give its features and "
                "treatments `codes` in the file that TITRA_CDS_CODE_MAP names.",
            )
        return vocabulary


def queries(vocabulary: Vocabulary) -> dict[Key, str]:
    """The prefetch templates. Medications are not searched by code: a product that the map lacks
    must be seen, or its absence would pass for no treatment."""
    codes = ",".join(quote(code.replace(",", r"\,"), ":/") for code in vocabulary.observation_codes)
    search = {key: f"{kind}?patient={PATIENT}" for key, kind in RESOURCES.items()}
    search["patient"] = f"Patient/{PATIENT}"
    search["encounters"] += "&status=in-progress"
    search["observations"] += f"&code={codes}&{NEWEST_FIRST}&_count=1000"
    search["medications"] += "&_count=1000"
    section = vocabulary.section
    wanted = {
        "conditions": section.conditions,
        "procedures": section.no_procedures,
        "observations": codes,
    }
    return {key: query for key, query in search.items() if wanted.get(key, True)}


def services(bundle: Bundle, vocabulary: Vocabulary, settings: CdsSettings) -> list[dict[str, Any]]:
    """One entry per hook, under the model's name."""
    prefetch = {
        settings.prefetch_keys.get(key, key): query for key, query in queries(vocabulary).items()
    }
    entry = {
        "id": bundle.name,
        "title": f"Titra: {bundle.name}",
        "description": _description(bundle),
        "prefetch": prefetch,
        "usageRequirements": "Send every prefetch key in full, or give access to a FHIR server "
        "that Titra is set up to read. Medication administrations must be complete.",
    }
    return [{"hook": hook, **entry} for hook in HOOKS]


def setup_sheet(bundle: Bundle, vocabulary: Vocabulary, settings: CdsSettings, url: str) -> str:
    """All that an analyst types into an EHR that does not read discovery."""
    entry = services(bundle, vocabulary, settings)[0]
    endpoint = f"{url.rstrip('/')}/cds-services/{bundle.name}"
    kinds = [*(RESOURCES[key] for key in queries(vocabulary)), "Medication"]
    facts = {
        "Endpoint": endpoint,
        "JWT audience": endpoint,
        "Feedback": f"{endpoint}/feedback",
        "Hooks": ", ".join(HOOKS),
        "FHIR version": "R4",
        "Scopes": " ".join(f"patient/{kind}.read" for kind in kinds),
    }
    codes = [
        f"  {target.name} ({target.unit or 'no unit'}): {', '.join(target.codes) or 'NO CODES'}"
        for target in vocabulary.targets
        if target.codes or _needs_codes(target)
    ]
    return "\n".join(
        [
            entry["title"],
            entry["description"],
            "",
            *(f"{name + ':':14}{value}" for name, value in facts.items()),
            "",
            "Prefetch, as key and query:",
            *(f"  {key}\n    {query}" for key, query in entry["prefetch"].items()),
            "",
            "Codes that are read:",
            *codes,
        ]
    )


def _needs_codes(target: Target) -> bool:
    """Not what is derived, summed from agents, or read from the Patient resource."""
    return not any(getattr(target.source, key, None) for key in ("static", "agents", "components"))


def _description(bundle: Bundle) -> str:
    task = bundle.task
    treatments = " and ".join(name.replace("_", " ") for name in task.treatments)
    simulated = " Trained on simulated data." if bundle.manifest.simulated else ""
    return (
        f"Advice on {treatments} for each {task.step} window of a stay. "
        f"{bundle.manifest.evidence.sentence()}{simulated} "
        "A research tool, not a cleared medical device."
    )
