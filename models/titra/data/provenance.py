"""Where a data folder came from, kept beside its tables."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from titra.errors import DataError
from titra.ledger import Ledger

FILE = "dataset.json"


class Provenance(BaseModel):
    simulated: bool = False
    source: str = ""
    ledger: Ledger = Field(default_factory=Ledger)
    """What the importer or simulator left out; reading the folder continues it."""

    @classmethod
    def read(cls, folder: Path) -> Provenance:
        path = folder / FILE
        try:
            return cls.model_validate_json(path.read_bytes()) if path.is_file() else cls()
        except ValidationError:
            raise DataError(f"{path} is damaged. Import or simulate the data again.") from None

    def write(self, folder: Path) -> None:
        (folder / FILE).write_text(self.model_dump_json(indent=1), encoding="utf-8")
