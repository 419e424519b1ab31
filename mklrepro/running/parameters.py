"""A notebook's parameters. papermill ignores unknown names and guesses types; this does neither."""

import ast
import contextlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from nbformat import NotebookNode

from mklrepro.views import suggest


def parameters_cell(notebook: NotebookNode) -> NotebookNode:
    return next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))


def defaults(notebook: NotebookNode) -> dict[str, Any]:
    """The literals assigned in the cell tagged "parameters"."""
    assigned = _assignments(parameters_cell(notebook).source)
    return {name: ast.literal_eval(value) for name, value in assigned.items()}


def set_parameters(notebook: NotebookNode, parameters: Mapping[str, Any]) -> None:
    """Write the values into the parameters cell itself, between its names and its comments.

    papermill would add a second cell, which overrides whatever is later edited in the first.
    """
    cell = parameters_cell(notebook)
    assigned = _assignments(cell.source)
    require_known(parameters, assigned)
    lines = cell.source.encode().splitlines(keepends=True)  # ast counts columns in bytes
    for name, old in reversed(assigned.items()):  # from the end, so that positions stay true
        if name in parameters:
            first, last = old.lineno - 1, (old.end_lineno or old.lineno) - 1
            before, after = lines[first][: old.col_offset], lines[last][old.end_col_offset :]
            literal = ast.unparse(ast.Constant(parameters[name]))
            lines[first : last + 1] = [before + literal.encode() + after]
    cell.source = b"".join(lines).decode()


def _assignments(source: str) -> dict[str, ast.expr]:
    lines = (line for line in ast.parse(source).body if isinstance(line, ast.Assign))
    return {ast.unparse(line.targets[0]): line.value for line in lines}


def require_known(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"Unknown parameter {name!r}. {suggest(name, sorted(known))}")


def parse_value(name: str, text: str, default: Any) -> Any:
    """Text from the command line as a value of the default's type.

    >>> parse_value("a", "007", "x"), parse_value("b", "false", True), parse_value("c", "[1]", None)
    ('007', False, [1])
    """
    if isinstance(default, str):
        return text
    value: Any = {"true": True, "false": False, "none": None}.get(text.lower(), text)
    with contextlib.suppress(ValueError, SyntaxError):
        value = int(text) if text.isdecimal() else ast.literal_eval(text)
    value = list(value) if isinstance(value, tuple) else value
    expected = list if isinstance(default, tuple) else type(default)
    if default is None or type(value) is expected or (expected, type(value)) == (float, int):
        return value
    raise ValueError(f"Parameter {name!r} takes a value like {default!r}, not {text!r}.")
