"""CAT12's ROI tables: a file for each atlas and measure, such as ROI_aal3_Vgm.csv."""

import re
from collections.abc import Sequence
from pathlib import Path

from mklrepro.brain.atlas import parse_names
from mklrepro.formats.names import Regions, in_known_atlas, measure_in
from mklrepro.tables.problems import InputError

ID_COLUMN = "names"
SIDE_FIRST = re.compile("[lr]|Left|Right")


def refuse_xml(path: Path) -> None:
    if path.suffix.lower() == ".xml":
        raise InputError(
            f"{path}: is XML. If it is one of CAT12's catROI files, export them as CSV with its "
            "ROI tools, and give the ROI_*.csv tables"
        )


def table_regions(path: Path, id_column: str | None, columns: Sequence[str]) -> Regions:
    """Return the regions of a CAT12 table, or none if this is not one."""
    if id_column != ID_COLUMN and not path.name.startswith("ROI_"):
        return {}
    # CAT12 has too many atlases to list, but puts the side first in nearly all of them.
    parsed = parse_names(filter(SIDE_FIRST.match, columns))
    sided = [column for column, parts in parsed.items() if parts.hemisphere]
    own = {*sided, *in_known_atlas(columns)}
    measure = measure_in(path.stem) or path.stem
    return {c: (measure, c) for c in columns if c in own or 2 * len(own) < len(columns)}
