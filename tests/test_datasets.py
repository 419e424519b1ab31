import hashlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from mklrepro import datasets, progress
from mklrepro.datasets import DataUnavailableError, fetch, fetch_listed


class Unreliable(SimpleHTTPRequestHandler):
    """Answers each request with the next of the server's `faults`, and then properly."""

    def do_GET(self):
        self.server.requests += 1
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault is None:
            super().do_GET()
        elif fault == "busy":
            self.send_error(503)
        elif fault in ("cut short", "stalled"):
            self.send_response(200)
            self.send_header("Content-Length", "4")
            self.end_headers()
            self.wfile.write(b"a,")
        if fault in ("silent", "stalled"):
            self.server.finished.wait()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A download list whose addresses are on a server of this test's own."""
    (tmp_path / "served").write_bytes(b"a,b\n")
    handler = partial(Unreliable, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        http.faults, http.requests, http.finished = [], 0, Event()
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
        monkeypatch.setattr(datasets, "FIRST_PAUSE_SECONDS", 0)
        monkeypatch.delenv("MKLREPRO_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield http
        http.finished.set()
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
    assert server.requests == 1  # asking again would not help


@pytest.mark.parametrize("fault", ["busy", "hung up", "cut short", "silent", "stalled"])
def test_a_download_is_tried_again(server, monkeypatch, fault):
    monkeypatch.setattr(datasets, "SILENCE_SECONDS", 0.5)
    server.faults = [fault]
    assert fetch("set/good.csv").read_bytes() == b"a,b\n"
    assert not server.faults


def test_a_server_that_stays_busy_is_given_up(server):
    server.faults = ["busy"] * 100
    with pytest.raises(DataUnavailableError, match="HTTPError"):
        fetch("set/good.csv")
    assert server.requests == datasets.ATTEMPTS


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


def test_no_connection_means_unavailable_at_the_first_attempt(server, monkeypatch):
    server.shutdown()
    server.server_close()
    monkeypatch.setattr(datasets.pooch, "retrieve", retrieve := Mock(wraps=datasets.pooch.retrieve))
    with pytest.raises(DataUnavailableError, match="ConnectionError"):
        fetch("set/good.csv")
    assert retrieve.call_count == 1


def test_a_data_folder_that_is_not_there_is_pointed_out(server, monkeypatch):
    monkeypatch.setenv("MKLREPRO_DATA", "no/such/folder")
    with pytest.raises(DataUnavailableError, match="MKLREPRO_DATA names no folder"):
        fetch("set/gone.csv")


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
