import http.client
import io
import json
import signal
import socket
import subprocess
import sys
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from PIL import Image
from reviewing import BURSTS, MARKUP, fill_store, saved_labels
from searching import run

from pulsesift.results.store import open_store
from pulsesift.review import selection, server
from pulsesift.review.kinds import KINDS
from pulsesift.review.server import serving


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """For the tests that change nothing."""
    with serving(fill_store(tmp_path_factory.mktemp("review"))) as review:
        yield review.address


def ask(address, path="", method="GET", body=None, **headers):
    url = urlsplit(address)
    connection = http.client.HTTPConnection(url.netloc)
    connection.request(method, url.path + path, body, {"Content-Type": "application/json", **headers})
    with connection.getresponse() as response:
        return response.status, response.read()


def put(address, id_, label, **headers):
    return ask(address, f"bursts/{id_}/label", "PUT", json.dumps(label), **headers)


def listed(address, kind="bursts", **filters):
    status, body = ask(address, f"{kind}?{urlencode(filters)}")
    assert status == 200, body
    return np.frombuffer(body).reshape(len(selection.COLUMNS), -1)[0].tolist()


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ({}, range(1, BURSTS + 1)),
        ({"show": "all", "snr_min": ""}, range(1, BURSTS + 3)),
        ({"show": "rejected"}, [31, 32]),
        ({"show": "reason:faint"}, [31]),
        ({"dm_min": " 20", "dm_max": "4e1"}, [2, 3, 4]),
        ({"snr_min": 47, "order": "Score"}, [3, 2, 1]),
        ({"score_min": 0.885}, [29, 30]),
        ({"across_max": 60000 + 2.5 / 86400}, [1, 2]),
        ({"known": "yes"}, [2]),
        ({"text": " GONE_100% "}, [3]),
        ({"text": "' OR 1 --"}, []),
        ({"kind": "pulsars"}, [1, 2, 3]),
        ({"kind": "pulsars", "show": "rejected"}, [4]),
    ],
)
def test_filters_choose_among_the_latest_run(page, filters, ids):
    assert listed(page, **filters) == list(ids)


@pytest.mark.parametrize("kind", KINDS)
def test_every_order_keeps_the_same_candidates(page, kind):
    for order in KINDS[kind].orders:
        assert sorted(listed(page, kind, order=order)) == listed(page, kind)


@pytest.mark.parametrize("query", ["dm_min=1,5", "snr_min=nan", "order=id;", "label=maybe", "colour=red"])
def test_a_bad_filter_is_named(page, query):
    status, body = ask(page, f"bursts?{query}")
    assert status == 422 and query.split("=")[0] in body.decode()


def test_a_list_that_is_cut_short_tells_its_whole_length(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MOST_LISTED", 4)
    with open_store(fill_store(tmp_path)) as store:
        table, total = selection.select(store, KINDS["bursts"], {})
    assert (table[:, 0].tolist(), total) == ([1, 2, 3, 4], BURSTS)


@pytest.mark.parametrize(("kind", "id_"), [("bursts", 3), ("pulsars", 1), ("pulsars", 2)])
def test_plots_are_drawn_on_demand_with_panels_where_thumbnails_are_cut(page, kind, id_):
    grey = np.asarray(Image.open(io.BytesIO(ask(page, f"{kind}/{id_}/plot")[1])).convert("L"))
    for left, top, width, height in KINDS[kind].crops:
        assert grey[[top, top + height], left : left + width].max() < 90
        assert grey[top : top + height, [left, left + width]].max() < 90
        assert grey[top + 3 : top + height - 3, left + 3 : left + width - 3].std() > 5


@pytest.mark.parametrize(
    ("which", "words"),
    [("bursts/31", "no views"), ("pulsars/3", "gone"), ("pulsars/4", "no views"), ("bursts/99", "no longer")],
)
def test_a_missing_plot_says_why(page, which, words):
    status, body = ask(page, f"{which}/plot")
    assert status == 422 and words in body.decode()


def test_a_damaged_record_spoils_only_its_own_plot(tmp_path):
    with open_store(fill_store(tmp_path)) as store:
        store.db.execute("UPDATE burst_views SET packed = x'00' WHERE id = 1")
    with serving(tmp_path) as review:
        assert b"damaged" in ask(review.address, "bursts/1/plot")[1]
        cards = json.loads(ask(review.address, "bursts/cards?id=1&id=3")[1])
    assert [card["is_gone"] for card in cards] == [False, True]
    assert dict(cards[0]["names"])["Target"] == f"J{MARKUP}"
    assert cards[1]["file"].endswith("gone_100%_\N{REPLACEMENT CHARACTER}.fil")


def test_labels_are_on_disk_at_once_and_bad_ones_change_nothing(tmp_path):
    with serving(fill_store(tmp_path)) as review:
        page = review.address
        assert json.loads(put(page, 2, "real")[1]) == {"before": None}
        assert json.loads(put(page, 2, "noise")[1]) == {"before": "real"}
        assert [put(page, *bad)[0] for bad in ((2, "maybe"), (2, ["real"]), (99, "real"))] == [422] * 3
        assert saved_labels(tmp_path) == {2: "noise"}
        assert listed(page, label="noise") == [2] and 2 not in listed(page, label="none")
        put(page, 2, None)
        assert saved_labels(tmp_path) == {}


def test_only_the_page_itself_may_label(tmp_path):
    with serving(fill_store(tmp_path)) as review:
        page, root = review.address, f"http://127.0.0.1:{review.port}/"
        for headers in (
            {"Host": "example.test"},
            {"Host": "localhost.example.test:80"},
            {"Origin": "http://example.test"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ):
            assert put(page, 1, "real", **headers)[0] == ask(page, "about", **headers)[0] == 403
        for address in (root, f"{root}{'0' * 32}/", f"{root}%C3%A9/"):
            assert put(address, 1, "real")[0] == ask(address)[0] == 403
        assert saved_labels(tmp_path) == {}
        # As through a tunnel that ends on another port.
        assert put(page, 1, "real", Host="localhost:9000", Origin="http://localhost:9000")[0] == 200


def test_a_review_labels_beside_a_run_and_only_reads_what_it_may_not_write(tmp_path, monkeypatch):
    with open_store(fill_store(tmp_path)), serving(tmp_path) as review:
        assert put(review.address, 2, "real")[0] == 200
    monkeypatch.setattr(server.os, "access", lambda *_: False)
    with serving(tmp_path) as review:
        assert b"may not write" in put(review.address, 1, "real")[1]
        assert len(listed(review.address)) == BURSTS
    assert saved_labels(tmp_path) == {2: "real"}


def test_the_command_refuses_in_one_line(tmp_path):
    result = run("review", tmp_path)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "holds no results.sqlite" in result.stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("review", fill_store(tmp_path), "--port", taken.getsockname()[1])
    assert result.exit_code == 1 and result.stderr.count("\n") == 1 and "choose another" in result.stderr


def test_the_command_serves_on_loopback_until_interrupted(tmp_path):
    command = [sys.executable, "-m", "pulsesift", "review", fill_store(tmp_path)]
    # A test runner in the background passes on an ignored SIGINT.
    interruptible = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=interruptible) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:") and put(address, 1, "real")[0] == 200
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, saved_labels(tmp_path)) == (0, {1: "real"})
