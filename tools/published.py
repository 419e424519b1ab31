"""Keep the committed notebooks, figures/ and the README's findings equal to a full run.

python tools/published.py refresh RESULTS   copy them from the run in RESULTS
python tools/published.py check RESULTS     fail where they differ from it
"""

import csv
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import nbformat

from mklrepro.claims import CLAIMS
from mklrepro.running.execute import code_digest, read_notebook, records
from mklrepro.running.parameters import parameters_cell

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
README = ROOT / "README.md"
FINDINGS = re.compile(r"(?<=<!-- findings -->\n).*?(?=<!-- /findings -->)", re.DOTALL)
REAL_DATA = {"07": " (echo)", "08": " (MRI)", "10": " (ECG)"}


def findings(results: Path) -> str:
    """The README's tables: the verdicts on each claim and question, linked to their notebooks."""
    with (results / "claims.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    if untested := {claim.claim for claim in CLAIMS.values()} - {row["claim"] for row in rows}:
        sys.exit(f"The run has no verdict on: {sorted(untested)}")

    def cell(claim: str, data: str) -> str:
        links = [
            f"[{row['verdict']}](notebooks/{row['notebook']}.ipynb)"
            + REAL_DATA.get(row["notebook"][:2], "")
            for row in rows
            if (row["claim"], row["data"]) == (claim, data)
        ]
        return ", ".join(links) or "–"

    def table(source: str, heading: str, columns: dict[str, str]) -> str:
        lines = [["Paper", heading, *columns.values()], ["---"] * (2 + len(columns))]
        for paper, claim, _, its_source in CLAIMS.values():
            if its_source == source:
                lines.append([str(paper), claim, *(cell(claim, data) for data in columns)])
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    ours = {"simulated": "Our simulation", "real": "Real data"}
    everything = {"simulated": "Our simulation", "demo": "Authors' demo", "real": "Real data"}
    return table("paper", "Its claim", everything) + "\n" + table("ours", "Our question", ours)


def refresh(results: Path) -> None:
    executed = {path: read_notebook(results / "notebooks" / path.name) for path in NOTEBOOKS}
    for path, notebook in executed.items():
        if any(o.output_type == "error" for c in notebook.cells for o in c.get("outputs", [])):
            sys.exit(f"{path.name} did not run to its end, so nothing was refreshed.")
    for path, notebook in executed.items():
        parameters_cell(notebook).source = parameters_cell(read_notebook(path)).source
        nbformat.write(notebook, path)
    shutil.rmtree(ROOT / "figures", ignore_errors=True)
    shutil.copytree(results / "figures", ROOT / "figures")
    README.write_text(FINDINGS.sub(findings(results), README.read_text("utf-8")), "utf-8")


def differences(results: Path) -> Iterator[str]:
    for path in NOTEBOOKS:
        committed, run = read_notebook(path), read_notebook(results / "notebooks" / path.name)
        if committed.metadata.get("mklrepro", {}).get("code_sha256") != code_digest(committed):
            yield f"{path.name}: its code is newer than its outputs"
        if records(committed, "claim") != records(run, "claim"):
            yield f"{path.name}: its committed claims differ from this run's"
        yield from (
            f"{path.name}: {c['message']}" for c in records(run, "check") if not c["passed"]
        )
    if FINDINGS.findall(README.read_text("utf-8")) != [findings(results)]:
        yield "README.md: its findings differ from this run's"
    names = [{path.name for path in folder.glob("figures/[0-9]*")} for folder in (ROOT, results)]
    yield from (f"figures/{name}: only on one side" for name in sorted(names[0] ^ names[1]))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["refresh", results]:
            refresh(Path(results))
        case ["check", results]:
            if problems := list(differences(Path(results))):
                sys.exit("\n".join([*problems, "Run `make notebooks` and commit the result."]))
            print("The committed notebooks, figures and findings match this run.")
        case _:
            sys.exit(__doc__)
