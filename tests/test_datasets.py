import hashlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pandas as pd
import pytest

from mklrepro import datasets, progress
from mklrepro.datasets import DataUnavailableError, fetch, fetch_listed


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A download list whose addresses are on a server of this test's own."""
    (tmp_path / "served").write_bytes(b"a,b\n")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        root, digest = f"http://127.0.0.1:{http.server_port}", hashlib.sha256(b"a,b\n").hexdigest()
        sums = f"{digest} records/good\n{digest} records/changed\n"
        (tmp_path / "SUMS").write_bytes(sums.encode())
        (tmp_path / "records").mkdir()
        (tmp_path / "records/good").write_bytes(b"a,b\n")
        (tmp_path / "records/changed").write_bytes(b"a,c\n")
        (tmp_path / "list.csv").write_text(
            "file,sha256,url\n"
            f"set/good.csv,{digest},{root}/served\n"
            f"set/corrupt.csv,{'0' * 64},{root}/served\n"
            f"set/gone.csv,{digest},{root}/gone\n"
            f"set/SUMS,{hashlib.sha256(sums.encode()).hexdigest()},{root}/SUMS\n"
        )
        monkeypatch.setattr(datasets, "DOWNLOADS", tmp_path / "list.csv")
        monkeypatch.setattr(datasets.pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.delenv("MKLREPRO_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield http
        http.shutdown()


def test_a_download_is_kept_for_offline_use(server, tmp_path):
    assert fetch("set/good.csv").read_bytes() == b"a,b\n"
    (tmp_path / "served").unlink()
    assert fetch("set/good.csv").read_bytes() == b"a,b\n"


@pytest.mark.parametrize(("name", "cause"), [("corrupt", "wrong checksum"), ("gone", "HTTPError")])
def test_a_failed_download_says_why_and_keeps_nothing(server, tmp_path, name, cause):
    with pytest.raises(DataUnavailableError, match=f"set/{name}.csv.*MKLREPRO_DATA.*{cause}"):
        fetch(f"set/{name}.csv")
    assert not list((tmp_path / "cache/set").iterdir())


def test_listed_files_are_checked_against_the_list_under_a_bar(server, tmp_path, monkeypatch):
    monkeypatch.setenv(progress.TERMINAL, str(tmp_path / "terminal"))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    [path] = fetch_listed("set/SUMS", ["records/good"])
    assert path == tmp_path / "cache/set/records/good" and path.read_bytes() == b"a,b\n"
    assert "Downloading set" in (tmp_path / "terminal").read_text("utf-8")
    with pytest.raises(DataUnavailableError, match=r"set/records/changed.*wrong checksum"):
        fetch_listed("set/SUMS", ["records/good", "records/changed"])
    assert [path.name for path in path.parent.iterdir()] == ["good"]


def test_a_changed_list_of_checksums_is_refused(server, tmp_path):
    (tmp_path / "SUMS").write_text(hashlib.sha256(b"a,c\n").hexdigest() + " records/changed\n")
    with pytest.raises(DataUnavailableError, match=r"set/SUMS.*wrong checksum"):
        fetch_listed("set/SUMS", ["records/changed"])


def test_no_connection_means_unavailable(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(DataUnavailableError, match="ConnectionError"):
        fetch("set/good.csv")


def test_the_local_folder_comes_first(server, tmp_path, monkeypatch):
    local = tmp_path / "set/gone.csv"
    local.parent.mkdir()
    local.touch()
    monkeypatch.setenv("MKLREPRO_DATA", str(tmp_path))
    assert fetch("set/gone.csv") == local


def test_the_download_list_matches_the_real_files(shared_data):
    for name, digest, _ in pd.read_csv(datasets.DOWNLOADS).itertuples(index=False):
        assert hashlib.sha256((shared_data / name).read_bytes()).hexdigest() == digest


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("tdi", (270, 1001)),
        ("ixi", (442, 352)),
        ("piop2", (226, 272)),
        ("mfeat", (2000, 649)),
        ("demo", (100, 3250)),
    ],
)
def test_loaders_give_complete_aligned_tables(shared_data, name, shape):
    X, subjects = getattr(datasets, f"load_{name}")()
    assert X.shape == shape and X.notna().all(axis=None)
    assert X.index.is_unique and X.index.equals(subjects.index)


def test_ixi_files_are_joined_by_participant(shared_data):
    X, subjects = datasets.load_ixi()
    assert X.loc[2, ("thickness", "lh_bankssts")] == 2.476
    assert X.thickness.mean(axis=1).corr(subjects.age) < -0.4  # a wrong join would give zero


def test_desikan_labels_fit_nilearns_mesh(shared_data):
    from nilearn.datasets import load_fsaverage

    for side, regions in datasets.load_desikan().items():
        mesh = load_fsaverage()["pial"].parts[side]
        assert len(set(regions) - {"unknown"}) == 34
        front = pd.Series(mesh.coordinates[:, 1]).groupby(regions).mean()
        assert (front.idxmax(), front.idxmin()) == ("frontalpole", "lateraloccipital")


def test_ludb_keeps_one_scale_for_all_leads_and_the_marks_of_whole_beats(shared_data):
    signals, subjects, beats = datasets.load_ludb()
    raw = np.fromfile(shared_data / "ludb/data/1.dat", "<i2").reshape(-1, 12)
    assert np.array_equal(signals.loc[1].to_numpy(), raw[:, [0, 1, 6, 10]].T.ravel())
    assert signals.index.equals(subjects.index) and subjects.age.max() == 90
    assert beats.index.nunique() == 176
    assert beats.loc[1].iloc[0].tolist() == [1250, 1302, 1324, 1374, 1572]
