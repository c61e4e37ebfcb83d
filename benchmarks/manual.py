"""Run every example in the manual, each among fresh simulated files with the names that it uses.

    python benchmarks/manual.py ACCEL_LIST psrcat.db

The list must be of data that start at MJD 60000. Training is cut short by `SHORTENED`, and what needs a
program or device that is not here is listed as not run. The exit status is 1 if any example fails.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tables import header, row

import pulsesift
from pulsesift.results.store import open_store
from pulsesift.results.store.labels import set_label

CHECKOUT = Path(__file__).resolve().parents[1]
SHORTENED = {
    "train screen": "--examples 200 --epochs 1",
    "train maskrcnn": "--epochs 1 --columns 256",
    "train": "--set-ups 4 --epochs 1",
    "simulate masks": "--count 2 --columns 1024",
}
ENDLESS = "pulsesift review|--watch"
NEEDS = {"--device cuda": "nvidia-smi", "--mask": "rfifind", "SLURMCluster": "sbatch", "^sqlite3": "sqlite3"}
ELSEWHERE = "^(make|pip|ssh) "
"""Installing is left to `install.py` and to CI, and a tunnel needs a second machine."""
_SIGNALS = "--burst dm=300,toa=2,snr=25,width=3 --pulsar period=0.2537,dm=60,snr=25,duty=0.04"
_PREPARATION = f"""
mkdir data candidates more model
pulsesift simulate -o observation.fil --telescope apertif --seconds 63 {_SIGNALS}
pulsesift simulate -o observation.fits --seconds 4
pulsesift simulate -o data/scan.fil --seconds 4 {_SIGNALS}
pulsesift search observation.fil -o results
pulsesift export results --format presto,heimdall --to .
mv heimdall/*.cand heimdall.cand
pulsesift fold observation.fil --period 0.2537 --dm 60 -o folded
cp folded/folds/*.pfd candidates/pulsar.pfd
pulsesift fold observation.fil --period 0.1 --dm 20 -o folded
cp folded/folds/*.pfd more/noise.pfd
printf 'file,label\\ncandidates/pulsar.pfd,pulsar\\nmore/noise.pfd,noise\\n' > labels.csv
"""


def prepare(folder, accel_list, catalogue):
    subprocess.run(["sh", "-ec", _PREPARATION], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    shutil.copyfile(accel_list, folder / "observation_DM60.00_ACCEL_0")
    shutil.copyfile(catalogue, folder / "psrcat.db")
    if shutil.which("rfifind"):
        masking = ["rfifind", "-time", "8", "-o", "observation", "observation.fil"]
        subprocess.run(masking, cwd=folder, check=True, capture_output=True)
    with open_store(folder / "results") as store:
        query = "SELECT id, rejection FROM current_bursts WHERE snr IS NOT NULL"
        for number, rejection in store.db.execute(query).fetchall():
            set_label(store, "bursts", number, "noise" if rejection else "real")


def _shortened(line):
    options = (options for command, options in SHORTENED.items() if f"pulsesift {command} " in line)
    return f"{line.partition(' #')[0].strip()} {next(options, '')}".strip()


def _outcome(example, language, folder):
    missing = (re.search(sign, example) and not shutil.which(program) for sign, program in NEEDS.items())
    if any(missing) or re.search(ELSEWHERE, example):
        return "not run"
    if "evaluate masks" in example:
        subprocess.run(
            _shortened("pulsesift simulate masks -o set").split(), cwd=folder, capture_output=True, check=True
        )
        shutil.copy(Path(pulsesift.__file__).parent / "bursts/weights/maskrcnn.onnx", folder / "model")
    command = [sys.executable, "-c", example] if language == "python" else ["sh", "-c", example]
    is_endless = re.search(ENDLESS, example)
    stopping = ["timeout", "--signal", "INT", "8"] if is_endless else []
    done = subprocess.run([*stopping, *command], cwd=folder, capture_output=True, text=True)
    if done.returncode != (124 if is_endless else 0) or re.search(
        "Traceback|^error", done.stderr, re.MULTILINE
    ):
        return f"FAILED: {done.stderr.splitlines()[-1:]}"
    return "ran"


def main(scratch, accel_list, catalogue):
    (prepared := scratch / "prepared").mkdir()
    # Stores hold absolute paths, so every example runs where the files were made.
    (work := scratch / "work").mkdir()
    prepare(work, accel_list, catalogue)
    shutil.copytree(work, prepared, dirs_exist_ok=True)
    header("Page", "Example", "Outcome")
    outcomes = []
    for page in (CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))):
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
            shutil.rmtree(work)
            shutil.copytree(prepared, work)
            for example in [block] if language == "python" else map(_shortened, block.splitlines()):
                outcomes.append(_outcome(example, language, work))
                row(page.name, example.splitlines()[-1], outcomes[-1])
    sys.exit(any(outcome.startswith("FAILED") for outcome in outcomes))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *map(Path, sys.argv[1:]))
