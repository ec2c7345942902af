"""The real ucimlrepo against a server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import ucimlrepo.fetch

from gpbench import datasets
from gpbench.tables import uci

TABLES = {
    "165": datasets.load("concrete").rename(columns={"compressive_strength": "Concrete compressive strength"}),
    "17": datasets.load("breast-cancer").rename(columns={"diagnosis": "Diagnosis"}),
}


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
        roles = [{"name": name, "role": "Feature"} for name in features] + [{"name": target, "role": "Target"}]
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
