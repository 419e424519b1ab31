"""What the code imports is declared, and the three lists of dependencies agree."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mklrepro.running.execute import read_notebook

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
DECLARED = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["dask"]]


def imported_modules():
    sources = [path.read_text("utf-8") for path in (ROOT / "mklrepro").rglob("*.py")]
    for path in (ROOT / "notebooks").rglob("*.ipynb"):
        sources += [cell.source for cell in read_notebook(path).cells if cell.cell_type == "code"]
    for source in sources:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_import_is_declared():
    declared = {canonicalize_name(Requirement(line).name) for line in DECLARED}
    providers = packages_distributions()
    outside = set(imported_modules()) - sys.stdlib_module_names - {"mklrepro"}
    undeclared = [
        module
        for module in sorted(outside)
        if declared.isdisjoint(map(canonicalize_name, providers.get(module, [module])))
    ]
    assert undeclared == []


def test_the_lock_meets_every_bound():
    pins = list(map(Requirement, (ROOT / "requirements.lock").read_text("utf-8").splitlines()))
    for wanted in map(Requirement, DECLARED):
        versions = [
            spec.version for pin in pins if pin.name == wanted.name for spec in pin.specifier
        ]
        assert versions and all(version in wanted.specifier for version in versions), wanted


def test_the_conda_route_has_the_same_dependencies():
    conda = (ROOT / "environment.yml").read_text("utf-8")
    conda = conda.replace("matplotlib-base", "matplotlib").replace("_", "-")
    assert [line for line in PROJECT["dependencies"] if f"  - {line}\n" not in conda] == []
