"""Settings for CDS Hooks, each read from the variable `TITRA_CDS_` + its name."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from titra_service.problems import SetupError
from titra_service.settings import MIB

Key = Literal["patient", "encounters", "conditions", "procedures", "observations", "medications"]


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _base(text: str) -> str:
    parts = urlsplit(text)
    if not (is_url(text) and parts.hostname) or parts.query or parts.fragment or parts.username:
        raise ValueError("write an address such as https://host/path")
    return text.rstrip("/")


def _secure(text: str) -> str:
    """Tokens and keys travel in the clear only within this machine."""
    parts = urlsplit(text)
    if parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
        raise ValueError("use https for every host but this one")
    return text


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split(given: object) -> object:
    return given.replace(",", " ").split() if isinstance(given, str) else given


Base = Annotated[str, AfterValidator(_base)]
Listed = BeforeValidator(_split)


class CdsSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TITRA_CDS_", env_ignore_empty=True, frozen=True)

    urls: Annotated[tuple[Base, ...], NoDecode, Listed] = ()
    """This service's addresses as EHRs know them. A token's audience must be under one."""
    issuers: dict[str, Annotated[str, AfterValidator(_secure)]] = Field(default_factory=dict)
    """Each trusted issuer's key set: its address, or the path of a file."""
    fhir_servers: Annotated[
        tuple[Annotated[Base, AfterValidator(_secure)], ...], NoDecode, Listed
    ] = ()
    origins: Annotated[tuple[Base, ...], NoDecode, Listed] = ()
    code_map: Path | None = None
    prefetch_keys: dict[Key, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    fetch_seconds: float = Field(2.0, gt=0, le=60)
    """For all that one call fetches."""
    max_bytes: int = Field(16 * MIB, gt=0)
    """For a call's body, and again for all that it fetches."""

    @model_validator(mode="after")
    def _audience_is_known(self) -> Self:
        if self.issuers and not self.urls:
            raise ValueError("TITRA_CDS_ISSUERS needs TITRA_CDS_URLS, to check a token's audience")
        return self


def read_cds_settings() -> CdsSettings:
    try:
        return CdsSettings()
    except SettingsError:
        raise SetupError(
            'Write TITRA_CDS_ISSUERS and TITRA_CDS_PREFETCH_KEYS as JSON: {"name": "value"}.'
        ) from None
    except ValidationError as error:
        faults = (
            f"TITRA_CDS_{str(e['loc'][0]).upper()}: {e['msg']}" if e["loc"] else e["msg"]
            for e in error.errors()
        )
        raise SetupError("; ".join(faults)) from None
