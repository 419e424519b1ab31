import pandas as pd
import pytest

from mklrepro import datasets
from mklrepro.brain.atlas import load_atlas, load_region_names, locate_regions, readable_names
from mklrepro.brain.plot import surface_atlas

DESIKAN = "Desikan–Killiany"


def header(shared_data, kind):
    path = shared_data / f"piop2/data-subcortical_type-{kind}_measure-volume_hemi-both.tsv"
    return pd.read_csv(path, sep="\t", index_col=0, nrows=0).columns


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("lcuneus", "L"),
        ("RCUNEUS", "R"),
        ("llingual", "L"),
        ("rlateraloccipital", "R"),
        ("lrostralmiddlefrontal", "L"),
        ("lhippocampus", "L"),
        ("lG_front_sup", "L"),
        ("lingual", ""),
        ("lateraloccipital", ""),
        ("rostralmiddlefrontal", ""),
        ("lateral ventricle", ""),
        ("Rectus", ""),
        ("LOC", ""),
        ("lfoo", ""),
    ],
)
def test_one_name_alone_gives_its_side(name, side):
    assert locate_regions([name]).hemisphere[name] == side


def test_twins_give_unknown_regions_their_sides():
    places = locate_regions(iter(["lfoo", "rfoo", "lingual", "rhinal"]))
    assert places.hemisphere.tolist() == ["L", "R", "", ""]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lh_superiorfrontal", "Left superior frontal"),
        ("lbankssts", "Left banks of the superior temporal sulcus"),
        ("ctx-rh-insula", "Right insula"),
        ("wm-lh-cuneus", "Left cuneus (white matter)"),
        ("Frontal_Sup_Medial_R", "Right medial superior frontal"),
        ("Left-Inf-Lat-Vent", "Left inferior lateral ventricle"),
        ("3rd-Ventricle", "Third ventricle"),
        ("lHip", "Left hippocampus"),
        ("lVenVen", "Left ventral diencephalon"),
        ("rInfFroAngGy", "Right pars triangularis"),
        ("rCbeLoCbe6-7", "Right vermal lobules VI–VII"),
        ("lG_front_sup", "Left G front sup"),
        ("area_9-46_R", "Right area 9-46"),
        ("eTIV", "eTIV"),
        (7, "7"),
        ("lAmy ~ rh_cuneus", "Left amygdala ~ Right cuneus"),
    ],
)
def test_names_are_put_in_plain_words(name, words):
    assert readable_names([name]) == [words]


def test_distinct_names_stay_distinct_and_equal_ones_equal():
    assert readable_names(["lh_cuneus", "lCun", "rCun", "rCun"]) == [
        "Left cuneus (lh_cuneus)",
        "Left cuneus (lCun)",
        "Right cuneus",
        "Right cuneus",
    ]


def test_the_table_spells_out_every_aal_region():
    assert load_region_names().index.is_unique
    assert_spelt_out(load_atlas().index)


def test_the_table_spells_out_every_region_of_the_real_tables(shared_data):
    X, _ = datasets.load_ixi()
    assert_spelt_out(X.grey_matter.columns)
    assert_spelt_out(X.thickness.columns)
    assert_spelt_out(header(shared_data, "aseg").to_series()[:"CC_Anterior"])


def assert_spelt_out(names):
    """Each has the table's words, and none needs its own spelling to stand apart."""
    known = set(load_region_names().readable.str.lower())
    for words in readable_names(names):
        assert words.removeprefix("Left ").removeprefix("Right ").lower() in known


@pytest.mark.parametrize(
    ("names", "atlas"),
    [
        (["Cuneus_L", "Insula_L", "Precentral_L"], "AAL"),
        (["Cuneus_L", "Insula_L", "Bankssts_L"], DESIKAN),
        (["lcuneus", "lunknown", "lcorpuscallosum"], DESIKAN),
        (["wm-lh-cuneus", "Left-UnsegmentedWhiteMatter"], DESIKAN),
        (["lh_G_cuneus", "lh_G_precentral", "lh_S_calcarine", "lh_Pole_temporal"], None),
        (["cuneus", "insula"], None),
        ([*load_atlas().index, "Vermis_3"], None),
        ([], None),
    ],
)
def test_the_whole_set_of_names_decides_the_atlas(names, atlas):
    assert surface_atlas(names) == atlas


def test_real_tables_get_their_atlas(shared_data):
    X, _ = datasets.load_ixi()
    assert surface_atlas(X.thickness.columns) == DESIKAN
    assert surface_atlas(X.grey_matter.columns) is None
    assert surface_atlas(header(shared_data, "wmparc")) == DESIKAN
    assert surface_atlas(header(shared_data, "aseg")) is None
