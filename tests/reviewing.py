"""A small store to review, and a browser to review it in."""

import math
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from selenium import webdriver
from test_results import make_pulse

from pulsesift.formats.folded import write_fold
from pulsesift.pulsars.inputs import prepare
from pulsesift.results.folded import Folded
from pulsesift.results.ranking import Screened
from pulsesift.results.store import open_store
from pulsesift.results.store.bursts import Searched, add_stream
from pulsesift.results.store.pulsars import add_candidate
from pulsesift.simulate.folds import random_candidate

MARKUP = "<img src=x onerror=alert(1)>&amp;"
BURSTS = 30
"""Burst n has id n, DM 10 n and S/N 50 - n, and comes at n seconds. Two rejected proposals follow."""


def fill_store(folder):
    """The folded candidates are: stored views, a file, a file that has gone, and ours without views."""
    data = folder / f"{MARKUP}.fil"
    data.touch()
    first = make_pulse(data)
    observation, bare = replace(first.observation, source=f"J{MARKUP}"), replace(first.candidate, views=None)
    pulses = [
        replace(first, dm=10 * n, snr=50 - n, toa_s=n, mjd=60000 + n / 86400, score=0.6 + n / 100)
        for n in range(1, BURSTS + 3)
    ]
    pulses[1] = replace(pulses[1], known=MARKUP)
    pulses[2] = replace(pulses[2], file=folder / os.fsdecode(b"gone_100%_\xe9.fil"))
    pulses[3:] = [replace(pulse, candidate=bare) for pulse in pulses[3:]]
    pulses[BURSTS:] = replace(pulses[-2], rejection="faint"), replace(pulses[-1], rejection=MARKUP)
    fold = random_candidate(np.random.default_rng(0), "pulsar", 30)
    write_fold(folder / "kept.npz", fold)
    numbers = 0, fold.period_s, fold.dm, prepare(fold).snr, 0.9, *[0.9] * 5
    with open_store(folder) as store:
        names = "command", "settings", "model_name", "model_sha256", "version"
        run = store.insert("runs", dict.fromkeys(names, ""))

        def add_input(kind, signature, place):
            rest = dict.fromkeys(("path", "files", "warnings"), "[]")
            return store.insert("inputs", dict(kind=kind, signature=signature, run=run, place=place, **rest))

        searched = Searched((str(data),), observation, (), ())
        add_stream(store, add_input("bursts", "now", 0), searched, pulses)
        add_stream(store, add_input("bursts", "an earlier run's", None), searched, [first])
        folds = add_input("pulsars", "folds", 0)
        add_candidate(store, folds, Screened(None, *numbers), fold)
        for name in ("kept.npz", "gone.npz"):
            add_candidate(store, folds, Screened(folder / name, *numbers))
        ours = Folded(data, *numbers, *[math.nan] * 10, "", "")
        add_candidate(store, folds, replace(ours, score=0.1))
    return folder


def saved_labels(folder, kind="bursts"):
    with open_store(folder, writes=False) as store:
        return dict(map(tuple, store.db.execute(f"SELECT id, label FROM {kind} WHERE label IS NOT NULL")))


def start_chromium(profile: Path):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update disable-dev-shm-usage window-size=1000,800"
    # Chromium refuses to start its sandbox as root.
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in (*flags.split(), f"user-data-dir={profile}"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))
