import subprocess
import sys

import matplotlib.pyplot as plt
import nibabel
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from mklrepro import datasets
from mklrepro.brain import load_atlas
from mklrepro.brain.plot import (
    plot_connections,
    plot_effects,
    plot_intervals,
    plot_permutations,
    plot_scores,
    plot_surface,
    plot_top_regions,
    surface_grid,
)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def picture(ax):
    return np.asarray(ax.images[0].get_array(), int)


def tick_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def painted(ax):
    """For each of the four views, how far right of its middle (mm) the colour lies, or None."""
    centres = []
    for view in np.hsplit(ax.images[0].get_array(), 4):
        _, columns = np.nonzero(np.ptp(view, axis=2) > 12)
        centres.append([225 * (columns.mean() / view.shape[1] - 0.5)] if len(columns) else None)
    return centres


def test_connections_are_coloured_by_side_and_widened_by_frequency(ax):
    frequency = pd.Series(
        {"lh_insula ~ rh_insula": 0.4, "lh_cuneus ~ lh_insula": 0.8, "lh_cuneus ~ rh_cuneus": 0.2}
    )
    plot_connections(frequency, n=2, ax=ax)
    same, across = ax.lines[-2:]
    assert (same.get_color(), across.get_color()) == ("firebrick", "#7F7F7F")
    assert same.get_linewidth() == 2 * across.get_linewidth()
    sides = {text.get_text(): np.sign(text.get_position()[0]) for text in ax.texts}
    assert sides == {"L cuneus": -1, "L insula": -1, "R insula": 1}


def test_connections_place_cat12s_names_and_keep_those_too_long_to_spell_out(ax):
    plot_connections(pd.Series({"llingual ~ rbankssts": 1.0, "lfoo ~ rfoo": 1.0}), ax=ax)
    sides = {text.get_text(): np.sign(text.get_position()[0]) for text in ax.texts}
    assert sides == {"L lingual": -1, "rbankssts": 1, "L foo": -1, "R foo": 1}


def test_connections_take_any_atlas_but_only_connections(ax):
    assert len(plot_connections(pd.Series({"1 ~ 2": 1.0, "1 ~ 3": 0.0}), ax=ax).texts) == 2
    with pytest.raises(ValueError, match="connections"):
        plot_connections(pd.Series({"insula": 1.0}), ax=ax)


def test_centroids_put_a_region_in_its_place_and_are_called_approximate(ax):
    plot_surface(pd.Series({"Frontal_Mid_L": 1.0}), ax=ax)
    left_outer, _, right_inner, right_outer = painted(ax)
    assert left_outer[0] < -30  # seen from the left, the front is on the left
    assert right_inner is None and right_outer is None
    assert "approximate" in ax.get_title("right")


def test_a_grid_gives_each_column_its_panel_on_one_signed_scale():
    loss, gain = pd.Series({"Frontal_Mid_L": -2.0}), pd.Series({"Frontal_Mid_R": 1.0})
    figure = surface_grid(pd.DataFrame({("area", "low"): loss, ("area", "high"): gain}))
    first, second, bar = figure.axes
    assert (first.get_ylabel(), first.get_title(), second.get_title()) == ("area", "low", "high")
    assert painted(first)[3] is None and painted(second)[0] is None
    red, blue = (ax.images[0].get_array().mean(axis=(0, 1)) for ax in (first, second))
    assert red[0] > red[2] and blue[2] > blue[0]
    assert bar.get_xlim() == (-2, 2)


def test_an_atlas_image_gives_the_boundaries(ax, tmp_path):
    volume = np.ones((40, 60, 50), np.int16)
    volume[21:, :20] = 7  # x > 0 and y < -40 mm: the back of the right hemisphere
    affine = nibabel.affines.from_matvec(4 * np.eye(3), [-80, -120, -80])
    nibabel.save(nibabel.Nifti1Image(volume, affine), tmp_path / "atlas.nii")
    plot_surface(pd.Series({"back": 2.0}), tmp_path / "atlas.nii", {"back": 7}, ax=ax)
    left_outer, left_inner, _, right_outer = painted(ax)
    assert left_outer is None and left_inner is None
    assert right_outer[0] < -30
    assert ax.get_title("right") == ""
    with pytest.raises(ValueError, match="labels"):
        plot_surface(pd.Series({"back": 2.0}), tmp_path / "atlas.nii", {"back": 8}, ax=ax)


def test_deep_regions_are_not_painted_on_the_cortex(ax):
    plot_surface(pd.Series({"Thalamus_L": 1.0, "Putamen_R": 1.0}), ax=ax)
    assert all(view is None for view in painted(ax))


@pytest.mark.parametrize("names", [["lh_insual"], ["Cuneus_L", "Angular_L", "Angulr_R"]])
def test_an_unknown_region_is_not_silently_left_off_the_surface(ax, names):
    with pytest.raises(ValueError, match=names[-1]):
        plot_surface(pd.Series(1.0, names), ax=ax)


@pytest.mark.parametrize(
    ("numbers", "accepted"),
    [
        (np.arange(1, 91), True),
        (np.r_[1:35, 37:93], False),  # two labels inserted, as a later version would
        (np.arange(1, 91).reshape(-1, 2)[:, ::-1].ravel(), False),  # left and right swapped
        (np.arange(2001, 2091), False),
    ],
)
def test_an_image_without_labels_must_be_numbered_as_aal90(ax, tmp_path, numbers, accepted):
    volume, corner = np.zeros((40, 60, 50), np.int16), np.array([-80, -120, -80])
    voxels = ((load_atlas()[["x", "y", "z"]].to_numpy() - corner) / 4).round().astype(int)
    for number, (i, j, k) in zip(numbers, voxels, strict=True):
        volume[i - 1 : i + 2, j - 1 : j + 2, k - 1 : k + 2] = number
    path, values = tmp_path / "atlas.nii", pd.Series({"Precentral_L": 1.0})
    nibabel.save(
        nibabel.Nifti1Image(volume, nibabel.affines.from_matvec(4 * np.eye(3), corner)), path
    )
    if accepted:
        assert painted(plot_surface(values, path, ax=ax))[0] is not None
    else:
        with pytest.raises(ValueError, match=r"not numbered as AAL-90.*Give `labels`"):
            plot_surface(values, path, ax=ax)
        surface_grid(values.to_frame(("a", "b")), path, labels={"Precentral_L": numbers[0]})


def test_desikan_regions_lie_where_anatomy_has_them(shared_data):
    precentral, postcentral, cuneus = (
        plot_surface(pd.Series({name: 1.0}))
        for name in ("lh_precentral", "lh_postcentral", "rh_cuneus")
    )
    assert -30 < painted(precentral)[0][0] < painted(postcentral)[0][0] < 30
    assert painted(precentral)[2:] == [None, None]
    assert painted(cuneus)[:2] == [None, None]
    assert painted(cuneus)[2][0] > 60  # the right hemisphere's back, seen from the left
    assert precentral.get_title("right") == ""


def test_every_spelling_gives_the_same_picture(shared_data):
    expected = picture(plot_surface(pd.Series({"lh_cuneus": 1.0})))
    for name in ("lcuneus", "L_cuneus", "ctx-lh-cuneus", "wm-lh-cuneus", "cuneus_L", "LEFT-CUNEUS"):
        assert np.array_equal(picture(plot_surface(pd.Series({name: 1.0}))), expected)


@pytest.mark.filterwarnings("error::UserWarning")
def test_what_is_not_cortex_is_left_out_but_a_misspelling_is_reported(shared_data):
    values = pd.Series({"lcuneus": 1, "rcuneus": 2, "linsula": 3, "lunknown": 99})
    assert plot_surface(values).figure.axes[1].get_ylim() == (1, 3)
    with pytest.warns(UserWarning, match="rinsual"):
        plot_surface(values.rename({"lunknown": "rinsual"}))


def test_two_values_for_one_place_are_refused(shared_data, ax):
    with pytest.raises(ValueError, match=r"lh_cuneus.*wm-lh-cuneus"):
        plot_surface(pd.Series({"lh_cuneus": 1.0, "wm-lh-cuneus": 2.0}), ax=ax)


def test_missing_label_files_are_reported_as_unavailable(ax, monkeypatch):
    def unavailable(name):
        raise datasets.DataUnavailableError(name)

    monkeypatch.setattr(datasets, "fetch", unavailable)
    with pytest.raises(datasets.DataUnavailableError, match="desikan"):
        plot_surface(pd.Series({"lh_cuneus": 1.0}), ax=ax)


def test_values_of_both_signs_are_centred_on_zero(ax):
    plot_surface(pd.Series({"Frontal_Mid_L": -1.0, "Frontal_Mid_R": 3.0}), ax=ax)
    assert ax.figure.axes[1].get_ylim() == (-3, 3)
    left, right = (half.mean(axis=(0, 1)) for half in np.hsplit(picture(ax), 2))
    assert left[0] > left[2] and right[2] > right[0]


def test_panels_may_spell_a_region_differently_or_be_absent(shared_data):
    grey, white = pd.Series({"lh_cuneus": 1.0}), pd.Series({"wm-lh-cuneus": 1.0})
    figure = surface_grid(pd.DataFrame({("grey", "a"): grey, ("white", "b"): white}))
    first, absent, _, last, _ = figure.axes
    assert painted(first)[1] is not None and np.array_equal(picture(first), picture(last))
    assert painted(absent) == [None] * 4


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_grid_of_nothing_has_no_colour(value):
    panel, bar = surface_grid(pd.DataFrame({("a", "b"): {"Cuneus_L": value}})).axes
    assert painted(panel) == [None] * 4 and bar.get_xlim() == (-1, 1)


def test_only_marked_regions_are_outlined_and_they_keep_their_colour(shared_data):
    values = pd.DataFrame({("a", "b"): {"lh_frontalpole": 1.0, "rh_cuneus": -1.0}})
    plain = picture(surface_grid(values).axes[0])
    outlined = picture(surface_grid(values, marked=(values > 0).iloc[::-1]).axes[0])
    left, right = np.hsplit(outlined.max(axis=2) < 20, 2)
    assert left.any() and not right.any() and plain.max(axis=2).min() >= 20
    blue_before, blue_after = ((rgb[..., 2] > rgb[..., 0] + 12).sum() for rgb in (plain, outlined))
    assert blue_after > 0.6 * blue_before
    with pytest.raises(ValueError, match="same rows and columns"):
        surface_grid(values, marked=(values > 0).iloc[:1])


def test_three_columns_put_the_outer_views_over_the_inner():
    values = pd.DataFrame({("area", grade): {"Angular_R": 1.0} for grade in "abc"})
    panel = surface_grid(values).axes[2]
    coloured = np.ptp(picture(panel), axis=2) > 12
    quarters = [[part.any() for part in np.hsplit(row, 2)] for row in np.vsplit(coloured, 2)]
    assert quarters == [[False, True], [False, False]]
    assert tick_names(panel) == ["outer", "inner"]


def test_intervals_reach_the_edge_if_endless_and_halve_if_missing(ax):
    table = pd.DataFrame(
        {"effect": [1, 2, 3], "low": [0.5, -np.inf, np.nan], "high": [2, 3, 4]},
        index=["lh_a", "b", "c"],
    )
    plot_intervals(table.assign(marked=[True, False, True]), ax, reference=-1)
    lines, dots = ax.collections
    edge = ax.get_xlim()[0]
    assert [line[:, 0].tolist() for line in lines.get_segments()] == [[0.5, 2], [edge, 3], [3, 4]]
    assert (dots.get_facecolors() == 1).all(axis=1).tolist() == [False, True, False]
    assert edge < ax.lines[0].get_xdata()[0] == -1
    assert tick_names(ax) == ["lh_a", "b", "c"] and ax.yaxis_inverted()


def test_an_empty_table_of_intervals_says_so(ax):
    plot_intervals(pd.DataFrame(columns=["effect", "low", "high"]), ax)
    assert tick_names(ax) == [] and ax.texts[0].get_text() == "nothing to show"


def test_effects_are_ranked_by_p_and_filled_by_q(ax):
    tests = pd.DataFrame(
        {"effect": [3, 1, -2, 9], "p": [0.5, 0.03, 0.001, np.nan], "q": [0.5, 0.05, 0.003, np.nan]},
        index=["lAmy", "rHip", "lh_cuneus", "lCSF"],
    ).assign(low=-5, high=5)
    plot_effects(tests, n=2, ax=ax)
    dots = ax.collections[1]
    assert tick_names(ax) == ["Left cuneus", "Right hippocampus"]
    assert dots.get_offsets().tolist() == [[-2, 0], [1, 1]]
    assert (dots.get_facecolors() == 1).all(axis=1).tolist() == [False, True]
    assert len(tick_names(plot_effects(tests))) == 3


def test_importing_brains_loads_no_imaging_or_download_library():
    code = "import sys, mklrepro.brain; print({'nilearn', 'nibabel', 'pooch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_top_regions_leave_out_those_never_selected(ax):
    plot_top_regions(pd.Series({"a": 0.2, "b": 0.0, "lHip": 1.0}), ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [20, 100]
    assert tick_names(ax) == ["a", "Left hippocampus"]


def test_scores_show_each_models_mean(ax):
    plot_scores(pd.DataFrame({"a": [60, 80], "b": [50, 52]}), ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[70, 0], [51, 1]]


def test_every_permutation_is_counted(ax):
    plot_permutations([0.4, 0.5, 0.5, 0.6], 0.9, ax=ax)
    assert sum(bar.get_height() for bar in ax.patches) == 4
    assert ax.lines[0].get_xdata()[0] == 0.9
