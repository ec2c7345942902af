import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from gpbench import scores
from gpbench.running import runner
from gpbench.storage import files
from gpbench.thesis import claims, reported


@pytest.mark.parametrize(("extent", "laplace", "ep"), [(2, 24.01, 26.20), (30, 27.635, 28.35)])
def test_the_replay_gives_the_reported_mean_ranks(cli, extent, laplace, ep):
    printed = json.loads(cli(f"run sbc-gpc --range {extent} --smoke --json")[1])["as_printed"]
    assert (printed["laplace"]["mean_rank"], printed["ep"]["mean_rank"]) == pytest.approx((laplace, ep))


def test_smoke_runs_give_no_verdicts(cli):
    assert cli("run concrete --smoke")[0] == cli("report --smoke")[0] == 0
    assert "claims</h2>" not in Path("results/smoke/report.html").read_text(encoding="utf-8")


def test_verify_reruns_stale_results_and_fails_on_drift(cli, monkeypatch):
    monkeypatch.setattr(reported, "RUNS", {"sbc-gpr": ("sbc-gpr", {})})
    status, out, _ = cli("verify --json --jobs 1")
    assert (status, [(c["number"], c["verdict"]) for c in json.loads(out)["claims"]]) == (0, [(10, "holds")])

    run = runner.Run.of("sbc-gpr", {})
    out = Path("results")
    assert runner.is_current(run, out)
    with monkeypatch.context() as patch:
        patch.setattr(files, "package_hash", lambda *_: "other code")
        assert not runner.is_current(run, out)
    shutil.copy(out / "sbc-gpr/default/manifest.json", out / "sbc-gpr/default/metrics.json")
    assert not runner.is_current(run, out)

    monkeypatch.setattr(reported, "NUMBERS", [replace(number, reported=24.7) for number in reported.NUMBERS])
    status, _, err = cli("verify --jobs 1")
    assert (status, "Drifted: sbc-gpr exact mean_rank" in err) == (1, True)


@pytest.mark.parametrize(
    ("low", "high", "verdict"), [(0.5, 0.7, "holds"), (0.7, 0.9, "inconclusive"), (0.9, 1.1, "doesn't hold")]
)
def test_a_verdict_follows_the_metrics(low, high, verdict):
    found = {"concrete": {"comparisons": {"rmse_ratio": {"estimate": low, "low": low, "high": high}}}}
    assert claims.CLAIMS[2].judge(found)["verdict"] == verdict


@pytest.mark.parametrize(
    ("mean_ratio", "sd_ratio", "verdict"),
    [
        ((1.2, 1.3), (0.7, 0.8), "holds"),
        ((1.2, 1.3), (0.8, 1.0), "inconclusive"),
        ((1.0, 1.3), (0.9, 1.0), "doesn't hold"),
    ],
)
def test_a_claim_is_as_weak_as_its_weakest_condition(mean_ratio, sd_ratio, verdict):
    ends = {"mean_ratio": mean_ratio, "sd_ratio": sd_ratio}
    comparisons = {key: {"estimate": low, "low": low, "high": high} for key, (low, high) in ends.items()}
    assert claims.CLAIMS[8].judge({"variance-maps": {"comparisons": comparisons}})["verdict"] == verdict


@pytest.mark.parametrize(
    ("as_printed", "reason", "status"),
    [(5.684, "", "reproduced"), (5.686, "", "DRIFTED"), (None, "", "DRIFTED"), (5.9, "it diverges", "not reproduced")],
)
def test_a_number_reproduces_if_it_rounds_to_the_reported_one(as_printed, reason, status):
    number = reported.Number("concrete", "gp", "rmse", 5.68, digits=2, reason=reason)
    assert number.check({"as_printed": {"gp": {"rmse": as_printed}}, "models": {}})["status"] == status


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_match_scikit_learn(classes, rng):
    y, p = rng.integers(0, classes, 80), np.repeat(rng.dirichlet(np.ones(classes), 40), 2, axis=0)
    ours = scores.classification(y, p)
    assert ours["auc"] == pytest.approx(metrics.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr"))
    assert ours["log_loss"] == pytest.approx(metrics.log_loss(y, p))
