from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mklrepro.brain import (
    grade_blood_pressure,
    implausible_pressure,
    locate_regions,
    make_views,
    normalise,
    thickness_network,
)
from mklrepro.brain.features import TYPICAL_SPREAD

ALL = ["grey_matter", "white_matter", "csf", "thickness", "thickness_sd", "area"]


def random_regions(measures=ALL, n=12, seed=0):
    columns = pd.MultiIndex.from_product([measures, list("abcde")])
    values = np.random.default_rng(seed).uniform(1, 4, (n, len(columns)))
    return pd.DataFrame(values, [f"s{i}" for i in range(n)], columns)


def test_each_measure_has_the_papers_divisor():
    regions = random_regions()
    views, one = normalise(regions), regions.loc["s3"]
    brain = sum(one["grey_matter"]) + sum(one["white_matter"])
    divisors = dict.fromkeys(ALL[:3], brain)
    divisors |= {"area": sum(one["area"]), "thickness": np.std(list(one["thickness"]), ddof=1)}
    assert set(views.columns.unique(0)) == set(divisors)
    for measure, divisor in divisors.items():
        np.testing.assert_allclose(views.loc["s3", measure], one[measure] / divisor)


@settings(max_examples=15, deadline=None)
@given(st.lists(st.sampled_from(ALL), min_size=2, unique=True))
def test_a_view_is_as_measured_whatever_else_is_given(measures):
    regions = random_regions()
    regions.iloc[::3, ::4] = np.nan
    views = make_views(regions[measures])
    assert ("network" in views) == ("thickness" in measures)
    for measure in set(measures) - {"thickness_sd"}:
        np.testing.assert_array_equal(views[measure], regions[measure])


@pytest.mark.parametrize("paper_divisors", [False, True])
def test_no_subject_depends_on_another(paper_divisors):
    regions = random_regions()
    regions.iloc[0, [0, 16]] = np.nan
    views = make_views(regions, paper_divisors=paper_divisors)
    for rows in ([0], [1], [0, 5]):
        alone = make_views(regions.iloc[rows], paper_divisors=paper_divisors)
        pd.testing.assert_frame_equal(alone, views.iloc[rows])


def test_the_papers_divisors_lose_scale_and_never_change_with_the_measures_given():
    regions = random_regions()
    np.testing.assert_allclose(normalise(regions * 37), normalise(regions))
    with pytest.raises(ValueError, match="grey plus white"):
        normalise(regions[["grey_matter", "csf"]])


def test_brain_volume_is_matched_by_subject():
    regions = random_regions(["csf"])
    volume = pd.Series(np.arange(1.0, 13), regions.index)
    np.testing.assert_allclose(normalise(regions, volume[::-1]), regions / volume.values[:, None])
    with pytest.raises(ValueError, match="s0"):
        normalise(regions, volume[1:])
    np.testing.assert_allclose(make_views(regions, volume), normalise(regions, volume))


def test_unknown_measures_pass_and_summaries_do_not():
    regions = random_regions(["curvature", "summary"])
    np.testing.assert_array_equal(make_views(regions), regions["curvature"])


@pytest.mark.parametrize(("measure", "lost"), [("grey_matter", 15), ("area", 5), ("csf", 1)])
def test_a_missing_term_leaves_the_papers_divisor_unknown(measure, lost):
    regions = random_regions()
    regions.loc["s0", (measure, "b")] = np.nan
    assert normalise(regions).isna().sum(axis=1).tolist() == [lost] + [0] * 11


def test_gaps_stay_where_they_are():
    regions = random_regions()
    regions.loc["s0", ("thickness", "a")] = np.nan
    regions.loc["s1", "area"] = np.nan
    regions.loc["s2", "thickness_sd"] = np.nan
    regions[("csf", "e")] = np.nan
    gaps = make_views(regions).isna().sum(axis=1) - 1
    assert gaps.tolist() == [1 + 4, 5] + [0] * 10


def test_network_agrees_with_a_loop_and_matches_spreads_by_name():
    regions = random_regions()
    t, s = regions["thickness"], regions["thickness_sd"]
    network = thickness_network(t, s.iloc[::-1, :0:-1])
    s = s.assign(a=TYPICAL_SPREAD)
    assert network.shape == (12, 10)
    for a, b in combinations("abcde", 2):
        expected = np.exp(-0.5 * (t[a] - t[b]) ** 2 / (s[a] ** 2 + s[b] ** 2))
        np.testing.assert_allclose(network[f"{a} ~ {b}"], expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r: r["area"], "columns"),
        (lambda r: r.iloc[:0], "non-empty"),
        (lambda r: pd.concat([r, r]), "'s0' appears twice"),
        (lambda r: pd.concat([r, r], axis=1), "appears twice"),
        (lambda r: -r, "negative"),
        (lambda r: r * np.inf, "infinite"),
        (lambda r: r[["thickness"]] * 0 + 2.5, "normalise thickness"),
        (lambda r: r[["thickness_sd"]], "no measure"),
    ],
)
def test_bad_tables_are_refused(spoil, message):
    with pytest.raises(ValueError, match=message):
        make_views(spoil(random_regions()), paper_divisors=True)


def test_a_network_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="GB"):
        thickness_network(pd.DataFrame(np.ones((2, 500_000))))


def test_grades_follow_the_guideline_at_every_pressure():
    def by_the_book(s, d):
        if s >= 140 or d >= 90:
            return 4
        if s >= 130 or d >= 80:
            return 3
        return 2 if s >= 120 else 1

    readings = [(s, d) for s in np.arange(110, 150, 0.5) for d in np.arange(70, 100, 0.5)]
    assert grade_blood_pressure(*np.transpose(readings)).tolist() == [
        by_the_book(*reading) for reading in readings
    ]


@pytest.mark.parametrize("reading", [(np.nan, 80), (120, np.nan), (80, 120), (16, 10), (1200, 80)])
def test_impossible_pressures_are_not_graded(reading):
    assert implausible_pressure(*reading)
    with pytest.raises(ValueError, match="position 1"):
        grade_blood_pressure([120, reading[0]], [80, reading[1]])


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("Rectus_L", ["L", "Frontal"]),
        ("Lingual_R", ["R", "Occipital"]),
        ("rh_paracentral", ["R", "Frontal"]),
        ("wm-lh-postcentral", ["L", "Central"]),
        ("lh_temporalpole", ["L", "Limbic"]),
        ("Right-Thalamus-Proper", ["R", "Subcortical"]),
        ("rLinGy", ["R", "Other"]),
        ("lateral ventricle", ["", "Other"]),
    ],
)
def test_regions_are_located_by_name(name, place):
    assert locate_regions([name]).loc[name].tolist() == place
