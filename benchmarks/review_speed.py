"""Time the review page in Chromium, from a key or a choice to the next frame that shows its result.

    python benchmarks/review_speed.py [CANDIDATES]

The store is synthetic: 100,000 bursts in 1,000 files, and as many folded candidates. Only the best 300 bursts
have views.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tables

from pulsesift.results.store import open_store
from pulsesift.review.server import serving

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from reviewing import fill_store, start_chromium

_FILES, _WITH_VIEWS, _REPEATS = 1000, 300, 3
_TIMER = """
const $ = (selector) => document.querySelector(selector), finish = arguments[0], start = performance.now();
const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
const choose = (name, value) => {
  $(`[name=${name}]`).value = value;
  $("[name=order]").dispatchEvent(new Event("change", {bubbles: true}));
};
const all = (selector, test) => [...document.querySelectorAll(selector)].every(test);
const listed = () => $("main").ariaBusy === "false", progress = $("#progress").textContent;
%s;
const stop = () => finish(performance.now() - start);
const poll = () => requestAnimationFrame(() => (%s) ? setTimeout(stop) : poll());
poll();
"""
_DRAWN = "all('.thumbnail', (thumbnail) => thumbnail.children.length)"
_STEPS = (
    ("Next candidate, with its plot", "press('ArrowRight')", "$('#plot img')?.complete"),
    ("A label, until it is on disk", "press('1')", "$('#progress').textContent !== progress"),
    ("Next page, with its thumbnails", "press('PageDown')", _DRAWN),
    ("A filter that keeps a tenth, with the overview", "choose('dm_min', 1500)", "listed()"),
    ("A name that one file has", "$('#filters').reset(); choose('text', '0500')", "listed()"),
    ("All bursts, with the overview", "press('c')", "listed()"),
    ("All bursts by DM", "choose('order', 'DM')", "listed()"),
    ("All of the other kind", "press('t')", "listed()"),
)


def grow(folder, count):
    """Add copies of the first burst and fold with other numbers."""
    rng = np.random.default_rng(0)
    snrs = 7 + 3 * rng.pareto(1.5, count)
    faintest_with_views = np.sort(snrs)[-_WITH_VIEWS:][0]
    dms, shares = np.exp(rng.uniform(np.log(3), np.log(3000), count)), np.sort(rng.random(count))
    with open_store(fill_store(folder)) as store:
        db = store.db
        burst, fold, stream = (
            {**db.execute(f"SELECT * FROM {table}").fetchone(), "id": None}
            for table in ("bursts", "pulsars", "inputs")
        )
        details = dict(db.execute("SELECT * FROM input_details").fetchone())
        streams = [store.insert("inputs", stream | {"signature": str(n), "place": n}) for n in range(_FILES)]
        for input_id in streams:
            store.insert("input_details", details | {"id": input_id})
        for snr, dm, share in zip(snrs, dms, shares, strict=True):
            file = int(share * _FILES)
            common = {"snr": snr, "dm": dm, "file": f"survey/pointing_{file:04d}.fil"}
            id_ = store.insert("bursts", burst | common | {"input": streams[file], "mjd": 60000 + 30 * share})
            for table in ("burst_details", "burst_views") if snr >= faintest_with_views else ():
                db.execute(f"INSERT INTO {table} SELECT ?, packed FROM {table} WHERE id = 1", [id_])
            store.insert("pulsars", fold | common | {"period_s": 10 ** (4 * share - 3)})
    return folder


def settle():
    """Wait until the page has fetched ahead, as it does while a person looks."""
    before = -1.0
    while time.process_time() - before > 0.01:
        before = time.process_time()
        time.sleep(0.4)


def main(count, scratch):
    with start_chromium(scratch / "profile") as browser, serving(grow(scratch, count)) as review:

        def timed(action, until):
            """Milliseconds on the clock, and of the server's processor time until the page is at rest."""
            start = time.process_time()
            waited_ms = browser.execute_async_script(_TIMER % (action, until))
            settle()
            return waited_ms, 1e3 * (time.process_time() - start)

        browser.set_window_size(1440, 960)
        tables.header("Step", "Wait, ms", "Server's processor time, ms")
        browser.get(review.address)
        browser.execute_async_script(_TIMER % ("", "$('#plot img')"))
        opening_ms = browser.execute_script("return performance.now()")
        tables.row("Open the page, to the first plot", f"{opening_ms:.0f}", "")
        settle()
        for name, action, until in _STEPS:
            medians = np.median([timed(action, until) for _ in range(_REPEATS)], axis=0)
            tables.row(name, *(f"{ms:.0f}" for ms in medians))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000, Path(temporary))
