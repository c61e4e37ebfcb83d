"""Install pulsesift into clean environments, and run it with no network and a read-only home and package.

It builds the last commit, and needs a package index, Linux and `unshare`. The exit status is 1 if a command
fails or complains, or if two environments disagree.
"""

import csv
import math
import os
import re
import subprocess
import sys
import time
import tomllib
from pathlib import Path

from parts import parser_for, run_parts
from tables import header, row

CHECKOUT = Path(__file__).resolve().parents[1]
MOST_WHEEL_MB = 30
_SEALED = 'for folder in "$1" "$2"; do mount --bind -o ro "$folder" "$folder"; done; shift 2; exec "$@"'
_PULSAR = "period=0.0331,dm=57,snr=25,duty=0.05"
_COMMANDS = (
    "--help",
    "demo -o demo",
    "search demo/demo.fil -o searched",
    f"simulate -o pulsar.fil --seconds 10 --pulsar {_PULSAR}",
    "periodic pulsar.fil --dm-max 100 -o folded",
    "screen folded/folds -o screened",
)
_NEED_EXTRAS = {
    "train": "train -o model",
    "hdf5": "export searched --format fetch",
    "cuda": "search demo/demo.fil -o gpu --device cuda",
    "cluster": "search demo/demo.fil -o dask --scheduler 127.0.0.1:8786",
}
_results = {}


def _require(is_met, complaint):
    if not is_met:
        sys.exit(complaint)


def _built_wheel(folder):
    if not any(folder.glob("*.whl")):
        subprocess.run(["git", "clone", "--quiet", CHECKOUT, folder / "clone"], check=True)
        build = ["-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, folder / "clone"]
        subprocess.run([sys.executable, *build], check=True)
    (wheel,) = folder.glob("*.whl")
    _require(wheel.stat().st_size < MOST_WHEEL_MB * 1e6, "the wheel is too large")
    return wheel


def _sealed(place, command):
    """(seconds, the finished process)"""
    venv, home = place / "venv", place / "home"
    seal = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-ec", _SEALED, "sh", venv, home]
    environment = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(place / "tmp")}
    start = time.perf_counter()
    done = subprocess.run(
        [*seal, venv / "bin/pulsesift", *command.split()],
        cwd=place,
        env=environment,
        capture_output=True,
        text=True,
    )
    return time.perf_counter() - start, done


def _numbers(table):
    """Of the accepted rows."""
    with table.open() as file:
        rows = [line for line in csv.DictReader(file) if line.get("is_pulsar", "1") == "1"]
    _require(rows, f"{table} holds nothing")
    return [float(line[name]) for line in rows for name in ("dm", "snr", "score")]


def _try(place, *requirements):
    for name in ("home", "tmp"):
        (place / name).mkdir(parents=True)
    subprocess.run([sys.executable, "-m", "venv", place / "venv"], check=True)
    outside = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([place / "venv/bin/pip", "install", "--quiet", *requirements], check=True, env=outside)
    header(place.name, "Seconds")
    for command in _COMMANDS:
        seconds, done = _sealed(place, command)
        is_quiet = re.fullmatch(r"((Compiling|warning: ).*\n|\w+: \d+%\n)*", done.stderr)
        _require(not done.returncode and is_quiet, f"{command}: {done.stderr}")
        row(f"`{command.split()[0]}`", f"{seconds:.1f}")
    for extra, command in _NEED_EXTRAS.items():
        done = _sealed(place, command)[1]
        _require(
            done.returncode == 1 and f"the {extra} extra: pip install" in done.stderr,
            f"{command}: {done.stderr}",
        )
    tables = ("searched/bursts.csv", "folded/pulsars.csv", "screened/pulsars.csv")
    own = _results[place.name] = [number for table in tables for number in _numbers(place / table)]
    for name, others in _results.items():
        agree = len(own) == len(others) and all(
            math.isclose(*pair, rel_tol=1e-3) for pair in zip(own, others, strict=True)
        )
        _require(agree, f"{place.name} gives {own}, but {name} {others}")


def wheel(folder):
    print(f"The wheel has {_built_wheel(folder).stat().st_size / 1e6:.1f} MB")
    _try(folder / "wheel", _built_wheel(folder))


def git(folder):
    _try(folder / "git", f"git+{CHECKOUT.as_uri()}")


def oldest(folder):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    _try(
        folder / "oldest",
        _built_wheel(folder),
        *(line.replace(">=", "==") for line in project["dependencies"]),
    )


def main():
    parts = (wheel, git, oldest)
    run_parts(parts, parser_for(__doc__, parts).parse_args().only)


if __name__ == "__main__":
    main()
