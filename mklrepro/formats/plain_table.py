"""The regions of a table that no known program wrote: a known atlas, or one family of names."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

from mklrepro.brain.atlas import parse_names
from mklrepro.formats.names import (
    Regions,
    among,
    in_known_atlas,
    listed_regions,
    measure_in,
    split_measure,
)
from mklrepro.tables.sheet import without_unit

SIDE = re.compile(r"(?<![a-z])(?:left|right|[lr]h?)(?![a-z])", re.IGNORECASE)
NUMBERED = re.compile(r"(\D*[^\W\d]\D*)(\d+)(\D*)")  # roi_12, p003, parcel 7 mean
UNIT = re.compile(r"%|(?<![a-z])(?:[cm]m\^?[23²³]?|ml)(?![a-z])", re.IGNORECASE)
ASEG_SPELLING = re.compile(r"(?i:left|right|cc|brain|optic|wm|non|csf$|x?\d)")  # how each begins
WIDEST_NUMBERING = 3  # an atlas's numbers span at most this many times its regions


def name_columns(columns: Sequence[str], measure: str) -> Regions:
    """Give each column a measure: its own, or a deep structure's, or else the file's `measure`.

    Where most columns name their measure, one that does not is left out.
    """
    whole_names = set(in_known_atlas(map(without_unit, columns)))  # "left accumbens area" is one
    split = {c: split_measure(c) for c in columns if without_unit(c) not in whole_names}
    regions = {column: name for column, name in split.items() if name}
    mostly_named = 2 * len(regions) > len(columns)
    bare = [column for column in columns if column not in regions]
    # aseg's structures, as FreeSurfer spells them, are volumes if pasted beside cortical measures.
    deep = set(filter(ASEG_SPELLING.match, among(bare, listed_regions("freesurfer-aseg"))))
    is_merged = bool(regions) or measure in ("thickness", "area")
    for column in bare:
        if column in deep and is_merged:
            regions[column] = "volume", column
        elif not mostly_named:
            regions[column] = measure, column
    return {column: regions[column] for column in columns if column in regions}


def known_regions(columns: Sequence[str], measure: str) -> Regions:
    """Return the columns that are regions of a known atlas."""
    named = name_columns(columns, measure)
    atlas = set(in_known_atlas(without_unit(region) for _, region in named.values()))
    return {column: name for column, name in named.items() if without_unit(name[1]) in atlas}


def table_regions(columns: Sequence[str], measure: str) -> Regions:
    """Return the columns of a known atlas, with their family if the atlas is only a part of it."""
    named, known = name_columns(columns, measure), set(known_regions(columns, measure))
    family = _largest_family(named)
    is_another_atlas = 2 * len(known & family) < len(family)
    if is_another_atlas and 2 * len(family) > len(columns) - len(known - family):
        known |= family
    return {column: name for column, name in named.items() if column in known}


def is_one_quantity(names: Sequence[str]) -> bool:
    """Say whether no two of the names mention different units or measures."""
    units = {tuple(UNIT.findall(name.lower())) for name in names} - {()}
    return len(units) < 2 and len(set(map(measure_in, names)) - {None}) < 2


def _largest_family(named: Regions) -> set[str]:
    """Find the most columns that share a measure in their names, a numbering or a kind of side."""
    families: dict[Hashable, list[str]] = defaultdict(list)
    parsed = parse_names(region for _, region in named.values())
    numbers: dict[str, int] = {}
    for column, (_, region) in named.items():
        if region != column:
            families["measure"].append(column)
        if found := NUMBERED.fullmatch(region):
            families["number", found[1].lower(), found[3].lower()].append(column)
            numbers[column] = int(found[2])
        if parsed[region].hemisphere:
            side = SIDE.search(region)
            place = (side.start() == 0, side.end() == len(region)) if side else region[0].islower()
            families["side", place].append(column)

    def is_evident(kind: Hashable, members: list[str]) -> bool:
        if isinstance(kind, tuple) and kind[0] == "number":
            used = [numbers[column] for column in members]
            if max(used) - min(used) >= WIDEST_NUMBERING * len(used):
                return False  # codes of a data dictionary, which mix measures
        names = [named[column][1] for column in members] if kind == "measure" else members
        return len(members) > 1 and is_one_quantity(names)

    evident = [set(members) for kind, members in families.items() if is_evident(kind, members)]
    return max([set(), *evident], key=len)
