import json

import pytest

import planner
from instances.examples import example_path
from instances.formats.schema import parse_instance, read_instance
from instances.reshape.anonymize import anonymize
from tests.paths import TESTS

CASES = sorted(TESTS.glob("nova/cases/*-1/nova.conf"))
SIZE = {"VCPU": 8, "MEMORY_MB": 8192}
SCOPE = "aggregate_instance_extra_specs:"


def private_cloud():
    """Every name has `zz` in it."""
    host = {
        "name": "zzbig",
        "id": "zz-uuid",
        "hypervisor_hostname": "zzbig.zzcorp.org",
        "inventories": SIZE | {"CUSTOM_ZZ_LICENCE": 2},
        "traits": ["CUSTOM_ZZ_FAST"],
        "pci": [{"name": "zznic", "physical_network": "zznet", "resource_class": "zz_nic"}],
        "providers": [{"name": "zzbig_pci_0", "inventories": {"CUSTOM_VGPU_ZZ": 2}}],
    }
    specs = {
        "zzplain": {SCOPE + "zzdisk": "zzssd"},
        "zzpart": {"zzdisk": "<in> nvm", "zzcores": ">= 4", "zzscope:zzkey": "zzvalue"},
        "zzhost": {"capabilities:host": "<in> node-1"},
        "zzlicensed": {"resources_zz:CUSTOM_ZZ_LICENCE": 1, "trait_zz:CUSTOM_ZZ_FAST": "required"},
        "zzwired": {"pci_passthrough:alias": "zzalias:1"},
    }
    metadata = {"availability_zone": "zzeast", "zzdisk": "zzssd, zznvme", "zzcores": "8"}
    guest = {"project": "zzacme", "image_properties": {"owner_id": "zzacme", "zzos": "zzlinux"}}
    return {
        "name": "zzcloud",
        "description": "zzcorp",
        "notes": ["zzbig is offline, and 'zzshelved' at https://zz.example:5000 is left out"],
        "hosts": [{"name": "zznode", "count": 11, "inventories": SIZE}, host],
        "shared_providers": [
            {"name": "zzceph", "hosts": ["zznode"], "inventories": {"DISK_GB": 9}}
        ],
        "aggregates": [
            {"name": "zzrack", "hosts": ["zznode-2", "zznode-10"], "metadata": metadata},
            {
                "name": "zzown",
                "hosts": ["zzbig"],
                "metadata": {"filter_tenant_id_zz": "zza,zzacme"},
            },
            {"name": "zzkept", "hosts": ["zznode-3"], "metadata": {"instance_type": "zzhost"}},
        ],
        "pci_aliases": [{"name": "zzalias", "resource_class": "CUSTOM_ZZ_NIC"}],
        "flavors": [
            {"name": n, "vcpus": 1, "ram": 512, "extra_specs": s} for n, s in specs.items()
        ],
        "server_groups": [{"name": "zzapart", "policy": "anti-affinity"}],
        "servers": [
            {
                "name": "zzdb",
                "id": "zz-db",
                "flavor": "zzplain",
                "host": "zzbig",
                "group": "zzapart",
            }
        ],
        "allocations": [
            {"consumer": "zz-db", "host": "zznode-1", "resources": {"VCPU": 1}},
            {
                "consumer": "zz-move",
                "host": "zzbig",
                "providers": {"zzbig_pci_0": {"CUSTOM_VGPU_ZZ": 1}},
            },
        ],
        "migrations": [{"id": "zz-move", "server": "zzdb", "source": "zzbig"}],
        "requests": [{"name": f"zz{n}", "flavor": n, "count": 3, **guest} for n in specs]
        + [{"name": "zzz", "flavor": "zzplain", "availability_zone": "zzeast", "group": "zzapart"}],
    }


def answers(instance, policy):
    """By position in the file, which renaming leaves alone."""
    cloud = planner.load(instance.to_dict())
    result = planner.simulate(cloud, policy)
    at = {request.name: index for index, request in enumerate(cloud.requests)}
    return (
        {at[p.request]: (cloud.host_index[p.host], p.cells) for p in result.placements},
        {at[rejection.request]: rejection.stage for rejection in result.rejected},
        len(result.not_modelled),
    )


def test_no_name_survives():
    assert "zz" not in anonymize(parse_instance(private_cloud())).to_json().lower()


def test_links_survive():
    hidden = anonymize(parse_instance(private_cloud()))
    [server], [move] = hidden.servers, hidden.migrations
    assert [held.consumer for held in hidden.allocations] == [server.id, move.id]
    assert (move.server, move.source) == (server.name, server.host)


def test_notes_are_dropped_even_where_a_name_is_an_everyday_word():
    notes = ["servers on no known host are left out: database, Placement, 4711", "another"]
    [note] = anonymize(parse_instance(private_cloud() | {"notes": notes})).notes
    assert "notes (2) are dropped" in note
    assert not any(name in note for name in ("database", "Placement", "4711"))
    assert anonymize(parse_instance(private_cloud() | {"notes": []})).notes == ()


@pytest.mark.parametrize("policy", ["nova", "proxmox-basic", "proxmox-static", "best-fit"])
def test_policies_decide_alike(policy):
    instance = parse_instance(private_cloud())
    assert answers(anonymize(instance), policy) == answers(instance, policy)


def test_filters_and_the_optimum_decide_alike(tmp_path):
    conf = tmp_path / "nova.conf"
    conf.write_text(
        "[filter_scheduler]\nenabled_filters = ComputeCapabilitiesFilter,PciPassthroughFilter,"
        "AggregateInstanceExtraSpecsFilter,AggregateMultiTenancyIsolation,"
        "AggregateTypeAffinityFilter,ServerGroupAntiAffinityFilter\n"
    )
    instance = parse_instance(private_cloud())
    both = instance, anonymize(instance)
    assert answers(both[0], conf) == answers(both[1], conf)
    before, after = (planner.solve(i.to_dict(), policy=conf, workers=1) for i in both)
    assert before.status == after.status == "optimal"
    assert before.objectives == after.objectives


@pytest.mark.parametrize("conf", CASES, ids=lambda conf: conf.parent.name)
def test_recorded_cases_replay_alike(conf, tmp_path):
    instance = read_instance(conf.with_name("instance.json"))
    hidden, text = anonymize(instance), conf.read_text()
    for old, new in zip(instance.hosts, hidden.hosts, strict=False):
        text = text.replace(f"isolated_hosts = {old.name}\n", f"isolated_hosts = {new.name}\n")
    (tmp_path / "nova.conf").write_text(text)
    assert answers(hidden, tmp_path / "nova.conf") == answers(instance, conf)


@pytest.mark.parametrize("example", ["mig-partitions", "edge-site"])
def test_command(run, example):
    hidden = parse_instance(json.loads(run("reshape", f"example:{example}", "--anonymize").out))
    assert hidden.name is None
    assert answers(hidden, "nova") == answers(read_instance(example_path(example)), "nova")


def test_nothing_of_the_users_is_left_under_novas_prefixes():
    specs = {
        "capabilities:host_ip": "10.1.2.3",
        "capabilities:zzcustomer": "<or> zzbank <or> zzshop",
        "capabilities:cpu_info:zzkey": "zz",
        "capabilities:hypervisor_type": "s!= zz",
        "num_proj_zzacme": "<= 3",
        "zzaddress": "== 10.1.2.3",
        "hw:pmem": "zzlabel",
        "hw:machine_type": "zzmachine",
    }
    prefixes = "hw", "hw_rng", "hw_video", "quota", "os", "accel", "vmware", "powervm", "proxmox"
    specs |= {f"{prefix}:zz": "zzgold" for prefix in prefixes}
    kept = {
        "hw:cpu_max_sockets": "2",
        "quota:cpu_shares": "512",
        "capabilities:vcpus_total": ">= 4",
    }
    image = {"os_distro": "zz-linux", "hw_tpm_zz": "1", "img_version": "zz1", "os_type": "linux"}
    document = {
        "hosts": [{"name": "h", "inventories": SIZE}],
        "flavors": [{"name": "f", "vcpus": 1, "ram": 512, "extra_specs": specs | kept}],
        "requests": [{"name": "r", "flavor": "f", "image_properties": image}],
    }
    hidden = anonymize(parse_instance(document))
    assert "zz" not in hidden.to_json().lower()
    assert "10.1.2.3" not in hidden.to_json()
    assert kept.items() <= hidden.flavors[0].extra_specs.items()
    assert hidden.requests[0].image_properties["os_type"] == "linux"


def test_the_users_own_gpu_models_are_renamed():
    card = {"name": "g", "model": "ZZcard", "attach": "mdev", "partitions": {"ZZhalf": 2}}
    specs = {"resources:CUSTOM_MIG_ZZHALF": "1"}
    document = {
        "hosts": [{"name": "h", "inventories": SIZE, "gpus": [card]}],
        "gpu_models": [{"name": "zzcard", "profiles": {"zzhalf": {"slots": 1, "starts": [0, 1]}}}],
        "flavors": [{"name": "f", "vcpus": 1, "ram": 512, "extra_specs": specs}],
        "requests": [{"name": "r", "flavor": "f", "count": 3}],
    }
    hidden = anonymize(parse_instance(document))
    assert "zz" not in hidden.to_json().lower()
    assert len(answers(hidden, "nova")[0]) == 2


@pytest.mark.parametrize("wish", ["zz gold", "<in> gold"])
def test_what_hosts_report_is_hidden_and_still_matches(tmp_path, wish):
    conf = tmp_path / "nova.conf"
    conf.write_text("[filter_scheduler]\nenabled_filters = ComputeCapabilitiesFilter\n")
    hosts = [
        {"name": name, "inventories": SIZE, "capabilities": {"zztier": tier}}
        for name, tier in (("a", "zz iron"), ("b", "zz gold"))
    ]
    flavor = {"name": "f", "vcpus": 8, "ram": 512, "extra_specs": {"capabilities:zztier": wish}}
    requests = [{"name": "r", "flavor": "f", "count": 2}]
    hidden = anonymize(parse_instance({"hosts": hosts, "flavors": [flavor], "requests": requests}))
    assert "zz" not in hidden.to_json()
    assert answers(hidden, conf)[0] == {0: (1, ())}
