"""The real ucimlrepo against a server on loopback."""

import json
import re
import ssl
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
import ucimlrepo.fetch

from gpbench import datasets
from gpbench.tables import uci
from gpbench.tables.reading import Layout, open_table

TABLES = {
    "165": datasets.load("concrete").rename(columns={"compressive_strength": "Concrete compressive strength"}),
    "17": datasets.load("breast-cancer").rename(columns={"diagnosis": "Diagnosis"}),
    "189": pd.DataFrame(
        [[row // 4, row % 5, row % 7, row % 3, row / 8] for row in range(60)],
        columns=["subject#", "jitter", "jitter", "ward", "score"],
    ),
}
TABLES["17"].insert(0, "ID", range(569))
ROLES = {"ID": "ID", "subject#": "ID", "ward": "Other"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        stage, number = "csv" if self.path.startswith("/csv") else "about", self.path.rpartition("=")[2]
        self.server.requests += 1
        fault, body = self.server.faults.get(stage), self.reply(stage, number).encode()
        if fault == "stall":
            self.server.finished.wait(20)
            return
        body = fault if isinstance(fault, bytes) else body
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "drop" else body)

    def reply(self, stage, number):
        if number not in TABLES:
            return json.dumps({"status": 404, "message": "Dataset not found"})
        if stage == "csv":
            return TABLES[number].to_csv(index=False)
        *features, target = TABLES[number]
        roles = [{"name": name, "role": ROLES.get(name, "Feature")} for name in features]
        roles.append({"name": target, "role": "Target"})
        url = f"http://127.0.0.1:{self.server.server_port}/csv?id={number}"
        about = {"uci_id": int(number), "name": "A table", "data_url": url, "variables": roles}
        return json.dumps({"status": 200, "data": about | {"additional_info": None, "intro_paper": None}})

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults, server.requests, server.finished = {}, 0, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(ucimlrepo.fetch, "API_BASE_URL", f"http://127.0.0.1:{server.server_port}/api")
        monkeypatch.setattr(uci.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "*")
        yield server
        server.finished.set()
        server.shutdown()


def test_a_table_is_fetched_once_and_a_damaged_cache_is_mended(cli, server):
    def scores(data):
        return json.loads(cli(f"compare {data} --models linear --jobs 1 --json")[1])["models"]["linear"]["rmse"]

    assert scores("uci:165") == scores("UCI:165") == scores("concrete")
    assert server.requests == 2
    Path("cache/uci-165.json").write_text('{"csv"')
    assert (scores("uci:165"), server.requests) == (scores("concrete"), 4)


@pytest.mark.parametrize("name", ["concrete", "breast-cancer"])
def test_the_live_copy_gives_the_embedded_copy_s_results(cli, server, name):
    live, embedded = (json.loads(cli(f"run {name} --smoke --json --source {s}")[1]) for s in ("uci", "embedded"))
    assert server.requests == 2
    for model, metrics in embedded["models"].items():
        assert live["models"][model] == pytest.approx(metrics, rel=1e-4)


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({"about": "stall"}, "within 0.5 seconds"),
        ({"csv": "stall"}, "within 0.5 seconds"),
        ({"about": 503}, "answered 503"),
        ({"csv": 500}, "answered 500"),
        ({"about": b"<html>Sign in</html>"}, "login page"),
        ({"about": "drop"}, "dropped"),
        ({"csv": "drop"}, "dropped"),
        ({"csv": b""}, "broken"),
        ({"csv": b"other,names\n1,2\n"}, "metadata"),
        ({"about": b'{"status": 200, "data": {}}'}, "metadata"),
        ({"csv": b"<html>\nSign in</html>"}, "broken"),
    ],
)
def test_a_failure_names_its_true_cause_and_is_not_cached(cli, server, monkeypatch, faults, words):
    server.faults = faults
    monkeypatch.setattr(uci, "DEADLINE", 0.5 if "stall" in faults.values() else 20)
    status, _, err = cli("compare uci:165")
    assert (status, words in err, err.count("\n"), Path("cache").exists()) == (1, True, 1, False), err


def test_a_wrong_id_is_told_from_a_dead_server(cli, server):
    status, _, err = cli("compare uci:99999")
    assert (status, "no data set 99999" in err) == (2, True)
    server.shutdown()
    server.socket.close()
    assert "no connection" in cli("compare uci:165")[2]


def test_ids_and_other_columns_are_kept_even_over_a_cache_that_lacks_them(server, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/uci-189.json").write_text('{"columns": {"jitter": [1], "score": [2]}, "targets": ["score"]}')
    for _ in ("downloaded", "cached"):
        table = open_table("uci:189", Layout())
        assert (table.ids, table.others, table.targets) == (["subject#"], ["ward"], ["score"])
        assert table.whole().to_numpy().tolist() == TABLES["189"].to_numpy().tolist()
    assert server.requests == 2


def test_repeated_subjects_are_the_groups(cli, server):
    status, out, err = cli("compare uci:189 --models linear --jobs 1")
    assert status == 0, err
    assert re.search(r"'subject#' repeats.*group", " ".join((out + err).split()))


@pytest.mark.parametrize("stage", ["/api", "/csv"])
def test_a_certificate_that_fails_is_named(cli, server, monkeypatch, stage):
    urlopen = urllib.request.urlopen

    def distrusting(request, **options):
        if stage in (request if isinstance(request, str) else request.full_url):
            raise urllib.error.URLError(ssl.SSLCertVerificationError("unable to get local issuer"))
        return urlopen(request, **options)

    monkeypatch.setattr(urllib.request, "urlopen", distrusting)
    status, _, err = cli("compare uci:165")
    assert (status, "certificate can't be verified" in err) == (1, True), err
