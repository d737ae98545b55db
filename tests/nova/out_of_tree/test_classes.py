"""An operator's classes in the replay. These tests need Nova beside the planner: `make parity`."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import cloudpickle
import pytest

import planner
from tests.nova.compare import differences

HERE = Path(__file__).parent
RECORDINGS = Path(os.environ.get("OUT_OF_TREE_RECORDINGS", HERE)).resolve()
CASES = "weighers-1", "groups-2"
POLICY = f"{HERE / 'nova.conf'}+{HERE / 'classes.py'}:CrowdingFilter,ShapeWeigher"
HEAD = "import nova.conf\nfrom nova.scheduler import filters, weights\n"

needs_nova = pytest.mark.skipif(not find_spec("nova"), reason="Nova is not installed")


def case_folder(case, tmp_path):
    shutil.copy(HERE.parent / "cases" / case / "instance.json", tmp_path)
    shutil.copy(RECORDINGS / f"{case}.json", tmp_path / "expected.json")
    return tmp_path


@needs_nova
@pytest.mark.parametrize("case", CASES)
def test_every_step_is_the_real_novas(case, tmp_path):
    policy = pickle.loads(pickle.dumps(planner.find_policy(POLICY)))  # as a worker gets it
    assert differences(case_folder(case, tmp_path), policy=policy) == []


@needs_nova
@pytest.mark.parametrize("alone", ["CrowdingFilter", "ShapeWeigher"])
def test_each_class_changes_where_guests_land(alone):
    instance = HERE.parent / "cases" / CASES[0] / "instance.json"
    result = planner.simulate(instance, f"{POLICY.rpartition(':')[0]}:{alone}")
    real = json.loads((RECORDINGS / f"{CASES[0]}.json").read_text())["placements"]
    assert [p.host for p in result.placements] != [p["host"] for p in real]
    assert result.doubt  # the nova.conf still names the other class


@pytest.mark.parametrize("case", CASES)
def test_a_nova_conf_loads_nothing_and_says_so(case):
    result = planner.simulate(HERE.parent / "cases" / case / "instance.json", HERE / "nova.conf")
    real = json.loads((RECORDINGS / f"{case}.json").read_text())["placements"]
    assert [p.host for p in result.placements] != [p["host"] for p in real]
    assert {name.rpartition(".")[2] for name in result.not_modelled} >= {
        "CrowdingFilter",
        "ShapeWeigher",
    }


@pytest.fixture
def own_filter(tmp_path):
    def own_filter(body, top=""):
        method = f"    def host_passes(self, host, spec):\n        {body}\n"
        (tmp_path / "own.py").write_text(
            f"{HEAD}{top}\nclass Own(filters.BaseHostFilter):\n{method}"
        )
        return "own.py:Own"

    return own_filter


@needs_nova
@pytest.mark.parametrize(
    ("body", "fact"),
    [
        ("return host.cpu_info", "HostState.cpu_info"),
        ("return getattr(host, 'metrics', True)", "HostState.metrics"),
        ("try: host.num_io_ops\n        except Exception: return True", "HostState.num_io_ops"),
        ("try: host.stats\n        except: return True", "HostState.stats"),
        ("return spec.get_scheduler_hint('rack')", "RequestSpec.scheduler_hints.rack"),
        ("return host.hypervisor_version", "HostState.hypervisor_version"),
        ("return spec.scheduler_hints.get('rack')", "RequestSpec.scheduler_hints.rack"),
    ],
)
def test_a_fact_that_the_instance_lacks_is_named(run, saved, small, own_filter, body, fact):
    done = run("simulate", saved(small), "--policy", own_filter(body))
    assert done.code == 2
    assert f"filter Own: it reads {fact}, which" in done.err


@needs_nova
def test_a_filter_reads_its_own_option_and_binds_the_replay_only(run, saved, small, own_filter):
    top = "from oslo_config import cfg\nnova.conf.CONF.register_opt(cfg.ListOpt('open'), 'site')"
    policy = "nova.conf+" + own_filter("return host.host in nova.conf.CONF.site.open", top)
    Path("nova.conf").write_text("[site]\nopen = h-3\n")
    path = saved(small)
    done = run("simulate", path, "--policy", policy, "--json")
    result = json.loads(done.out)
    assert (done.code, [p["host"] for p in result["placements"]]) == (0, ["h-3", "h-3"])
    assert [r["stage"] for r in result["rejected"]] == ["Own", "Own", "placement"]
    assert run("solve", path, "--policy", policy).code == 3


@needs_nova
def test_the_command_ends_in_a_fresh_process(run, saved, small, own_filter):
    policy = own_filter("return host.host == 'h-3'")
    command = [sys.executable, "-m", "planner", "simulate", saved(small), "--policy", policy]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, timeout=60)
    assert json.loads(done.stdout)["placements"][0]["host"] == "h-3"


OPTION = "from oslo_config import cfg\nCONF = nova.conf.CONF\n"


@needs_nova
@pytest.mark.parametrize(
    ("top", "body", "line"),
    [
        ("CONF.register_opt(cfg.StrOpt('a'), 'site')\nA = CONF.site.a", "A", "a"),
        ("", "(CONF.register_opt(cfg.StrOpt('b'), 'site'), CONF.site.b)[1]", "b"),
        ("CONF.register_opt(cfg.StrOpt('c', deprecated_name='d'), 'site')", "CONF.site.c", "d"),
    ],
    ids=["as the file loads", "registered late", "under its old name"],
)
def test_an_option_has_the_value_of_the_nova_conf(run, small, own_filter, top, body, line):
    Path("nova.conf").write_text(f"[site]\n{line} = h-3\n")
    policy = "nova.conf+" + own_filter(f"return host.host == {body}", OPTION + top)
    assert planner.simulate(small, policy).placements[0].host == "h-3"


@needs_nova
def test_a_list_after_the_colon_reaches_the_class(run, small, own_filter):
    policy = own_filter("return host.host in nova.conf.CONF.filter_scheduler.isolated_hosts")
    assert planner.simulate(small, f"{policy}:isolated_hosts=h-3").placements[0].host == "h-3"


@needs_nova
def test_an_option_that_was_read_on_loading_cannot_change(run, small, own_filter):
    policy = own_filter("return True", "MOST = nova.conf.CONF.scheduler.max_attempts")
    with pytest.raises(planner.InputError, match=r"read \[scheduler\] max_attempts as it loaded"):
        planner.simulate(small, f"{policy}:max_attempts=9")


@needs_nova
def test_a_secret_is_withheld_and_named(run, saved, small, own_filter):
    top = OPTION + "CONF.register_opt(cfg.StrOpt('token', secret=True), 'site')"
    Path("nova.conf").write_text("[site]\ntoken = hunter2\n")
    policy = "nova.conf+" + own_filter("print(CONF.site.token); return True", top)
    done = run("simulate", saved(small), "--policy", policy, "--json")
    assert "[site] token" in json.loads(done.out)["not_modelled"]
    assert "hunter2" not in done.out + done.err


@needs_nova
def test_a_whole_policy_with_a_class_reaches_a_worker(run, small, own_filter):
    own_filter("return CONF.scheduler.max_attempts and host.host == 'h-3'", OPTION)
    with Path("own.py").open("a") as file:
        file.write("import planner\nwhole = planner.nova_with('whole', Own)\n")
    policy = pickle.loads(cloudpickle.dumps(planner.find_policy("own.py:whole")))
    assert planner.simulate(small, policy).placements[0].host == "h-3"


@needs_nova
def test_a_filter_that_reorders_hosts_leaves_ties_in_doubt(run, small, own_filter):
    policy = own_filter("pass\n    def filter_all(self, hosts, spec): return hosts[::-1]")
    assert "the order of hosts after Own" in planner.simulate(small, policy).not_modelled


@needs_nova
def test_a_request_has_its_cells_and_devices(run, small, own_filter):
    asked = "[c.memory for c in spec.numa_topology.cells], spec.pci_requests.requests"
    flavor = {"name": "two", "vcpus": 2, "ram": 4, "extra_specs": {"hw:numa_nodes": "2"}}
    cloud = small | {"flavors": [flavor], "requests": [{"name": "a", "flavor": "two"}]}
    policy = own_filter(f"raise ValueError({asked})")
    with pytest.raises(planner.InputError, match=r"\(\[2, 2\], \[\]\)"):
        planner.simulate(cloud, f"nova-default+{policy}")


@needs_nova
def test_an_option_can_stand_for_another(run, small, own_filter):
    top = OPTION + "CONF.register_opts([cfg.IntOpt('row'), cfg.IntOpt('home')], 'site')"
    Path("nova.conf").write_text("[site]\nrow = $home\nhome = 3\n")
    policy = "nova.conf+" + own_filter("return host.host == f'h-{CONF.site.row}'", top)
    assert planner.simulate(small, policy).placements[0].host == "h-3"


@needs_nova
def test_what_a_shared_neighbour_read_on_loading_cannot_change(run, small, own_filter):
    Path("attempts.py").write_text(f"{HEAD}MOST = nova.conf.CONF.scheduler.max_attempts\n")
    Path("nova.conf").write_text("[scheduler]\nmax_attempts = 9\n")
    planner.find_policy(own_filter("return attempts.MOST", "import attempts"))
    shutil.copy("own.py", "other.py")
    with pytest.raises(planner.InputError, match=r"read \[scheduler\] max_attempts as it loaded"):
        planner.simulate(small, "nova.conf+other.py:Own")
