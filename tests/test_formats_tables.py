"""Every kind of list that users type or save reads the same however it was saved, or says why not."""

import re
from contextlib import suppress
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from refusing import refusal
from test_formats_ephemerides import saved

from pulsesift.errors import InputError
from pulsesift.formats.bad_frequencies import read_bad_frequencies
from pulsesift.formats.catalogue import read_catalogue
from pulsesift.formats.ephemerides import read_candidates
from pulsesift.formats.labels import read_labels
from pulsesift.formats.pulse_lists import read_pulse_list


def labels(path):
    errors = []
    rows = [(row.file.name, row.is_pulsar) for row in read_labels(path, errors)]
    if errors:
        raise errors[0]
    return rows


def sources(path):
    catalogue = read_catalogue(path)
    return list(zip(catalogue.names, catalogue.sources[["dm", "period_s"]].tolist(), strict=True))


def pulses(path):
    return [(row.time, row.dm, row.width, row.snr) for row in read_pulse_list(path)]


def spins(path):
    return [astuple(listed)[:2] for listed in read_candidates(path)]


KINDS = {
    "labels": (labels, "file,label\na.pfd,pulsar\nb.pfd,0", [("a.pfd", True), ("b.pfd", False)]),
    "catalogue": (sources, "name,dm,p0\nA,26.5,1.004\nB,3,2", [("A", (26.5, 1.004)), ("B", (3, 2))]),
    "birds": (read_bad_frequencies, "freq,width\n50,0.5\n60,1", [(49.75, 50.25), (59.5, 60.5)]),
    "your": (pulses, "stime,dm,width,snr\n1.5,60,3,9\n2,70,4,8", [(1.5, 60, 3, 9), (2, 70, 4, 8)]),
    "heimdall": (pulses, "9.5,1900,1.9,3,0,60,1,1896,1904", [(1.9, 60, 3, 9.5)]),
    "presto": (pulses, "60,9.5,1.9,1900,8\n60,7,2,2000,1", [(1.9, 60, 8, 9.5), (2, 60, 1, 7)]),
    "transientx": (pulses, "cfbf00000,1,60000.5,60,2.5,9,1500,1000,a.png,1,a.fil", [(60000.5, 60, 2.5, 9)]),
    "pulsarx": (spins, "id,dm,acc,f0,f1,s/n\n1,60,0,50.25,-3e-6,9", [(50.25, -3e-6)]),
    "par": (spins, "PSRJ,J0000+00\nF0,50.25\nF1,-3e-16\nPEPOCH,55000", [(50.25, -3e-16)]),
}


def each_line(text, change):
    return "\n".join(map(change, text.split("\n")))


SAVINGS = {
    "commas": lambda text: text,
    "commas and spaces": lambda text: text.replace(",", ", "),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "pairs of tabs": lambda text: text.replace(",", "\t\t"),
    "indented": lambda text: each_line(text, lambda line: "\t" + line.replace(",", "   ")),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
    "capitals": lambda text: re.sub(r"^.*", lambda first: first[0].upper(), text),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: each_line(text, lambda line: f"{line},\n\n,,\n  "),
    "title": lambda text: f"Night of 2024-01-02, beam 3\n\n{text}",
    "comment": lambda text: f"{text}\n# that is all, I think",
    "code fence": lambda text: f"```csv\n{text}\n```",
    "sums": lambda text: f"{text}\nTotal,1,2",
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_saving_reads_the_same(tmp_path, kind):
    read, text, expected = KINDS[kind]
    results = {name: read(saved(tmp_path, change(text))) for name, change in SAVINGS.items()}
    assert results == dict.fromkeys(SAVINGS, expected)


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (sources, "name,dm,period\n,-,(ms)\nA,3,250", [("A", (3, 0.25))]),
        (sources, "\tname\tdm\tp0\n0\tA\t3\t2", [("A", (3, 2))]),
        (sources, "name\tdm\tp0\t\tnotes\nA\t3\t2\t\t\nB\t3\t2\t\tbright", [("A", (3, 2)), ("B", (3, 2))]),
        (sources, "name\terr\tdm\tp0\t\tnotes\nA\t\t3\t2\t\t", [("A", (3, 2))]),
        (sources, "name\t\tdm\tp0\nA\t\t3\t2\nLONGER_NAME\t3\t2", [("A", (3, 2)), ("LONGER_NAME", (3, 2))]),
        (read_bad_frequencies, "freq\twidth\tharmonics\n50\t\t2", [(50, 50), (100, 100)]),
        (sources, "| name | dm | p0 |\n|---|---|---|\n| A | 3 | 2 |", [("A", (3, 2))]),
        (sources, "name,ra,dec,dm,p0\nA,5.5,2,3,2\nB,50,2,3,2", [("A", (3, 2)), ("B", (3, 2))]),
        (sources, 'name,dm,p0,notes\nA,3,2,"a\n"\nB,3,2,"b"', [("A", (3, 2)), ("B", (3, 2))]),
        (sources, "psrj J0400+50\ndm 3\np0 2\n@", [("J0400+50", (3, 2))]),
        (read_bad_frequencies, "Name,Width (Hz),Frequency (Hz)\nmains,1,50", [(49.5, 50.5)]),
        (read_bad_frequencies, "frequency power\n50 12.5", [(50, 50)]),
        (read_bad_frequencies, "freq_hz,harmonics\n50,2", [(50, 50), (100, 100)]),
        (spins, "f1,f0,notes,acc,dm\n1e-9,50,good,0,60", [(50, 1e-9)]),
        (spins, "f0 = 50\nF1=1e-15\npepoch: 55000", [(50, 1e-15)]),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_headings_are_heeded(tmp_path, read, text, expected):
    assert read(saved(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (pulses, "#DIV/0! 1900 1.9 3 0 60 1 1896 1904", "line 1: the S/N is '#DIV/0!'"),
        (pulses, "60 9 1e308 1 1", "line 1: holds a number over"),
        (spins, "l 60 0 50 0 9\n2 60 0 50 0 9", "line 1: the id is 'l'"),
        (read_bad_frequencies, "mains 50 Hz\n60", "line 1: the frequency is 'mains'"),
        (sources, "name\tdm\nA\t1,557", "line 2: '1,557' may have decimals or thousands"),
        (sources, "name;dm\nA;1.557\nB;26,5", "line 2: '1.557' may have decimals or thousands"),
        (sources, "name dm period\nFRB 121102 557", "line 2: DM is 121102"),
        (sources, "name dm period\n(cm^-3 pc) (ms)\nA 3 250", "line 2: put the period's unit"),
        (sources, "name\t\tdm\tp0\nLONGER_NAME\t3", "line 2: its cells do not line up"),
        (sources, "name,dm,period_us\nA,3,250", "'period_us' has a unit"),
        (sources, "name,p0,p1\nA,1,4.2", "line 2: P1 is 4.2"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_what_could_be_misread_is_refused(tmp_path, read, text, cause):
    assert cause in refusal(read, saved(tmp_path, text))


def test_labels_find_files_with_odd_names(tmp_path):
    (tmp_path / "rfi").mkdir()
    files = [saved(tmp_path, "", name) for name in ("#1.pfd", "rfi/a.pfd", "total 1.pfd")]
    table = saved(tmp_path, "file,label\n#1.pfd,1\n#gone.pfd,1\nrfi\\a.pfd,0,a note\ntotal 1.pfd,0")
    assert [row.file for row in read_labels(table, [])] == files


JUNK = ["", "-1", "1e308", "1e-320", "9" * 400, "nan", "#", '"', "\n", "\t", ";", "|", "²", "(ms)", "1,5"]


@given(st.integers(0, 10**4), st.sampled_from(JUNK), st.sampled_from(list(SAVINGS)))
def test_any_cell_changed_gives_finite_values_or_an_input_error(tmp_path_factory, place, junk, saving):
    for read, text, _ in KINDS.values():
        cells = re.split(r"([,\n])", text)
        cells[place % len(cells)] = junk
        path = saved(tmp_path_factory.getbasetemp(), SAVINGS[saving]("".join(cells)))
        with suppress(InputError):
            assert "inf" not in repr(read(path))
