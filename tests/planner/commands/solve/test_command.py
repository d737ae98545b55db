import json

import pytest


def test_summary_gives_proof_counts_and_rejections(run, small, saved):
    done = run("solve", saved(small))
    assert done.code == 0
    assert "is proven optimal. It admits 4 of 5 requests and uses 2 of 4 hosts" in done.out
    assert "1 x double (giant)" in done.out
    assert "web-4" in done.out
    assert done.err == ""


def test_json_is_alone_on_standard_output_and_verifies(run, small, saved, tmp_path):
    cloud = saved(small | {"notes": ["topology unknown"]})
    done = run("solve", cloud, "--json", "-o", "out.json")
    assert json.loads(done.out)["objectives"]["host_cost"] == {"value": 2, "bound": 2}
    assert sum('"host": ' in line for line in done.out.splitlines()) == 4
    assert done.err == "warning: topology unknown\n"
    assert (tmp_path / "out.json").read_text() == done.out
    assert run("verify", cloud, "out.json").code == 0


def test_output_file_leaves_room_for_the_summary(run, small, saved, tmp_path):
    assert "Saved in out.json" in run("solve", saved(small), "-o", "out.json").out
    assert json.loads((tmp_path / "out.json").read_text())["status"] == "optimal"


def test_balance_spreads_by_the_weights(run, small, saved):
    options = ["--objective", "balance", "--cpu-weight", "0.6", "--memory-weight", "0.4"]
    result = json.loads(run("solve", saved(small), "--json", *options).out)
    assert result["load_weights"] == {"cpu": 3, "memory": 2}
    assert result["objectives"]["peak_load"]["value"] == pytest.approx(0.6 * 4 / 8 + 0.4 / 8)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--time-limit nan", "time limit"),
        ("--time-limit inf", "time limit"),
        ("--time-limit -1", "time limit"),
        ("--workers 0", "workers"),
        ("--seed -1", "seed"),
        ("--seed 99999999999", "seed"),
        ("--objective speed", "balance"),
        ("--cpu-weight 2", "only to the objective 'balance'"),
        ("--objective balance --cpu-weight nan", "CPU weight"),
        ("--objective balance --memory-weight -1", "memory weight"),
        ("--objective balance --cpu-weight 0 --memory-weight 0", "both be 0"),
        ("-o missing/out.json", "missing/out.json: cannot write it"),
        ("-o .", "folder"),
        ("-o ./cloud.json", "is an input"),
    ],
)
def test_bad_options_are_refused_before_reading(run, saved, options, cause):
    done = run("solve", saved("not an instance"), *options.split())
    assert (done.code, done.out) == (2, "")
    assert cause in done.err


def test_bad_input_names_file_place_and_cause(run, small, saved):
    small["requests"][0]["flavor"] = "hlaf"
    done = run("solve", saved(small), "--json")
    assert (done.code, done.out) == (2, "")
    assert "cloud.json: requests[0].flavor: no flavor is named 'hlaf'; did you mean" in done.err


def test_names_stay_text(run, small, saved):
    small |= {"name": "[/bold]:smile:\x1b[2J", "notes": ["one\ntwo\x07"]}
    small["hosts"][0]["name"] = "[red]h\r"
    out = run("solve", saved(small)).out
    for spelt in (r"[/bold]:smile:\x1b[2J", r"one\ntwo\x07", r"[red]h\r-"):
        assert spelt in out
    assert all(line.isprintable() for line in out.split("\n"))
