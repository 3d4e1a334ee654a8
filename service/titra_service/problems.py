"""Refusals, and the RFC 9457 documents that report them. No message holds a patient's value."""

from http import HTTPStatus

import msgspec

from titra.errors import BundleError, ModelNotFoundError, RegistryError, TitraError

MEDIA_TYPE = "application/problem+json"


class Problem(msgspec.Struct, omit_defaults=True):
    """Why a request was refused (RFC 9457). `field` is the path of the input at fault."""

    type: str
    title: str
    status: int
    detail: str
    field: str | msgspec.UnsetType = msgspec.UNSET


class SetupError(TitraError):
    """The service cannot start as it is configured."""


class Refusal(TitraError):
    """A request that is answered with a problem document."""

    def __init__(self, status: int, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.status, self.field = status, field


def problem_of(error: TitraError) -> Problem:
    status, field = 422, None
    if isinstance(error, Refusal):
        status, field = error.status, error.field
    elif isinstance(error, ModelNotFoundError):
        status = 404
    elif isinstance(error, RegistryError | BundleError):
        status = 409
    title = HTTPStatus(status).phrase
    return Problem("about:blank", title, status, str(error), field or msgspec.UNSET)


def headers_of(problem: Problem) -> dict[str, str]:
    if problem.status == HTTPStatus.UNAUTHORIZED:
        return {"www-authenticate": "Bearer"}
    return {"retry-after": "1"} if problem.status in (429, 503) else {}
