"""An executed notebook that is run again must not write over the results that lie beside it."""

from functools import cache
from pathlib import Path
from typing import Any

from IPython import get_ipython

from mklrepro.running.folder import MARKER, RERUNS, next_number

#: The parameters that say where a notebook writes, and the name that a command gives to each.
OUTPUTS = {"figure_dir": "figures", "table_dir": "tables", "model_file": "model.npz"}
#: Ends the parameters cell of each notebook that a command saves. Those notebooks outlive a
#: release, so the name that it imports must stay.
GUARD = """

# Run again, this notebook writes to reruns/1, reruns/2... and leaves the first results alone.
from mklrepro.running.reruns import keep_results
keep_results(globals())"""
# A folder with any of these holds a run. Archives and most copies lack the hidden marker.
_RECORDS = (MARKER, "record.json", "claims.csv")


def keep_results(variables: dict[str, Any]) -> None:
    """Point those of `OUTPUTS` that name a command's results at a new folder under `reruns/`.

    This is done again before every cell, since papermill and the user set parameters in later ones.
    """

    @cache
    def new_folder(run: Path) -> Path:
        folder = next_number(run / RERUNS)
        folder.mkdir(parents=True)
        print(f"The first results are kept. This run writes to {folder}.")
        return folder

    def redirect(_cell: object = None) -> None:
        for name in OUTPUTS:
            if variables.get(name) and _is_result(path := Path(variables[name])):
                variables[name] = None  # if the next line fails, IPython still runs the cell
                variables[name] = str(new_folder(path.parent) / path.name)

    redirect()
    if shell := get_ipython():
        # An earlier execution of the parameters cell would bring back its own folder.
        for callback in list(shell.events.callbacks["pre_run_cell"]):
            if getattr(callback, "__module__", None) == __name__:
                shell.events.unregister("pre_run_cell", callback)
        shell.events.register("pre_run_cell", redirect)


def _is_result(path: Path) -> bool:
    return path.name in OUTPUTS.values() and any(path.with_name(r).exists() for r in _RECORDS)
