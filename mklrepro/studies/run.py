"""Check a study's input, run its notebook, and record what went in."""

import hashlib
import inspect
import json
import platform
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mklrepro.brain.cohort import read_morphometry_cohort
from mklrepro.heart.cohort import read_velocity_cohort
from mklrepro.progress import share_terminal
from mklrepro.resources import NOTEBOOKS
from mklrepro.running.execute import count_cells, read_notebook, run_notebook
from mklrepro.running.folder import claim_folder
from mklrepro.running.pages import render_notebook
from mklrepro.running.parameters import defaults
from mklrepro.studies.brain_model import read_new_subjects
from mklrepro.studies.notebook import workers
from mklrepro.tables.problems import examples

READERS: dict[str, Callable[..., Any]] = {
    "velocities": read_velocity_cohort,
    "morphometry": read_morphometry_cohort,
    "apply": read_new_subjects,
}
MODEL_FILE = "model.npz"
PACKAGES = ("mklrepro", "numpy", "scipy", "pandas", "scikit-learn", "matplotlib", "papermill")


def run_study(name: str, out: Path, given: dict[str, Any]) -> int:
    """Write the study's notebook, report, figures, tables and record, and return an exit code.

    Nothing is written, and an earlier run stays in place, unless all the input is sound.
    """
    source = NOTEBOOKS / "studies" / f"{name}.ipynb"
    notebook = read_notebook(source)
    given = given | {"figure_dir": "figures", "table_dir": "tables"}
    entries = [source.name, "report.html", "record.json", "figures", "tables"]
    if "model_file" in defaults(notebook):
        given["model_file"] = MODEL_FILE
        entries.append(MODEL_FILE)
    parameters = defaults(notebook) | given
    read = READERS[name]
    cohort = read(**{key: parameters[key] for key in inspect.signature(read).parameters})
    with workers(parameters.get("scheduler")):
        pass  # a cluster that does not answer is bad input too
    if len(cohort.excluded):
        why = examples(cohort.excluded.unique())
        print(f"Subjects excluded: {len(cohort.excluded)} ({why}); see tables/excluded.csv.")
    if unused := getattr(cohort, "unused", None):
        print(f"Columns not used: {examples(unused, 30)}.")

    folder = claim_folder(out, entries, cohort.files)
    record = {
        "study": name,
        "status": "unfinished",
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "parameters": parameters,
        "sha256": {str(file): _checksum(file) for file in cohort.files},
    }
    _write_json(folder / "record.json", record)
    share_terminal()
    cells = count_cells(notebook)
    with tqdm(desc=name, total=cells, unit="cell", leave=False, disable=None) as bar:
        status, message = run_notebook(source, folder / source.name, given, bar.update)
    _write_json(folder / "record.json", record | {"status": status})
    notice = "" if status == "ok" else f"The study did not finish: {message}"
    render_notebook(folder / source.name, folder / "report.html", hide_code=True, notice=notice)
    print(f"Report: {out / 'report.html'}")
    if (folder / MODEL_FILE).is_file() and MODEL_FILE in entries:
        print(f"Model: {out / MODEL_FILE} (it holds the subjects' measurements; share it as data)")
    if notice:
        print(f"mklrepro: {notice}", file=sys.stderr)
    return 1 if notice else 0


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
