"""An output folder that holds one run's results, and in which nothing is ever deleted."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

MARKER = ".mklrepro"  # lists the names that the last run wrote
LOCK = ".mklrepro.lock"
EARLIER = "earlier"
RERUNS = "reruns"
_MOVING = "moving"  # an archive's name until it is whole
_FILE_MANAGERS_FILES = {"thumbs.db", "desktop.ini", "icon\r"}  # the others' names start with "."


@contextmanager
def claim_folder(
    folder: Path, entries: Iterable[str], inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Hold `folder` for a run that writes the files and subfolders named in `entries`.

    The last run's results, with any edits made to them, move to `earlier/<number>/`. A folder
    that holds anything and lacks our marker is refused, as is one that holds an input, and one
    that another run holds. The lock is the operating system's, so it ends with its process.
    """
    folder = folder.resolve()
    if folder.exists() and not _is_ours_or_empty(folder):
        raise ValueError(f"{folder} was not made by mklrepro. Choose a new or empty folder.")
    for path in inputs:
        if path.resolve().is_relative_to(folder):
            raise ValueError(f"The input {path} is inside the output folder. Choose another.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise ValueError(
            f"Another run is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    with lock:
        marker, names = folder / MARKER, {*entries, RERUNS}
        written = set(marker.read_text("utf-8").splitlines()) if marker.exists() else set()
        _archive(folder, names | written)
        marker.write_text("\n".join(sorted(names)), "utf-8")
        yield folder


def next_number(folder: Path) -> Path:
    """The first of `folder/1`, `folder/2`... that does not exist."""
    numbered = (folder / str(number) for number in count(1))
    return next(path for path in numbered if not path.exists())


def _is_ours_or_empty(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    names = {path.name.lower() for path in folder.iterdir()}
    return MARKER in names or all(name.startswith(".") for name in names - _FILE_MANAGERS_FILES)


def _archive(folder: Path, names: set[str]) -> None:
    """Move all of the named entries to the next archive, or none.

    They gather under a temporary name, so that if this process is killed meanwhile, the next run
    completes the same archive.
    """
    moving = folder / EARLIER / _MOVING
    stale = sorted(path for path in folder.iterdir() if path.name in names)
    if not stale and not moving.exists():
        return
    moving.mkdir(parents=True, exist_ok=True)
    try:
        for path in stale:
            _move(path, moving)
        moving.rename(next_number(moving.parent))
    except OSError as error:  # Windows cannot move a file that is open, nor its folder
        for path in list(moving.iterdir()):
            _move(path, folder)
        with suppress(OSError):  # `earlier` stays if it holds other runs
            moving.rmdir()
            moving.parent.rmdir()
        raise OSError(
            f"The last run in {folder} could not be moved to {EARLIER}/, and is left as it was. "
            f"Close any program that has its files open, or choose another folder. {error}"
        ) from error


def _move(path: Path, folder: Path) -> None:
    target = folder / path.name
    if target.exists():  # a rename would replace it without a word
        raise FileExistsError(f"{path} and {target} both exist. Move one of them away.")
    path.rename(target)
