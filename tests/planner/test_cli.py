import json
import tomllib

import pytest

import planner
from tests.paths import ROOT


def packing(*hosts):
    return {"placements": [{"request": f"web-{n}", "host": h} for n, h in enumerate(hosts, 1)]}


def test_version_is_the_projects(run):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert run("--version").out == f"planner {project['project']['version']}\n"


def test_verify_accepts_a_full_host(run, small, saved):
    done = run("verify", saved(small), saved(packing("h-1", "h-1"), "result.json"))
    assert (done.code, done.out) == (0, "Valid: admitted value 2, soft misses 0, host cost 1.\n")


def test_verify_names_the_guest_that_overfills_it(run, small, saved):
    files = saved(small), saved(packing("h-1", "h-1", "h-1"), "result.json")
    done = run("verify", *files)
    assert done.code == 1
    assert "web-3" in done.out
    assert "VCPU" in done.out
    done = run("verify", *files, "--json")
    assert (done.code, json.loads(done.out)["valid"]) == (1, False)


def test_verify_tells_bad_input_from_a_bad_packing(run, small, saved):
    done = run("verify", saved(small), "absent.json")
    assert done.code == 2
    assert "absent.json: cannot read it" in done.err


def test_schema_describes_an_instance(run):
    schema = json.loads(run("schema").out)
    assert schema["required"] == ["hosts"]
    assert "$schema" in schema["properties"]


def test_every_listed_example_prints_and_loads(run):
    names = [entry["name"] for entry in json.loads(run("examples", "--json").out)["examples"]]
    assert "edge-site" in names
    listing = run("examples").out
    for name in names:
        assert name in listing
        cloud = planner.load(json.loads(run("examples", name).out))
        assert cloud.requests or cloud.servers


def test_a_misspelt_example_suggests_the_near_one(run):
    done = run("examples", "edge-sight")
    assert done.code == 2
    assert "did you mean 'edge-site'" in done.err


def test_generate_follows_size_and_seed(run):
    sizes = ("generate", "--hosts", 7, "--requests", 30)
    first, again, other = (json.loads(run(*sizes, "--seed", seed).out) for seed in (1, 1, 2))
    assert first == again == planner.generate(7, seed=1, requests=30)
    assert first["requests"] != other["requests"]
    cloud = planner.load(first)
    assert (len(cloud.hosts), len(cloud.requests)) == (7, 30)


def test_generate_has_the_same_defaults_as_the_api(run):
    assert json.loads(run("generate", "--hosts", 5).out) == planner.generate(5)


@pytest.mark.parametrize("options", ["--hosts -1", "--load nan", "--load 1 --requests 5"])
def test_generate_refuses_bad_sizes(run, options):
    done = run("generate", *options.split())
    assert (done.code, done.out) == (2, "")


def test_import_writes_an_instance_but_never_over_its_source(run, tmp_path):
    (tmp_path / "bins.vbp").write_text("2\n10 10\n2\n6 2 2\n4 8 2\n")
    assert run("import", "vbp", "bins.vbp", "-o", "bins.vbp").code == 2
    done = run("import", "vbp", "bins.vbp", "-o", "bins.json")
    assert (done.code, done.out) == (0, "")
    assert len(planner.load(tmp_path / "bins.json").requests) == 4
