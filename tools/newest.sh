#!/usr/bin/env bash
# The tests and a quick reproduction on the newest Python, with warnings as errors.
#
# bash tools/newest.sh SCRATCH_FOLDER
set -euo pipefail
mkdir -p "$1"
scratch=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

# The newest for which every locked package has a wheel. The GitHub workflow names it too.
version=3.14
python=python$version
if ! "$python" --version 2>/dev/null; then
  micromamba create --quiet --yes --prefix "$scratch/python" --channel conda-forge "python=$version"
  python=$scratch/python/bin/python
fi
"$python" -m venv "$scratch/venv"
bin=$scratch/venv/bin
"$bin/pip" install --quiet --requirement requirements.lock
"$bin/pip" install --quiet --no-deps --editable .

export PYTHONWARNINGS=error
# Kernels inherit that, but IPython then makes an exception for deprecated calls in a cell.
export IPYTHONDIR=$scratch/ipython
mkdir -p "$IPYTHONDIR/profile_default/startup"
echo '__import__("warnings").simplefilter("error")' >"$IPYTHONDIR/profile_default/startup/strict.py"

"$bin/pytest" -q -n auto -W error
"$bin/mklrepro" reproduce --quick --out "$scratch/results"
