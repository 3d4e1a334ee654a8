"""The bodies that an EHR sends. Vendors add fields, so unknown ones are skipped."""

from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from titra.fhir.resources import Coding
from titra_service.messages import STORABLE

MOST_FEEDBACK = 1000
Id = Annotated[str, Meta(min_length=1, max_length=1024, pattern=STORABLE)]


class Context(Struct, rename="camel"):
    user_id: Id
    patient_id: Id
    encounter_id: str | None = None
    draft_orders: Raw = Raw(b"null")


class Authorization(Struct):
    access_token: Annotated[str, Meta(pattern=r"^[\x21-\x7e]+$")]
    token_type: Annotated[str, Meta(pattern="^(?i:bearer)$")] = "Bearer"

    def __repr__(self) -> str:
        return "Authorization(...)"


class HookCall(Struct, rename="camel"):
    hook: Literal["patient-view", "order-sign"]
    hook_instance: Id
    context: Context
    prefetch: dict[str, Raw] | None = None
    fhir_server: str | None = None
    fhir_authorization: Authorization | None = None


class Override(Struct, rename="camel"):
    """The specification's wrapper, or the bare coding that some clients send in its place."""

    reason: Coding | None = None
    user_comment: str | None = None
    code: str | None = None
    display: str | None = None


class Feedback(Struct, rename="camel"):
    card: Id | int
    outcome: Literal["accepted", "overridden"]
    outcome_timestamp: str
    override_reason: Override | list[Override] | None = None
    override_reasons: Override | list[Override] | None = None

    def why(self) -> tuple[str | None, str | None]:
        """The override's reason and its comment."""
        given = self.override_reason or self.override_reasons or []
        overrides = given if isinstance(given, list) else [given]
        codings = [override.reason or override for override in overrides]
        reasons = [coding.code or coding.display for coding in codings]
        comments = [override.user_comment for override in overrides]
        return ",".join(filter(None, reasons)) or None, "\n".join(filter(None, comments)) or None


class FeedbackCall(Struct):
    feedback: Annotated[list[Feedback], Meta(max_length=MOST_FEEDBACK)]
