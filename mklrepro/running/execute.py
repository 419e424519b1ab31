"""Execute one notebook in this interpreter, and keep it however far it got."""

import builtins
import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Literal, NamedTuple

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from papermill.engines import papermill_engines

from mklrepro.running.machine import (
    is_out_of_memory,
    kernel_arguments,
    kernel_environment,
    out_of_memory,
)
from mklrepro.running.parameters import parameters_cell, set_parameters
from mklrepro.running.reruns import GUARD

# Our errors that blame the input or the machine. The built-in OSErrors do too.
_REFUSALS = ("InputError", "JobTooLargeError")

# papermill would print a line of its own about each failure that is reported here.
logging.getLogger("papermill").addHandler(logging.NullHandler())
# Finding the kernel can import its debugger, which would print advice about breakpoints.
os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")


class Outcome(NamedTuple):
    """How a notebook ended: "failed" by a bug, or "stopped" by its input, machine or time limit."""

    status: Literal["ok", "skipped", "stopped", "failed"]
    message: str = ""


def exit_code(outcomes: Iterable[Outcome]) -> int:
    statuses = {outcome.status for outcome in outcomes}
    if "failed" in statuses:
        return 1
    return 2 if "stopped" in statuses else 0


def _kernel_manager(log: IO[bytes]) -> type[AsyncKernelManager]:
    class ThisInterpreter(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            # With no folder to search, "python3" is sys.executable and not the user's kernelspec.
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
            # Outputs hold patients' data, and travel by a port that other local users can open.
            self.transport_encryption = "auto"

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # Cells' output reaches the notebook; the kernel's own would break progress bars.
            await super().start_kernel(**options, env=kernel_environment(), stdout=log, stderr=log)

    return ThisInterpreter


def read_notebook(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def run_notebook(
    source: Path,
    target: Path,
    parameters: dict[str, Any],
    on_cell: Callable[[], object] = lambda: None,
    timeout: int | None = None,
) -> Outcome:
    """Run `source` in `target`'s folder and save it as `target`, with `timeout` seconds a cell.

    Raises ChildProcessError if no kernel starts, since then no other notebook would run either.
    """
    notebook = read_notebook(source)
    notebook.metadata.mklrepro = {"code_sha256": code_digest(notebook)}
    notebook.metadata.papermill = {}
    set_parameters(notebook, parameters)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _execute(notebook, target.parent, on_cell, timeout)
        return _outcome(notebook)
    except CellTimeoutError:
        return Outcome("stopped", f"{_last_cell(notebook)} ran for more than {timeout} s")
    except DeadKernelError:
        cause = f"probably {out_of_memory()}"
        return Outcome("stopped", f"the kernel died in {_last_cell(notebook)}, {cause}")
    finally:
        _drop_ephemera(notebook)
        parameters_cell(notebook).source += GUARD
        nbformat.write(notebook, target)


def _execute(
    notebook: NotebookNode, folder: Path, on_cell: Callable[[], object], timeout: int | None
) -> None:
    with TemporaryFile() as log:
        try:
            # The engine, not execute_notebook: that changes directory for every thread, and reads
            # braces in a path as a template.
            papermill_engines.execute_notebook_with_engine(
                None,
                notebook,
                kernel_name="python3",
                kernel_manager_class=_kernel_manager(log),
                extra_arguments=kernel_arguments(),
                resources={"metadata": {"path": str(folder)}},
                execution_timeout=timeout,
                progress_bar=False,
                record_timing=False,
                store_widget_state=False,
                on_cell_executed=lambda **_: on_cell(),
            )
        except RuntimeError as error:  # jupyter_client has no class for a failed start
            if _started_cells(notebook):
                raise
            log.seek(0)
            last_words = log.read().decode(errors="replace").strip().splitlines()
            cause = last_words[-1] if last_words else str(error)
            if is_out_of_memory(cause):
                cause = out_of_memory(cause)
            raise ChildProcessError(f"Jupyter's kernel did not start: {cause}") from error


def count_cells(notebook: NotebookNode) -> int:
    """How often `run_notebook` calls `on_cell`."""
    return sum(cell.cell_type == "code" for cell in notebook.cells)


def code_digest(notebook: NotebookNode) -> str:
    """Stored with the outputs, to tell later whether the code has changed since."""
    code = "\0".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return hashlib.sha256(code.encode()).hexdigest()


def records(notebook: NotebookNode, kind: Literal["claim", "check"]) -> list[dict[str, Any]]:
    """What `claims.record` or `exercises.check` left in the outputs."""
    notes = (output.get("metadata", {}).get("mklrepro", {}) for output in _outputs(notebook))
    return [dict(note[kind]) for note in notes if kind in note]


def _outputs(notebook: NotebookNode) -> list[NotebookNode]:
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def _outcome(notebook: NotebookNode) -> Outcome:
    # sys.exit(0) is an error too: the cells after it never ran.
    error = next((output for output in _outputs(notebook) if output.output_type == "error"), None)
    if error is None:
        return Outcome("ok")
    if error.ename == "DataUnavailableError":
        return Outcome("skipped", error.evalue)
    raised = f"{error.ename}: {error.evalue}"
    if is_out_of_memory(raised):
        message = f"{_last_cell(notebook)} ran {out_of_memory(error.evalue)}"
    elif error.ename in _REFUSALS or issubclass(getattr(builtins, error.ename, object), OSError):
        message = error.evalue
    else:
        return Outcome("failed", f"{_last_cell(notebook)} raised {raised}")
    error.traceback = [message]  # only a bug needs its traceback in the report
    return Outcome("stopped", message)


def _started_cells(notebook: NotebookNode) -> list[NotebookNode]:
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell for cell in code if cell.metadata.papermill["start_time"]]


def _last_cell(notebook: NotebookNode) -> str:
    started = _started_cells(notebook)
    first_line = started[-1].source.partition("\n")[0]
    return f"cell [{len(started)}] ({first_line})"


def _drop_ephemera(notebook: NotebookNode) -> None:
    """Remove timestamps, and the widgets that died with the kernel, so that reruns are equal."""
    del notebook.metadata["papermill"]
    for output in _outputs(notebook):
        output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    for cell in notebook.cells:
        tags = cell.metadata.get("tags")
        cell.metadata = {"tags": tags} if tags else {}
