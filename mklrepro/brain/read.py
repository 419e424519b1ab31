"""Read regional measures from FreeSurfer, CAT12 and plain wide tables, for any atlas."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mklrepro.brain.atlas import locate_regions
from mklrepro.tables.grid import Grid, read_grid, read_text
from mklrepro.tables.problems import InputError, Problems, examples
from mklrepro.tables.sheet import Sheet, plain, without_unit
from mklrepro.tables.subjects import ID_NAMES, FilePath, Named, compile_pattern, merge, take_ids

MEASURES = {  # how each is spelt in the names of columns and files
    "thickness_sd": r"thickness[ _]?(?:sd|std)|thickstd",
    "thickness": r"thickness|thickavg",
    "area": r"area|surfarea",
    "grey_matter": r"gr[ae]y[ _-]?matter(?:[ _]vol(?:ume)?)?|gm(?:[ _]vol(?:ume)?)?|vgm|grayvol",
    "white_matter": r"white[ _-]?matter(?:[ _]vol(?:ume)?)?|wm(?:[ _]vol(?:ume)?)?|vwm",
    "csf": r"csf(?:[ _]vol(?:ume)?)?|vcsf",
    "volume": r"volume|vol",
}
CORTICAL = {
    "GrayVol": "grey_matter",
    "ThickAvg": "thickness",
    "ThickStd": "thickness_sd",
    "SurfArea": "area",
}
# The first cell of a FreeSurfer table: lh.aparc.thickness, or Measure:volume.
CORNER = re.compile(r"(?:(?P<side>[lr]h)\..+\.|measure:)(?P<measure>\w+)", re.IGNORECASE)
HEAD_SIZE = re.compile(r"e?tiv|e?icv|headsize|(estimated)?(total)?intracranial(vol(ume)?)?")
HEAD_SIZE_COLUMN = ("summary", "head_size")
SUMMARY = re.compile(
    r"([lr]h)?(mean|meanthickness.*|(white|pial)surfarea.*|numvert|surfaceholes|cortexvol"
    r"|(cerebral|cortical)whitemattervol)|(brainseg|supratentorial|maskvol|total|subcortgray).*"
    r"|ventriclechoroidvol|(gm|wm)(vol(ume)?)?|csfvol(ume)?|tbv|[lr](thickness|surfarea)"
    r"|(wholebrain|global).*|brain(vol(ume)?)?|(gr[ae]y|white)matter(vol(ume)?)?"
)
DEMOGRAPHICS = {"age", "sex", "gender", "site", "group", "diagnosis", "label", "height", "weight"}
DEMOGRAPHICS |= {"bmi", "systolic", "diastolic", "sbp", "dbp", "grade"}
SIDE = re.compile(r"(?i:left|right|(?<![a-z])[lr]h?(?![a-z]))|^[lr]")  # lHip, but not LVEF
REGION_WORDS = re.compile(  # what marks a region that has no lobe, and may have no twin
    r"(^|[_-])[lr]h[ _-]|^(roi|region|parcel)[ _.-]?\d|^(cc|g|s)_|^csf$|(rd|th|lat|lateral).?vent"
    r"|cerebel|vermis|callos|chiasm|hypointens|gyrus|sulcus|nucleus|brain.?stem|midbrain|lat_fis"
)
MAX_THICKNESS = 10  # mm; assumed, and twice that of any cortex


def read_regions(
    *paths: FilePath,
    id_pattern: str | None = None,
    atlas: str = "aparc",
    summaries: bool = False,
    region_pattern: str | None = None,
) -> pd.DataFrame:
    r"""Read regional tables and join them on subject ID.

    Parameters
    ----------
    *paths : paths
        ``aparcstats2table`` or ``asegstats2table`` output, a FreeSurfer subjects folder, CAT12
        ROI tables, or plain tables with a row for each subject. A plain table's measure is
        read from its column names (``lHip_GM_Vol``), or else its file name (``thickness.csv``).
    id_pattern : str, optional
        A regular expression for the part of the IDs that all files share. A number that it
        picks out matches with or without leading zeros.
    atlas : str
        The parcellation to read from a subjects folder.
    summaries : bool
        Add the whole-brain columns as the measure ``"summary"``, among them ``"head_size"``.
    region_pattern : str, optional
        A regular expression found in the names of the regions' columns; the rest are left out.
        Without it, a table in which only some columns are named like regions is refused.

    Returns
    -------
    DataFrame
        Indexed by subject ID, with columns (measure, region). What a file lacks is NaN, and so
        is the 0.0 that FreeSurfer writes for a missing cortical region.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "lh.txt")
    ...     _ = path.write_text("lh.aparc.area lh_cuneus_area eTIV\n01 1642 1.5e6\n02 0.0 1.4e6")
    ...     read_regions(path).to_dict()
    {('area', 'lh_cuneus'): {'01': 1642.0, '02': nan}}
    """
    problems = Problems()
    tables = regional_tables(paths, problems, atlas, region_pattern=region_pattern)
    regions = join_regions(tables, problems, id_pattern)
    problems.raise_if_any()
    return regions if summaries else regions.drop(columns="summary", level=0, errors="ignore")


def regional_tables(
    paths: Sequence[FilePath],
    problems: Problems,
    atlas: str = "aparc",
    not_regions: Collection[str] = (),
    id_column: str | None = None,
    region_pattern: str | None = None,
) -> list[Named]:
    """Read what can be read, with summaries, and add the rest to ``problems``."""
    tables, spelling = [], dict[str, str]()
    for path in map(Path, paths):
        with problems.gather():
            if path.is_dir():
                table = _read_subjects_folder(path, atlas, problems)
            else:
                sheet, subjects, corner = _open_table(path, problems, id_column, len(paths) > 1)
                table = _read_columns(sheet, corner, not_regions, region_pattern).set_axis(subjects)
            names = [(m, spelling.setdefault(region.casefold(), region)) for m, region in table]
            columns = pd.MultiIndex.from_tuples(names, names=["measure", "region"])
            tables.append((str(path), table.set_axis(columns, axis=1)))
    return tables


def join_regions(tables: list[Named], problems: Problems, id_pattern: str | None) -> pd.DataFrame:
    if not tables:
        raise InputError(*problems or ["no regional table was given"])
    repeatable = {name for _, table in tables for name in table if name[0] == "summary"}
    regions = merge(tables, problems, id_pattern, repeatable)
    return regions.iloc[
        :, np.argsort(pd.factorize(regions.columns.get_level_values(0))[0], stable=True)
    ]


def stats_files(folder: Path, atlas: str) -> list[Path]:
    """List what is read from a subjects folder, or from the folder of one subject."""
    wanted = (f"lh.{atlas}.stats", f"rh.{atlas}.stats", "aseg.stats", "wmparc.stats")
    subjects = [folder] if (folder / "stats").is_dir() else sorted(folder.iterdir())
    files = (s / "stats" / name for s in subjects if "fsaverage" not in s.name for name in wanted)
    return [file for file in files if file.is_file()]


def bare_name(name: str) -> str:
    """Reduce a whole-brain column's name to what must match, without its unit."""
    return re.sub("(ml|[cm]m3)$", "", plain(without_unit(name)))


def summary_name(name: str) -> tuple[str, str] | None:
    """Return the column that a whole-brain measure is given, or None for a region."""
    bare = bare_name(name)
    if HEAD_SIZE.fullmatch(bare):
        return HEAD_SIZE_COLUMN
    return ("summary", name) if SUMMARY.fullmatch(bare) else None


def _split_measure(name: str) -> tuple[str, str] | None:
    """Split ``lHip_GM_Vol`` or ``thickness_Insula_L`` into its measure and its region."""
    for template in (r"(.+?)[ _.](?:{})", r"(?:{})[ _.:](.+)"):
        for measure, spelling in MEASURES.items():
            if found := re.fullmatch(template.format(spelling), name, re.IGNORECASE):
                return measure, found[1]
    return None


def _measure_in(text: str) -> str | None:
    found = (
        m for m, s in MEASURES.items() if re.search(rf"(?<![a-z])({s})(?![a-z])", text.lower())
    )
    return next(found, None)


def _freesurfer_name(measure: str, region: str) -> tuple[str, str]:
    """FreeSurfer's volume is grey matter in the cortex, and white matter beneath it."""
    if re.match("[lr]h[ _]", region, re.IGNORECASE):
        return (
            "grey_matter" if measure == "volume" else measure,
            f"{region[0].lower()}h_{region[3:]}",
        )
    if measure == "volume" and re.match("wm-[lr]h-|.*unsegmentedwhite", region, re.IGNORECASE):
        return "white_matter", region
    return measure, region


def _blank_missing(table: pd.DataFrame) -> pd.DataFrame:
    cortical = [m.startswith("thickness") or r.startswith(("lh_", "rh_")) for m, r in table]
    return table.mask((table == 0) & np.array(cortical))


def _open_table(
    path: Path, problems: Problems, id_column: str | None, joined: bool
) -> tuple[Sheet, pd.Index, re.Match[str] | None]:
    """Return a table with a subject in each row, its IDs, and FreeSurfer's first cell if any."""
    grid = read_grid(path)
    corners = {
        plain(cell)
        for row in list(grid.rows.values())[:20]
        for cell in row
        if CORNER.fullmatch(cell)
    }
    sheet = Sheet(path, grid, problems, {*ID_NAMES, *corners, plain(id_column or "id")})
    corner = next(filter(None, map(CORNER.fullmatch, sheet.columns)), None)
    if corner and _lists_regions(sheet.columns[corner[0]]):
        header = [corner[0], *sheet.columns.pop(corner[0])]
        cells = sheet.columns.items()
        rows = dict(enumerate([header, *([subject, *values] for subject, values in cells)], 1))
        sheet = Sheet(Path(f"{path} (transposed)"), Grid(rows, grid.separator), problems, corners)
    named = corner[0] if corner else id_column and sheet.find(id_column)
    subjects = take_ids(sheet, named, joined=joined)
    if subjects.str.contains(r"[/\\]" if corner else r"^(?:/|\w:\\)").all():
        subjects = _folder_names(subjects)
    return sheet, subjects, corner


def _read_columns(
    sheet: Sheet, corner: re.Match[str] | None, not_regions: Collection[str], pattern: str | None
) -> pd.DataFrame:
    path, others = sheet.path, {*DEMOGRAPHICS, *map(plain, not_regions)}
    names = {column: name for column in sheet.columns if (name := summary_name(column))}
    variables = {c for c in sheet.columns if {plain(c), plain(without_unit(c))} & others}
    wanted = compile_pattern(pattern or "").search
    columns = [c for c in sheet.columns if c not in names and c not in variables and wanted(c)]
    split = {column: name for column in columns if (name := _split_measure(column))}
    if corner or 2 * len(split) <= len(columns):
        written = corner["measure"].lower() if corner else path.stem
        side = f"{corner['side']}_" if corner and corner["side"] else ""
        trim = re.compile(rf"^{side[:2]}[ _-]|[ _]{re.escape(written)}$", re.IGNORECASE)
        measure = _measure_in(written) or written
        numeric = (column for column in columns if sheet.is_numeric(column, share=0))
        split = {column: (measure, side + trim.sub("", column)) for column in numeric}
    if not split:
        raise InputError(f"{path}: has no columns of regional numbers")
    regions = {c: c if corner else region for c, (_, region) in split.items()}
    doubtful = [] if pattern else _unlike_regions(regions)
    # Taken on trust: CAT12's own tables, and an unfamiliar atlas with nothing else beside it.
    if doubtful and (variables or not (len(doubtful) == len(split) or path.name[:4] == "ROI_")):
        sheet.problems.append(
            f"{path}: {examples(doubtful, 20)} may not be regions, and could give the classes "
            "away. Leave them out with --not-regions, or say which columns are regions with "
            '--region-pattern ("." for all)'
        )
    names = {column: _freesurfer_name(*name) for column, name in split.items()} | names
    values = {}
    for column, name in names.items():
        if name in values and name[0] != "summary":
            sheet.complain(column, {sheet.header_row: f"repeats the {name[0]} of {name[1]}"})
        most = MAX_THICKNESS if name[0].startswith("thickness") else np.inf
        values[name] = sheet.measurements(column, 0 if name[0] in MEASURES else -np.inf, most)
    return _blank_missing(pd.DataFrame(values))


def _unlike_regions(regions: dict[str, str]) -> list[str]:
    """List the columns whose region has no anatomical word and no twin on the other side."""
    names = {column: without_unit(region) for column, region in regions.items()}
    twins = Counter(SIDE.sub("", name) for name in set(names.values()))
    lobes = locate_regions(names.values())["lobe"].to_dict()
    return [
        column
        for column, name in names.items()
        if lobes[name] == "Other" and twins[SIDE.sub("", name)] < 2
        if not REGION_WORDS.search(name.lower())
    ]


def _lists_regions(cells: Sequence[str]) -> bool:
    """Recognise a table written with ``--transpose``, by what runs down its first column."""
    regional = re.compile(r"[lr]h_|left-|right-|wm-[lr]h-|(bankssts|cuneus|insula)$", re.IGNORECASE)
    return any(regional.match(cell) or HEAD_SIZE.fullmatch(plain(cell)) for cell in cells)


def _folder_names(subjects: pd.Index) -> pd.Index:
    """Reduce IDs that are paths to the last part that tells them apart."""
    parts = [re.split(r"[/\\]+", subject.strip("/\\"))[::-1] for subject in subjects]
    distinct = (names for names in zip(*parts, strict=False) if len(set(names)) == len(names))
    return pd.Index(next(distinct, subjects), name="subject")


def _read_subjects_folder(folder: Path, atlas: str, problems: Problems) -> pd.DataFrame:
    files = stats_files(folder, atlas)
    if not any(file.name.endswith(f".{atlas}.stats") for file in files):
        raise InputError(f"{folder}: is a folder, but holds no SUBJECT/stats/lh.{atlas}.stats")
    subjects: dict[str, dict[tuple[str, str], float]] = {}
    for file in files:
        with problems.gather():
            subjects.setdefault(file.absolute().parents[1].name, {}).update(_read_stats(file))
    table = pd.DataFrame(list(subjects.values()), index=pd.Index(subjects, name="subject"))
    return _blank_missing(table)


def _read_stats(path: Path) -> dict[tuple[str, str], float]:
    values: dict[tuple[str, str], float] = {}
    header: list[str] = []
    side = path.name[:3].replace(".", "_") if path.name.startswith(("lh.", "rh.")) else ""
    wanted = CORTICAL if side else {"Volume_mm3": "volume"}
    problems = Problems()
    for number, line in enumerate(read_text(path).split("\n"), 1):
        words = line.split()
        try:
            if words[:2] == ["#", "ColHeaders"]:
                header = words[2:]
            elif words[:2] == ["#", "Measure"]:
                _, name, *_, value, _ = line.split(",")
                name = name.split()[0]
                own = side if name in ("NumVert", "WhiteSurfArea", "MeanThickness") else ""
                values[summary_name(own + name) or ("summary", own + name)] = float(value)
            elif words and not words[0].startswith("#"):
                row = dict(zip(header, words, strict=True))
                for column, measure in wanted.items():
                    values[_freesurfer_name(measure, side + row["StructName"])] = float(row[column])
        except (ValueError, KeyError, IndexError):
            problems.append(f"{path}, row {number}: is not a line that FreeSurfer writes")
    if not any(measure != "summary" for measure, _ in values):
        problems.append(f"{path}: lists no regions")
    problems.raise_if_any()
    return values
