"""Split the real folded candidates in two: one half to study, tune and train on, the other only to report.

    python benchmarks/real_candidates.py DATA OUT

writes OUT/HALF/SET.csv, which list labelled candidates as `pulsesift evaluate screen` and `pulsesift train
screen` read them. Candidates that share a pulsar or a beam always fall in the same half.
"""

import csv
import hashlib
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

HALVES = ("tune", "report")
_BEAM = re.compile(r"L\d+_SAP\d+_BEAM\d+|GBT820drift_\d+_[\d+-]+|M5|Ter5|.*(?=\.fil_sigproc)|.*")


def _rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _saved(path, **arrays):
    np.savez(path, **arrays)
    return path


def folded(data, scratch):
    """Where the data hold no file, the published views stand in."""
    views = np.load(data / "folded_views.npz")
    for row in _rows(data / "folded.csv"):
        file = data / row["file"]
        if not row["file"]:
            arrays = {name: views[f"{name}_{row['id']}"] for name in ("profile", "time_phase", "freq_phase")}
            count = len(arrays["freq_phase"])
            freqs_mhz = float(row["f_lo_mhz"]) + float(row["bw_mhz"]) * (np.arange(count) + 0.5) / count
            facts = {"period_s": float(row["p_s"]), "dm": float(row["dm"]), "freqs_mhz": freqs_mhz}
            file = _saved(scratch / f"{row['id']}.npz", **arrays, **facts)
        beam = _BEAM.match(Path(row["path"]).name)[0]
        yield {**row, "set": "folded", "file": file, "beam": beam, "survey": row["survey"].split(",")[0]}


def ghrss(data, scratch):
    views = dict(np.load(data / "ghrss_views.npz"))
    for index, row in enumerate(_rows(data / "ghrss.csv")):
        bins = views["nbin"][index]
        arrays = {name: views[name][index][..., :bins] for name in ("profile", "time_phase", "freq_phase")}
        facts = {"period_s": float(row["p_topo_s"]), "dm": float(row["dm"])}
        file = _saved(scratch / f"ghrss{index}.npz", dm_curve=views["dm_curve"][index], **arrays, **facts)
        yield {**row, "set": "ghrss", "file": file, "survey": "GHRSS/GMRT", "licence": "none stated"}


def plots(data):
    for file in sorted((data / "folded" / "plots").glob("*.png")):
        name = file.name.split(".")[0]
        yield {
            **{"set": "plots", "file": file, "survey": "GBNCC", "licence": "MIT"},
            **{"label": "pulsar", "psr": name, "beam": name},
        }


def _groups(rows):
    """Rows joined by a pulsar or a beam, however indirectly."""
    parents = {}

    def root(name):
        while parents.setdefault(name, name) != name:
            name = parents[name]
        return name

    for row in rows:
        if row["psr"]:
            parents[root(row["beam"])] = root(row["psr"])
    groups = defaultdict(list)
    for row in rows:
        groups[root(row["beam"])].append(row)
    order = sorted(groups, key=lambda name: (-len(groups[name]), hashlib.sha256(name.encode()).digest()))
    return [groups[name] for name in order]


def split(rows):
    """Largest group first, each to the half with fewer of its survey and class; or else, of its class."""
    halves, counts = {half: [] for half in HALVES}, Counter()
    for group in _groups(rows):
        first = max(group, key=lambda row: row["label"] != "non-pulsar")
        kinds = [(first[key], first["label"] == "non-pulsar") for key in ("survey", "set")]
        half = min(HALVES, key=lambda half: [counts[half, kind] for kind in kinds])
        halves[half] += group
        for row in group:
            counts.update((half, (row[key], row["label"] == "non-pulsar")) for key in ("survey", "set"))
    return halves


def write_halves(data, out):
    scratch = out / "views"
    scratch.mkdir(parents=True, exist_ok=True)
    for half, rows in split([*folded(data, scratch), *ghrss(data, scratch), *plots(data)]).items():
        sets = {name: [row for row in rows if row["set"] == name] for name in ("folded", "ghrss", "plots")}
        if half == "tune":
            sets["trainable"] = [row for row in sets["folded"] if row["licence"] != "none stated"]
        (out / half).mkdir(exist_ok=True)
        for name, members in sets.items():
            with (out / half / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, ["file", "label", "survey"], extrasaction="ignore")
                writer.writeheader()
                writer.writerows(members)


if __name__ == "__main__":
    write_halves(*(Path(argument).resolve() for argument in sys.argv[1:]))
