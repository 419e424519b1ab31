"""Progress bars that reach the user when a command runs a notebook, and stay out of its report."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

TERMINAL = "MKLREPRO_TERMINAL"  # the variable that tells a notebook its command's terminal
QUIET_SECONDS = 1  # work that is over sooner, such as finding files on disk, shows no bar

Item = TypeVar("Item")


def share_terminal() -> None:
    """Tell the notebooks that this command starts where to draw their bars."""
    on_terminal = os.name == "posix" and sys.stderr.isatty()
    os.environ[TERMINAL] = os.ttyname(sys.stderr.fileno()) if on_terminal else os.devnull


@contextmanager
def bars_on_terminal() -> Iterator[None]:
    """Draw bars where the command was typed or, in a notebook that is run by hand, in its cell."""
    if TERMINAL not in os.environ:
        yield
        return
    terminal = Path(os.environ[TERMINAL])
    with terminal.open("w", encoding="locale", errors="replace") as file, redirect_stderr(file):
        yield


def progress_bar(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield the items under a bar that counts them."""
    with bars_on_terminal():
        yield from tqdm(items, description, total, leave=False, delay=QUIET_SECONDS)
