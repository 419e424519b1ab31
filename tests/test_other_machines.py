"""The command on other people's machines: their consoles, shells, settings and limits."""

import json
import os
import shutil
import subprocess
import sys

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from mklrepro import cli
from mklrepro.resources import DATA
from mklrepro.running.machine import expand_wildcards

SAMPLE = DATA / "samples" / "morphometry"
QUICK = ["--target", "sex", "--quick", "--permutations", "0", "--folds", "2"]
STUDY = ["study", "morphometry", SAMPLE / "grey_matter.csv", "--subjects", SAMPLE / "subjects.csv"]
needs_ulimit = pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="no ulimit -v here")


def run_python(arguments, folder, limit=None, **variables):
    command = [sys.executable, *arguments]
    if limit:
        command = ["sh", "-c", f'ulimit -v {limit // 1024} && exec "$@"', "sh", *command]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True)


def only_line(result):
    [line] = result.stderr.decode().splitlines()
    assert result.returncode == 2
    return line


def test_a_study_with_a_narrow_console_raw_wildcards_and_a_matplotlibrc(tmp_path):
    data = shutil.copytree(SAMPLE, tmp_path / "data [1]")
    (tmp_path / "user.rc").write_text("text.usetex: True\nlong.gone: 1\nbackend: gone\n")
    command = ["-m", "mklrepro", "study", "morphometry", "*_matter.csv", "--subjects", "sub*.csv"]
    settings = {"MATPLOTLIBRC": str(tmp_path / "user.rc"), "MPLBACKEND": "gone"}
    result = run_python(
        [*command, *QUICK, "--out", "../結果"], data, PYTHONIOENCODING="cp1252", **settings
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert rb"\u7d50\u679c" in result.stdout
    record = json.loads((tmp_path / "結果/record.json").read_text("utf-8"))
    tables = [str(data / f"{name}_matter.csv") for name in ("grey", "white")]
    assert record["parameters"]["regions"] == tables
    assert "long.gone" not in (tmp_path / "結果/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("*.csv", ["a1.csv", "a[1].csv", "b.csv"]),
        ("?.csv", ["b.csv"]),
        ("a[1].csv", ["a[1].csv"]),
        ("*.tsv", ["*.tsv"]),
    ],
)
def test_wildcards_expand_as_in_a_shell(tmp_path, pattern, names):
    for name in ("b.csv", "._b.csv", "a1.csv", "a[1].csv"):
        (tmp_path / name).touch()
    assert expand_wildcards(str(tmp_path / pattern)) == [str(tmp_path / name) for name in names]


def test_a_wildcard_for_one_file_must_match_one(tmp_path, capsys):
    assert cli.main(["study", "velocities", str(SAMPLE / "*.csv"), "--out", str(tmp_path)]) == 2
    assert "One file is needed" in capsys.readouterr().err


@pytest.mark.parametrize("command", [[*STUDY, *QUICK], ["reproduce", "--only", "01", "02", "05"]])
def test_a_kernel_that_dies_at_start_gives_its_cause(tmp_path, command):
    (tmp_path / "profile_default").mkdir()
    setting = "c.IPKernelApp.kernel_class = 'hosted_service.kernel.Kernel'"
    (tmp_path / "profile_default/ipython_kernel_config.py").write_text(setting)
    result = run_python(["-m", "mklrepro", *command], tmp_path, IPYTHONDIR=str(tmp_path))
    assert "hosted_service" in only_line(result)


@needs_ulimit
def test_too_low_a_limit_is_refused_before_anything_loads(tmp_path):
    result = run_python(["-m", "mklrepro", *STUDY, *QUICK], tmp_path, limit=300_000_000)
    assert "out of memory (ulimit -v allows 0.3 GB)" in only_line(result)
    assert not list(tmp_path.iterdir())


@needs_ulimit
def test_linear_algebra_still_works_when_the_limit_is_nearly_reached(tmp_path):
    code = (
        "import mmap, numpy, psutil, scipy.linalg\n"
        "room = 2_000_000_000 - psutil.Process().memory_info().vms\n"
        "taken = mmap.mmap(-1, room - 20_000_000)  # leaves less than OpenBLAS's buffer\n"
        "numpy.linalg.inv(numpy.eye(9)), scipy.linalg.cholesky(numpy.eye(9))"
    )
    cells = [new_code_cell(metadata={"tags": ["parameters"]}), new_code_cell(code)]
    nbformat.write(new_notebook(cells=cells), tmp_path / "a.ipynb")
    run = (
        "from pathlib import Path; from mklrepro.running import execute, machine\n"
        "machine.fit_address_limit()\n"
        "print(execute.run_notebook(Path('a.ipynb'), Path('b.ipynb'), {}, timeout=120).status)"
    )
    assert run_python(["-c", run], tmp_path, limit=2_000_000_000).stdout.strip() == b"ok"


@needs_ulimit
def test_a_job_is_measured_against_the_limit(tmp_path):
    code = "from mklrepro.landmarks import require_memory; require_memory(2e9, 'Use fewer.')"
    result = run_python(["-c", code], tmp_path, limit=2_000_000_000, OPENBLAS_NUM_THREADS="1")
    assert b"This needs about 2.0 GB" in result.stderr


@pytest.mark.parametrize(
    "error", [MemoryError(), RuntimeError("can't start new thread"), KeyError("a bug")]
)
def test_only_a_bug_has_a_traceback(monkeypatch, capsys, error):
    def fail(_):
        raise error

    monkeypatch.setattr(cli, "_init", fail)
    if isinstance(error, KeyError):
        with pytest.raises(KeyError):
            cli.main(["init", "folder"])
    else:
        assert cli.main(["init", "folder"]) == 2
        assert capsys.readouterr().err.startswith("mklrepro: out of memory")
