"""Writing a data folder whole or not at all, and never over anything."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from titra.errors import DataError


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `out` if the block ends well. Its parent is scratch space."""
    _refuse_if_taken(out)
    # An empty folder may be a mounted volume, which can be filled but not replaced.
    near = out if out.exists() else out.parent
    near.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=near, prefix=".unfinished-") as scratch:
        staged = Path(scratch) / "staged"
        staged.mkdir()
        yield staged
        _refuse_if_taken(out, but=Path(scratch).name)
        if out.exists():
            for file in sorted(staged.iterdir()):
                file.rename(out / file.name)
        else:
            staged.rename(out)


def _refuse_if_taken(out: Path, but: str = "") -> None:
    if out.is_file():
        raise DataError(f"{out} is a file. Give a new or empty folder.")
    if out.exists() and (held := sorted({file.name for file in out.iterdir()} - {but})):
        raise DataError(f"{out} already holds {held[0]}. Give a new or empty folder.")
