import json

import pytest

import planner
from instances.errors import InputError
from instances.importers.proxmox.build import read_proxmox
from instances.model.ha import HA_STATE
from instances.reshape.servers import servers_as_requests

GIB = 2**30


def node(name, cpus=8, gib=32, **more):
    sizes = {"maxcpu": cpus, "maxmem": gib * GIB}
    return {"id": f"node/{name}", "type": "node", "node": name, "status": "online"} | sizes | more


def guest(vmid, on="a", cpus=2, gib=4, kind="qemu", **more):
    fields = {"id": f"{kind}/{vmid}", "type": kind, "vmid": vmid, "name": f"g{vmid}", "node": on}
    return fields | {"status": "running", "maxcpu": cpus, "maxmem": gib * GIB} | more


def on_nodes(name, nodes, *vmids, strict=0):
    sids = ",".join(f"vm:{vmid}" for vmid in vmids)
    return f"node-affinity: {name}\n\tnodes {nodes}\n\tresources {sids}\n\tstrict {strict}\n"


def among(name, affinity, *vmids):
    sids = ",".join(f"vm:{vmid}" for vmid in vmids)
    return f"resource-affinity: {name}\n\tresources {sids}\n\taffinity {affinity}\n"


CLUSTER = [*map(node, "abc"), *map(guest, (101, 102, 103)), {"id": "sdn/a/z", "type": "sdn"}]


@pytest.fixture
def read(tmp_path):
    def read(*files, **options):
        for number, content in enumerate(files):
            text = content if isinstance(content, str) else json.dumps(content)
            (tmp_path / str(number)).write_text(text)
        return read_proxmox([tmp_path / str(n) for n in range(len(files))], **options)

    return read


def homes(instance):
    result = planner.simulate(servers_as_requests(instance).to_dict(), "proxmox-basic")
    return [placement.host for placement in result.placements]


def test_a_new_guest_goes_where_the_library_puts_it(read):
    """Proxmox's library scores these nodes 0.907774, 0.832674 and 0.170392."""
    nodes = [node("a", 16, 64), node("b", 32, 128), node("c", 32, 64)]
    guests = [guest(1, "a", 4, 16), guest(2, "b", 16, 32), guest(3, "c", 2, 32)]
    waiting = guest(4, "c", 4, 8, status="stopped")
    instance = read({"data": [*nodes, *guests, waiting]}, stopped_as_requests=True)
    [placement] = planner.simulate(instance.to_dict(), "proxmox").placements
    assert (placement.request, placement.host) == ("g4", "a")


def test_odd_nodes_and_guests(read):
    instance = read(
        [
            node("a", gib=4),
            node("b", hastate="maintenance"),
            {"id": "node/c", "type": "node", "status": "offline"},
            guest(1, template=1, status="stopped"),
            guest(2, status="stopped"),
            guest(3, kind="lxc", cpus=0.5, name="twin", hastate="started"),
            guest(4, kind="lxc", cpus=0, name="twin"),
            {"id": "qemu/5", "type": "qemu", "node": "c", "status": "unknown"},
        ]
    )
    cloud, notes = planner.load(instance.to_dict()), "\n".join(instance.notes)
    assert [(h.enabled, h.up) for h in instance.hosts] == [(1, 1), (0, 1), (0, 0)]
    assert {server.name: dict(server.resources) for server in cloud.servers} == {
        "twin@ct:3": {"VCPU": 1, "MEMORY_MB": 4096},
        "twin@ct:4": {"MEMORY_MB": 4096},
    }
    assert [s.image_properties.get(HA_STATE) for s in instance.servers] == ["started", None]
    for told in ("requests): vm:2", "up: ct:3", "out: vm:5", "memory-ratio: a"):
        assert told in notes
    idle = [(g.name, g.host, g.template) for g in instance.stopped_guests]
    assert idle == [("g1", "a", True), ("g2", "a", False), ("vm:5", "c", False)]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"nodes": "c", "strict": 1}, "ccc"),
        ({"nodes": "a:1,b:2,c:2"}, "bcb"),
        ({"nodes": "gone"}, "abc"),
        ({"nodes": "gone", "strict": 1}, ""),
        ({"nodes": "c", "disable": 1}, "abc"),
    ],
)
def test_node_affinity_in_both_forms(read, rule, expected):
    rule = rule | {"resources": "vm:101,vm:102,vm:103"}
    cfg = "# rules\r\nnode-affinity: r\r\n" + "".join(f"\t{k} {v}\r\n" for k, v in rule.items())
    instance = read(CLUSTER, [{"rule": "r", "type": "node-affinity", **rule}])
    assert read(cfg, CLUSTER) == instance
    assert homes(instance) == list(expected)
    warned = "no host is a node of the node-affinity rule r" in planner.load(instance).warnings
    assert warned == (rule["nodes"] == "gone")


def test_groups(read):
    resources = "vm: 101\n\tgroup g\n\nvm: 102\n\tgroup g\n\tstate ignored\n"
    assert homes(read(CLUSTER, resources, "group: g\n\tnodes c\n\trestricted 1\n")) == list("cab")
    assert "no file defines (add groups.cfg): g" in read(CLUSTER, resources).notes[-1]


def test_resource_affinity(read):
    chain = among("x", "positive", 101, 102) + among("y", "positive", 102, 103)
    assert homes(read(CLUSTER, chain)) == list("aaa")
    assert homes(read(CLUSTER, chain + on_nodes("r", "c", 103))) == list("ccc")
    closed = [node("a"), node("b"), node("c", hastate="maintenance"), *CLUSTER[3:]]
    assert homes(read(closed, among("z", "negative", 101, 102, 103))) == list("ab")
    pairs = [among(f"p{a}", "negative", a, b) for a, b in ((101, 102), (102, 103), (103, 101))]
    assert {server.group for server in read(CLUSTER, *pairs).servers} == {"p101"}


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ([among("x", "negative", 101, 102, 103, 104)], "more guests apart than there are nodes"),
        ([among("x", "positive", 101)], "fewer than two"),
        ([among("x", "positive", 101, 102), among("y", "negative", 101, 102)], "both together"),
        ([on_nodes("x", "a", 101), on_nodes("y", "b", 101)], "share a guest"),
        ([on_nodes("x", "a:1,b:2", 101), among("y", "negative", 101, 102)], "node priorities"),
        ([on_nodes("x", "a", 101, 102), among("y", "negative", 101, 102)], "too few nodes"),
        (
            [on_nodes("x", "a", 101), on_nodes("y", "a", 102), among("z", "positive", 101, 102)],
            "several node rules",
        ),
    ],
)
def test_rules_that_proxmox_discards(read, rules, reason):
    instance = read([*CLUSTER, guest(104)], *rules)
    [note] = [note for note in instance.notes if "discards" in note]
    assert reason in note
    assert note.endswith(", ".join("xyz"[: len(rules)]))
    assert not instance.server_groups
    assert not any(flavor.node_affinity for flavor in instance.flavors)


@pytest.mark.parametrize(("strict", "admitted", "misses"), [(0, 3, 2), (1, 2, 1)])
def test_the_optimum_counts_a_lower_priority_as_a_soft_miss(read, strict, admitted, misses):
    """Each node holds one guest, and only b has the highest priority."""
    entries = [*(node(name, gib=4) for name in "abc"), *CLUSTER[3:]]
    instance = read(entries, on_nodes("r", "b:2,c:1", 101, 102, 103, strict=strict))
    document = servers_as_requests(instance).to_dict()
    best = planner.solve(document, workers=1)
    assert best.status == "optimal"
    assert [best.objectives[name].value for name in ("admitted", "soft_misses")] == [
        admitted,
        misses,
    ]
    assert homes(instance) == list("bca")[:admitted]
    assert len(planner.simulate(document, "nova").placements) == admitted


def test_a_rule_that_an_older_import_froze_as_a_trait_still_binds(read):
    document = servers_as_requests(read(CLUSTER)).to_dict()
    document["hosts"][2]["traits"] = ["CUSTOM_HA_R"]
    document["flavors"][0]["extra_specs"] = {"trait:CUSTOM_HA_R": "required"}
    assert {p.host for p in planner.simulate(document, "proxmox").placements} == {"c"}


@pytest.mark.parametrize("mode", ["basic", "static"])
@pytest.mark.parametrize(("release", "home"), [("8.4", "a"), ("9.1", "a"), ("9.2", "b"), ("", "b")])
def test_older_releases_count_only_ha_guests(read, mode, release, home):
    guests = [guest(1, "a"), guest(2, "a"), guest(3, "b", hastate="started")]
    entries = [node("a"), node("b"), *guests, guest(4, status="stopped")]
    document = read(entries, stopped_as_requests=True).to_dict()
    policy = f"proxmox-{mode}" + (release and f":release={release}")
    assert planner.simulate(document, policy).placements[0].host == home
    recorded = read(entries, f"crs: ha={mode}", stopped_as_requests=True, release=release or None)
    assert recorded.policy == policy
    for given in (None, "proxmox"):
        assert planner.simulate(recorded.to_dict(), given).placements[0].host == home


def test_a_guest_with_auto_rebalance_off_never_moves(read):
    entries = [*map(node, "abc"), guest(100, gib=16), guest(101), guest(102)]
    resources = "vm: 100\n\tauto-rebalance {}\nvm: 101\nvm: 102\n".format
    for allowed in (0, 1):
        report = planner.rebalance(read(entries, resources(allowed)).to_dict())
        answer = {k: v for k, v in report.to_dict().items() if k not in ("warnings", "caveats")}
        assert ("vm:100" in json.dumps(answer)) == allowed


def test_states_that_hold_memory_and_proxlb_tags(read):
    states = "paused", "suspended", "io-error", "internal-error", "stopped"
    guests = [guest(n, status=s, tags="x;plb_anti_affinity_db") for n, s in enumerate(states)]
    instance = read([node("a"), *guests])
    assert [server.id for server in instance.servers] == ["vm:0", "vm:1", "vm:2", "vm:3"]
    assert any("ProxLB" in note and "plb_anti_affinity_db" in note for note in instance.notes)


@pytest.mark.parametrize(
    "options",
    [
        "http_proxy: http://me:hunter2@proxy\ncrs: ha=static,ha-auto-rebalance-threshold=0.3\n",
        {"data": {"crs": {"ha": "static", "ha-auto-rebalance-threshold": 0.3}}},
    ],
)
def test_crs(read, options):
    instance = read(CLUSTER, options)
    assert instance.aggregates[0].metadata["proxmox:ha"] == "static"
    assert "--policy proxmox-static" in instance.notes[0]
    assert "as 0.3 percent" in instance.notes[2]
    assert "hunter2" not in instance.to_json()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["┌──┬──┐\n"], "--output-format json"),
        ([[guest(1)]], "found no nodes"),
        ([{"data": None}], "holds no data"),
        ([[node("a", cpus="many")]], r"\[0\].maxcpu"),
        ([[node("a"), guest(1, "b")]], "vm:1: its node 'b'"),
        ([CLUSTER, CLUSTER], "duplicate node"),
        ([CLUSTER, "node-afinity: r\n\tnodes a\n"], "did you mean 'node-affinity'"),
        ([CLUSTER, "crs: ha=statik\n"], "basic, static or dynamic"),
    ],
)
def test_bad_files(read, files, message):
    with pytest.raises(InputError, match=message):
        read(*files)


def test_command_reads_a_folder_and_reshapes(run, tmp_path):
    (tmp_path / "resources.json").write_text(json.dumps([*CLUSTER, guest(777, status="stopped")]))
    (tmp_path / "datacenter.cfg").write_text("crs: ha=static\n")
    ran = run("import", "proxmox", ".", "--anonymize", "--servers-as-requests")
    assert len(planner.load(json.loads(ran.out)).requests) == 3
    assert '"proxmox:ha": "static"' in ran.out
    assert "read them without --anonymize" in ran.err
    assert "--policy proxmox-static" in run("import", "proxmox", ".").err
    assert "g101" not in ran.out
    assert "777" not in ran.out + ran.err
