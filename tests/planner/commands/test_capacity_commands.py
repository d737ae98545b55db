"""The commands that size a cloud, from the command line."""

import json
import signal

import pytest

from solvers import Budget
from solvers.sizing.evacuation import Evacuator
from solvers.sizing.headroom import HeadroomCounter

TYPE = {"name": "t", "price": 7, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}
YAML = "hosts:\n- {name: t, price: 7, inventories: {VCPU: 8, MEMORY_MB: 8192}}\n"
MIG = "layouts", "example:mig-partitions", "--mix", "notebook=28", "--json"


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.json", json.dumps([TYPE])), ("T.JSON", json.dumps({"hosts": [TYPE]})), ("t.yml", YAML)],
)
def test_an_order_is_priced_from_a_catalogue(run, saved, small, tmp_path, name, text):
    # Four hosts hold 8 halves. 4 are asked for and 7 ordered, so 3 need two more hosts.
    (tmp_path / name).write_text(text)
    (tmp_path / "order.csv").write_text("flavor,count\nhalf,7\n")
    done = run("buy", saved(small), "--catalogue", name, "--orders", "order.csv", "-o", "out.json")
    assert done.code == 0
    assert "At best: 2 hosts for 14, proven cheapest." in done.out
    assert "Left out\n- giant" in done.out
    report = json.loads((tmp_path / "out.json").read_text())
    assert report["scheduler"]["hosts"] == {"t": 2}
    assert len(report["best"]["placements"]) == 11


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--catalogue", "none.json"], "none.json"),
        (["--catalogue", "cloud.json"], "cloud.json"),
        (["--orders", "none.csv"], "none.csv"),
        (["--months", "4"], "months"),
        (["--orders", "cloud.json", "-o", "cloud.json"], "input"),
    ],
)
def test_bad_input_to_buy_is_named(run, saved, small, options, cause):
    done = run("buy", saved(small), *options)
    assert done.code == 2 and cause in done.err


def test_the_advised_instance_admits_what_the_report_says(run, saved):
    # Each of the two mdev cards has 3 small partitions, and room for 7.
    document = json.loads(run("examples", "mig-partitions").out)
    document["hosts"][0]["gpus"][1]["partitions"] = {"1g.10gb": 3}
    done = run("layouts", saved(document), "--mix", "notebook=20", "-o", "advised.json")
    assert "Change 2 cards. No layout admits more" in done.out
    replay = json.loads(run("simulate", "advised.json", "--json").out)
    assert replay["objectives"]["admitted"]["value"] == 14


@pytest.mark.parametrize("mix", ["notebook=x", "notebook=1,notebook=2", "notebok=1"])
def test_a_bad_mix_is_named(run, mix):
    done = run("layouts", "example:mig-partitions", "--mix", mix)
    assert done.code == 2 and "notebook" in done.err


def press_ctrl_c_at(monkeypatch, owner, method):
    """Pressed when the method is called, and heard before the search goes on."""
    original = getattr(owner, method)

    def press(*arguments, **named):
        handler = signal.getsignal(signal.SIGINT)
        with monkeypatch.context() as patch:
            patch.setattr(signal, "signal", lambda *_: None)  # this is not the main thread
            handler()
        return original(*arguments, **named)

    monkeypatch.setattr(owner, method, press)


@pytest.fixture
def ctrl_c(monkeypatch):
    press_ctrl_c_at(monkeypatch, Budget, "part")


def test_ctrl_c_keeps_the_bound_on_capacity(run, saved, small, monkeypatch):
    press_ctrl_c_at(monkeypatch, HeadroomCounter, "count")
    pairs = f"{small['requests'][0]['flavor']}=2"  # One flavor alone is counted with no search.
    done = run("capacity", saved(small), "--mix", pairs, "--json")
    [report] = json.loads(done.out)["flavors"]
    assert done.code == 0 and "interrupted" in done.err
    assert report["fits"] < report["bound"] == 4  # Four hosts hold 4 pairs of halves.
    assert not report["policy_complete"] and report["status"] != "optimal"


def test_ctrl_c_leaves_untried_failures_undecided(run, saved, small, monkeypatch):
    small["hosts"].append(small["hosts"][0] | {"name": "dearer", "count": 1, "cost": 9})
    press_ctrl_c_at(monkeypatch, Evacuator, "replay")
    done = run("failures", saved(small), "--json")
    report = json.loads(done.out)
    assert done.code == 3 and "interrupted" in done.err
    assert report["survives"] is None and 0 < report["untried"] < report["cases"]


def test_ctrl_c_keeps_the_purchase_found_so_far(run, saved, small, ctrl_c):
    small["requests"][0]["count"] = 9
    done = run("buy", saved(small), "--json")
    report = json.loads(done.out)
    assert done.code == 0 and "interrupted" in done.err
    assert report["best"]["hosts"] == {"h": 1}
    assert report["scheduler"]["status"] == "unknown"


def test_ctrl_c_keeps_the_layouts_found_so_far(run, ctrl_c):
    done = run(*MIG)
    assert done.code == 0 and "interrupted" in done.err
    report = json.loads(done.out)
    assert len(report["advised"]["placements"]) >= len(report["today"]["placements"]) > 0


@pytest.mark.parametrize(
    "command", [MIG, ("buy", "example:edge-site", "--survive-failure", "--json")]
)
def test_no_time_gives_an_answer_without_a_proof(run, command):
    done = run(*command, "--time-limit", 1e-9)
    report = json.loads(done.out)
    assert report.get("best", report)["status"] in ("feasible", "unknown")
