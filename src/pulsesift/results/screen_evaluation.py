"""The report of `evaluate screen`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pulsesift.disk import whole_or_not_at_all
from pulsesift.formats.labels import Labelled
from pulsesift.pulsars.metrics import Tally, average_precision, precision_recall, retrieval
from pulsesift.results.folder import claim_folder, writing_into
from pulsesift.results.pulsar_output import SCORE_FORMAT
from pulsesift.results.ranking import Screened
from pulsesift.results.sheet import ACCENT, BLUE, MUTED, house_style
from pulsesift.results.stamp import stamp_for
from pulsesift.results.tables import FORMULA_OPENINGS, as_number, as_text, write_csv

METRICS, SCORES, PLOT = "metrics.csv", "scores.csv", "precision_recall.png"
_METRICS_HEADER = "survey,pulsars,found,others,false,precision,recall,f1,average_precision,map,cmc1"
_SCORES_HEADER = "file,survey,label,score,is_pulsar"


def prepare_evaluation_folder(out: Path) -> None:
    tables = {METRICS: _METRICS_HEADER.encode(), SCORES: _SCORES_HEADER.encode()}
    claim_folder(out, {**tables, PLOT: b"(?s).*" + re.escape(stamp_for(out / PLOT))}, [])


def write_evaluation(
    out: Path, truths: Sequence[Labelled], rows: Sequence[Screened], features: NDArray[np.floating]
) -> list[list[str]]:
    """Returns the table of metrics with its header: all candidates, then each survey."""
    labels, scores = np.array([truth.is_pulsar for truth in truths]), np.array([row.score for row in rows])
    surveys = np.array([truth.survey for truth in truths])
    groups = [
        ("all", np.ones(len(rows), bool)),
        *((name, surveys == name) for name in np.unique(surveys) if name),
    ]
    table = [_METRICS_HEADER.split(",")]
    for name, chosen in groups:
        tally = Tally.of(scores[chosen], labels[chosen])
        ratios = tally.precision, tally.recall, tally.f1, average_precision(scores[chosen], labels[chosen])
        figures = (
            as_number(value, ".3f") for value in (*ratios, *retrieval(features[chosen], labels[chosen]))
        )
        table.append(
            [_as_label(name), *map(str, (tally.pulsars, tally.found, tally.others, tally.false)), *figures]
        )
    listed = (
        [
            as_text(t.file),
            _as_label(t.survey),
            int(t.is_pulsar),
            format(r.score, SCORE_FORMAT),
            int(r.is_pulsar),
        ]
        for t, r in sorted(zip(truths, rows, strict=True), key=lambda pair: -pair[1].score)
    )
    with writing_into(out):
        write_csv(out / METRICS, table[0], table[1:])
        write_csv(out / SCORES, _SCORES_HEADER.split(","), listed)
        _plot(out / PLOT, scores, np.array([row.snr for row in rows]), labels)
    return table


def _as_label(text: str) -> str:
    """So that a spreadsheet cannot take it for a formula."""
    return f"'{text}" if text.startswith(FORMULA_OPENINGS) else text


def _plot(path: Path, scores: NDArray, snrs: NDArray, labels: NDArray[np.bool_]) -> None:
    with house_style():
        figure = Figure((5.6, 5), 100, layout="constrained")
        axes = figure.add_subplot(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        axes.set_title(f"{labels.sum()} pulsars and {(~labels).sum()} others")
        if labels.any():
            for name, values, colour in (("Score", scores, BLUE), ("S/N alone", snrs, MUTED)):
                precision, recall = precision_recall(values, labels)
                label = f"{name}, average precision {average_precision(values, labels):.3f}"
                axes.step([0, *recall], [precision[0], *precision], color=colour, label=label)
            tally = Tally.of(scores, labels)
            axes.plot(tally.recall, tally.precision, "o", color=ACCENT, label=f"Accepted, F1 {tally.f1:.3f}")
            axes.legend(loc="lower left")
        with whole_or_not_at_all(path) as unfinished:
            figure.savefig(unfinished, format="png", metadata={"Software": stamp_for(path).decode()})
