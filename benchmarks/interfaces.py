"""Time every command and API call on a small input, a usual one and ten times that.

Run it on a quiet machine. The files take up to 7 GB in the temporary folder, and the part
`training` needs the train extra.
"""

import shutil
import subprocess
import sys
import time
from collections import defaultdict
from statistics import median

import numpy as np
from parts import parser_for, run_parts
from tables import header, row
from timing import run_call, run_command

import pulsesift
from pulsesift.dispersion import delay_s

SCALES = (0.1, 1, 10)
SECONDS, FOLDS, INJECTIONS, PICTURES, PIXELS = 60, 1000, 100, 10, 100_000
"""The usual sizes."""
PULSARS = ("period=0.00431,dm=71,snr=20,duty=0.12", "period=0.617,dm=143,snr=20,duty=0.02")
BURST_FORMATS = "presto,heimdall,transientx,your,fetch,filterbank,voevent"


class Table:
    """Rows of seconds for each scale, as a whole process and through the API."""

    def __init__(self, sizes):
        self.sizes, self.commands, self.calls = sizes, defaultdict(list), defaultdict(list)

    def command(self, name, *arguments, **options):
        self.commands[name].append(run_command(*arguments, **options))

    def call(self, name, function, *arguments, **options):
        """The first call of each is made twice, so that imports and kernels are loaded."""
        if not self.calls[name]:
            function(*arguments, **options)
        self.calls[name].append(run_call(function, *arguments, **options))

    def show(self):
        header(self.sizes, "Command, s", "Peak MB", "API, s")
        for name in {**self.commands, **self.calls}:
            seconds, peaks = ([run[column] for run in self.commands[name]] for column in (0, 1))
            row(name, _listed(seconds, ".3g"), _listed(peaks, ".0f"), _listed(self.calls[name], ".2g"))


def _listed(values, style):
    return ", ".join(f"{float(format(value, style)):g}" for value in values)


def _simulation(path, scale):
    """MeerKAT's L band, with two pulsars and a burst every six seconds."""
    seconds = SECONDS * scale
    options = ["--telescope", "meerkat", "--seconds", seconds, "--random-bursts", round(seconds / 6)]
    return ["simulate", "-o", path, *options, "--seed", 9090, *(f"--pulsar={text}" for text in PULSARS)]


def _search_stream(path, out):
    shutil.rmtree(out, ignore_errors=True)
    with path.open("rb") as stream:
        pulsesift.search_live(stream, out, plots=False)


def _review_start_s(out):
    start = time.perf_counter()
    command = [sys.executable, "-m", "pulsesift", "review", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as review:
        address = review.stdout.readline()
        review.terminate()
    if not address.startswith(b"http"):
        raise RuntimeError("review failed")
    return time.perf_counter() - start


def starting(folder, scales):
    run_command(*_simulation(path := folder / "start.fil", SCALES[0]))
    header("Median of five", "Seconds")
    for name, arguments in {
        "`--help`": ["--help"],
        "`search --help`": ["search", "--help"],
        "`info`": ["info", path],
        "`demo`": ["demo", "-o", folder / "demo"],
    }.items():
        row(name, f"{median(run_command(*arguments)[0] for _ in range(5)):.2f}")
    row(
        "`review`, until it gives its address",
        f"{median(_review_start_s(folder / 'demo') for _ in range(5)):.2f}",
    )


def bursts(folder, scales):
    table = Table(_listed([SECONDS * scale for scale in scales], "g") + " s of data")
    for scale in scales:
        (work := folder / "bursts").mkdir()
        path, out = work / "data.fil", work / "out"
        table.command("`simulate`", *_simulation(path, scale))
        table.command(
            "`inject`", "inject", path, "-o", work / "more.fil", "--random-bursts", round(10 * scale)
        )
        (work / "more.fil").unlink()
        table.command("`info`", "info", path)
        table.command("`search`", "search", path, "-o", out)
        table.command("`search --no-plots`", "search", path, "-o", work / "quick", "--no-plots")
        table.call("`search --no-plots`", pulsesift.search, path)
        table.command("`export`, all seven formats", "export", out, "--format", BURST_FORMATS)
        table.call("`export`, all seven formats", pulsesift.export, out, BURST_FORMATS)
        listed, quick = out / "export" / "heimdall", ("-o", work / "quick", "--no-plots")
        table.command("`search --candidates`", "search", path, "--candidates", listed, *quick)
        table.call("`search --candidates`", pulsesift.search, path, candidates=listed)
        table.command("`search --detector maskrcnn`", "search", path, "--detector", "maskrcnn", *quick)
        table.call("`search --detector maskrcnn`", pulsesift.search, path, detector="maskrcnn")
        with path.open("rb") as stream:
            table.command("`search -`", "search", "-", *quick, stdin=stream)
        table.call("`search -`", _search_stream, path, work / "live")
        shutil.rmtree(work)
    table.show()


def pulsars(folder, scales):
    table = Table(_listed([SECONDS * scale for scale in scales], "g") + " s of data")
    path, quick = folder / "pulsars.fil", ("-o", folder / "folded", "--no-plots")
    for scale in scales:
        run_command(*_simulation(path, scale))
        table.command("`periodic --dm-max 500`", "periodic", path, "--dm-max", 500, *quick)
        table.call("`periodic --dm-max 500`", pulsesift.periodic, path, dm_max=500)
        table.command("`fold`", "fold", path, "--period", 0.617, "--dm", 143, *quick)
        table.call("`fold`", pulsesift.fold_at, path, period=0.617, dm=143)
    path.unlink()
    table.show()


def _labelled_folds(folder, count):
    """Copies of a pulsar's fold, one in twenty, and of a fold at a period that holds nothing."""
    if not (made := folder / "made").exists():
        run_command(*_simulation(folder / "fold.fil", SCALES[0]))
        (folder / "list.txt").write_text(f"1 143 0 {1 / 0.617} 0 10\n2 50 0 37.7 0 10\n")
        pulsesift.fold_at(folder / "fold.fil", made, candidates=folder / "list.txt", plots=False)
    pulsar, other = sorted((made / "folds").iterdir())
    shutil.rmtree(labelled := folder / "labelled", ignore_errors=True)
    for index in range(count):
        kind, source = ("noise", other) if index % 20 else ("pulsars", pulsar)
        (place := labelled / kind).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, place / f"{index}.pfd")
    return labelled


def folds(folder, scales):
    table, out = (
        Table(_listed([FOLDS * scale for scale in scales], "g") + " `.pfd` files"),
        folder / "screened",
    )
    for scale in scales:
        labelled = _labelled_folds(folder, round(FOLDS * scale))
        table.command("`screen`, a twentieth plotted", "screen", labelled, "-o", out)
        table.command("`export --format candyjar`", "export", out, "--format", "candyjar")
        table.command("`screen --no-plots`", "screen", labelled, "-o", folder / "quick", "--no-plots")
        table.call("`screen --no-plots`", pulsesift.screen, labelled)
        table.command("`evaluate screen`", "evaluate", "screen", labelled, "-o", folder / "evaluated")
        table.call(
            "`read_fold`",
            lambda files: sum(1 for _ in map(pulsesift.read_fold, files)),
            [*labelled.rglob("*.pfd")],
        )
        shutil.rmtree(out)
    table.show()


def measuring(folder, scales):
    table, rng = Table(_listed(scales, "g") + " times"), np.random.default_rng(0)
    out, masks = ("-o", folder / "measured"), folder / "masks"
    for scale in scales:
        count = ("--count", round(INJECTIONS * scale))
        table.command(f"`evaluate`, {INJECTIONS} bursts", "evaluate", "--telescope", "meerkat", *count, *out)
        count = ("--count", round(PICTURES * scale))
        table.command(f"`simulate masks`, {PICTURES} pictures", "simulate", "masks", *count, "-o", masks)
        table.command("`evaluate masks` on them", "evaluate", "masks", masks / "simulated.json", *out)
        shutil.rmtree(masks)
        freqs_mhz = rng.uniform(400, 800, round(PIXELS * scale))
        times_s = delay_s(350, freqs_mhz, 800) + rng.normal(0, 2e-3, len(freqs_mhz))
        table.call(f"`impic`, {PIXELS:,} pixels", pulsesift.impic, times_s, freqs_mhz)
    table.show()


def training(folder, scales):
    """One epoch each. Full runs are in the model cards."""
    table, model, masks = Table(_listed(scales, "g") + " times"), folder / "model", folder / "masks"
    once, labelled = ("-o", model, "--epochs", 1), _labelled_folds(folder, 100)
    for scale in scales:
        run_command("simulate", "masks", "--count", round(PICTURES * scale), "-o", masks)
        for name, arguments in {
            "`train sweep`, 20 set-ups": ("sweep", "--set-ups", round(20 * scale)),
            "`train screen`, 1,000 examples": ("screen", labelled, "--examples", round(1000 * scale)),
            f"`train maskrcnn`, {PICTURES} pictures": ("maskrcnn", masks / "simulated.json"),
        }.items():
            table.command(name, "train", *arguments, *once)
            shutil.rmtree(model)
        shutil.rmtree(masks)
    table.show()


def main():
    parts = (starting, bursts, pulsars, folds, measuring, training)
    parser = parser_for(__doc__, parts)
    parser.add_argument("--scales", type=float, nargs="+", default=SCALES)
    options = parser.parse_args()
    run_parts(parts, options.only, options.scales)


if __name__ == "__main__":
    main()
