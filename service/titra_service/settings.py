"""Settings, each read from the variable `TITRA_` + its name, and the limits on requests."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from titra_service.problems import SetupError

MIB = 2**20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TITRA_", env_ignore_empty=True, frozen=True)

    registry: Path = Path("models/registry")
    database_url: SecretStr = SecretStr("sqlite:///titra-audit.db")
    api_key: SecretStr | None = None
    """A key with every scope."""
    rate_limit: PositiveFloat | None = None
    """Requests a second for each key that has no limit of its own."""
    tls_cert: Path | None = None
    tls_key: Path | None = None
    retention_days: Annotated[int, Field(ge=1, le=36_500)] | None = None
    """Decisions older than this are purged. Without it, they are kept."""
    request_log: bool = True
    poll_seconds: float = Field(0.5, ge=0.01, le=60)
    """How often the registry, the keys and the jobs are looked at."""

    max_request_bytes: PositiveInt = 8 * MIB
    """For one stay, alone or in a batch."""
    max_batch_bytes: PositiveInt = 256 * MIB
    max_job_bytes: PositiveInt = 1024 * MIB
    max_items: PositiveInt = 20_000
    max_job_items: PositiveInt = 2_000_000
    max_windows: PositiveInt = 2_000
    max_events: PositiveInt = 50_000
    max_queue: PositiveInt = 2_000
    """Single requests that may wait to be scored."""
    max_batches: PositiveInt = 32
    """Batches that may run or wait, and jobs likewise."""


def read_settings(registry: Path | None = None) -> Settings:
    try:
        return Settings(registry=registry) if registry else Settings()
    except ValidationError as error:
        faults = (f"TITRA_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise SetupError("; ".join(faults)) from None
