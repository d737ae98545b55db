"""`--policy FILE.py:NAME`."""

import json
from pathlib import Path

import cloudpickle
import pytest

import planner

CODE = """
import pathlib
import planner

pathlib.Path("ran").touch()
print("noise")
last = planner.ScoringPolicy("last", lambda request, hosts: [1, 2, 3, 4])
third = planner.Weigher(lambda view, request: view.host.name == "h-3", multiplier=100)
number = 3
"""


@pytest.fixture
def cloud(run, saved, small):
    Path("c++").mkdir()
    for file in "own.py", "c++/own.py":
        Path(file).write_text(CODE)
    return saved(small)


@pytest.mark.parametrize(
    ("policy", "first"),
    [
        ("own.py:last", "h-4"),
        ("own.py:third", "h-3"),
        ("nova-pack+c++/own.py:third", "h-3"),
        ("own.py:third:max_attempts=1", "h-3"),
    ],
)
def test_it_loads_without_packaging(run, cloud, policy, first):
    result = json.loads(run("simulate", cloud, "--policy", policy, "--json").out)
    assert (result["policy"], result["placements"][0]["host"]) == (policy, first)
    assert b"_make_function" in cloudpickle.dumps(planner.find_policy(policy))  # sent by value


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("own.py", "FILE.py:NAME"),
        ("own.py:lsat", "did you mean 'last'"),
        ("own.py:number", "is not a planner.Policy"),
        ("nova+own.py:last", "name it alone"),
        ("best-fit+own.py:third", "is not one"),
        ("gone.py:last", "gone.py: cannot read it"),
        ("bad.py:last", "bad.py: cannot load it: SyntaxError"),
    ],
)
def test_a_fault_is_named(run, cloud, policy, cause):
    Path("bad.py").write_text("def")
    done = run("simulate", cloud, "--policy", policy)
    assert done.code == 2
    assert cause in done.err


@pytest.mark.parametrize("policy", ["own.py:last", "nova:isolated_hosts=a+own.py:third"])
def test_no_instance_or_study_loads_code(run, cloud, saved, small, policy):
    study = {"base": str(cloud), "policy": policy, "scenarios": [{"name": "same"}]}
    for done in (
        run("simulate", saved(small | {"policy": policy}, "named.json")),
        run("whatif", saved(study, "study.json")),
    ):
        assert done.code == 2
        assert "cannot name Python code" in done.err
    assert not Path("ran").exists()


def test_no_output_overwrites_the_code(run, cloud):
    assert run("simulate", cloud, "--policy", "nova+own.py:third", "--save", "own.py").code == 2
    assert Path("own.py").read_text() == CODE


def test_an_audit_says_that_it_does_not_run_the_code(run, cloud):
    report = planner.audit(cloud, policy="own.py:third")
    assert any("own filters and weighers" in what for what in report.not_checked)


def write_weigher(folder, host, imports):
    """A file `own.py` whose weigher prefers the host that its neighbour `rack.py` names."""
    Path(folder).mkdir(parents=True)
    Path(folder, "rack.py").write_text(f"HOST = {host!r}")
    weigher = "planner.Weigher(lambda view, _: view.host.name == rack.HOST, 100)"
    Path(folder, "own.py").write_text(f"import planner\n{imports}\nnear = {weigher}")
    return f"{folder}/own.py:near"


def test_a_file_of_a_package_imports_from_it(cloud):
    for package, host in ("acme_east", "h-3"), ("acme_west", "h-2"):
        policy = write_weigher(package, host, "from . import rack")
        Path(package, "__init__.py").touch()
        assert planner.simulate(cloud, policy).placements[0].host == host


def test_no_file_gets_the_neighbour_of_another(cloud):
    for folder in "old", "same":
        policy = write_weigher(folder, "h-3", "import rack")
        assert planner.simulate(cloud, policy).placements[0].host == "h-3"
    with pytest.raises(planner.InputError, match=r"old.rack\.py is loaded .*new.rack\.py"):
        planner.find_policy(write_weigher("new", "h-2", "import rack"))
