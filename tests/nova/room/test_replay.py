"""The replay of RoomWeigher, its options, and the folder that holds them."""

import json
import lzma
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from instances.errors import InputError
from instances.formats.schema import AliasSpec
from instances.nova.catalogue import ALL_WEIGHERS
from instances.nova.config import NOVA
from instances.nova.reader import read_nova_conf
from instances.nova.releases import find_release
from planner.commands.tune.folder import folder_files
from planner.commands.tune.weigher_words import kept_room_words
from room_weigher.score import HostWeights
from room_weigher.settings import CLASS_PATH, Devices, PciRequest
from solvers import NovaPolicy
from tests.nova import clouds
from tests.nova.compare import differences

RECORDINGS = sorted((Path(__file__).parent / "recordings").glob("*.json.xz"))
CURVES = {"part_of_device": [], "short_of_cpus": [0, 0, 0], "short_of_memory": [0, 0, 0]}
RATES = {"units": 1, "cpus": 0, "memory": 0, "each": 0}
OPTIONS = {
    "weight_classes": (ALL_WEIGHERS, CLASS_PATH),
    "cpu_weight_multiplier": 1e-6,
    "room_host": json.dumps(dict.fromkeys(HostWeights._fields, 0) | CURVES),
    "room_flavors": [
        json.dumps({"name": "big", "vcpus": 8, "memory": 1024, "each": 1}),
        json.dumps({"name": "idle", "vcpus": 1, "memory": 1024}),
    ],
}
CONFIG = NOVA.with_options(OPTIONS)


def cloud(**rest):
    """A guest of 2 vCPUs spoils a place for 8 on the hosts of 8 and 17, but not on that of 10."""
    hosts = [clouds.host(f"h{n}", {"VCPU": n}) for n in (8, 10, 17)]
    return clouds.build(hosts, [clouds.flavor("small")], ["small"], **rest)


def with_devices(*entries):
    return CONFIG.with_options({"room_devices": [json.dumps(e | RATES) for e in entries]})


def read(tmp_path, text):
    (tmp_path / "nova.conf").write_text(text)
    return read_nova_conf(tmp_path)


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_the_replay_agrees_with_the_real_nova(recording, tmp_path):
    for name, text in json.loads(lzma.decompress(recording.read_bytes())).items():
        (tmp_path / name).write_text(text)
    release = recording.name.removesuffix(".json.xz").partition("-")[2]
    assert differences(tmp_path, release) == []


def test_explain_shows_the_places_that_are_spoilt():
    decision = clouds.last_decision(cloud(), **OPTIONS)
    assert decision.outcome.host == "h10"
    assert [weighing.raw for weighing in decision.weighings["RoomWeigher"].values()] == [-1, 0, -1]


def test_it_adds_up_where_it_is_listed():
    first = OPTIONS | {"weight_classes": (CLASS_PATH, ALL_WEIGHERS)}
    assert next(iter(clouds.last_decision(cloud(), **first).weighings)) == "RoomWeigher"
    assert [*clouds.last_decision(cloud(), **OPTIONS).weighings][-1] == "RoomWeigher"


def test_an_aggregate_overrides_its_multiplier():
    off = {"name": "off", "hosts": ["h10"], "metadata": {"room_weight_multiplier": "0"}}
    assert clouds.last_decision(cloud(aggregates=[off]), **OPTIONS).outcome.host == "h17"


def test_forks_do_not_see_each_others_guests():
    scheduler = clouds.start(built := cloud(), **OPTIONS)
    fork, [request] = scheduler.fork(), built.requests
    assert [fork.place(replace(request, name=name)).host for name in "ab"] == ["h10", "h17"]
    assert scheduler.place(request).host == "h10"


def test_an_audit_weighs_with_it():
    probe = clouds.start(built := cloud(), **OPTIONS).probe()
    assert probe.boot(built.requests[0], 1, probe.weighers(CONFIG), 1) == {"h10": 1}


def test_a_proposal_carries_a_caveat():
    assert not NovaPolicy("stock", CONFIG).start(cloud()).caveats()
    proposal = with_devices({"name": "vgpu", "resource_class": "VGPU"})
    [caveat] = NovaPolicy("proposal", proposal).start(cloud()).caveats()
    assert "stock Nova cannot run" in caveat.text


@pytest.mark.parametrize("option", ["host", "flavor", "device"])
def test_an_indented_secret_breaks_the_weights_and_is_dropped(option, tmp_path):
    text = "\n".join([*CONFIG.to_conf_lines(), f"{option} = {{}}", "  password = hunter2"])
    config = read(tmp_path, text)
    [caveat] = NovaPolicy("broken", config).start(cloud()).caveats()
    assert f"{option} is not as" in caveat.text
    assert "hunter2" not in repr(config)


def test_a_reference_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2, \[room_weigher\] flavor"):
        read(tmp_path, '[room_weigher]\nflavor = {"name": "$host"}')


def test_an_option_may_run_over_several_lines(tmp_path):
    text = "\n".join(CONFIG.to_conf_lines()).replace(', "memory"', ',\n  "memory"')
    assert read(tmp_path, text) == CONFIG


def test_an_alias_finds_its_devices_however_it_is_spelt():
    """Nova's pools do not know their class, so two classes of one product are one kind."""
    kinds = [{"name": n, "pci": clouds.GPU | {"resource_class": f"CUSTOM_MIG_{n}"}} for n in "AB"]
    settings = with_devices(*kinds).room_settings
    assert settings.pci_kind(clouds.GPU) == 0
    for spec in {"resource_class": "mig-b"}, {"vendor_id": "10DE"}:
        guest = settings.guest((1, 0, 1), 0, False, [PciRequest(2, [spec], False)], [], True)
        assert (guest.kinds, guest.devices) == (0b1, 2)


def test_the_names_of_providers_do_not_matter():
    settings = with_devices({"name": "vgpu", "resource_class": "VGPU"}).room_settings
    one, other = (
        settings.room((1, 1), (1, 1, 0), set(), [], map(Devices, [0, 0], [None] * 2, names, [2, 1]))
        for names in ("ab", "ba")
    )
    assert (one.host, one.free) == (other.host, other.free)


@pytest.mark.parametrize("release", ["yoga", "2026.2"])
def test_the_folder_replays_the_policy(release, tmp_path):
    aliases = (AliasSpec(name="a$b", **clouds.GPU, live_migratable=False),)
    packs = {"packing_host_numa_cells_allocation_strategy": True}
    policy = NovaPolicy("fitted", CONFIG.with_options(packs), release=find_release(release))
    files = folder_files(policy, NOVA, False, aliases)
    assert read(tmp_path, files["nova.conf"]) == replace(
        policy.config, pci_in_placement=False, aliases=aliases
    )
    assert "$" not in files["nova.conf"]
    [package] = tomllib.loads(files["pyproject.toml"])["tool"]["setuptools"]["packages"]
    assert "class RoomWeigher" in files[f"{package}/weigher.py"]


def test_the_folder_turns_placement_on_for_an_alias_that_needs_it(tmp_path):
    aliases = (AliasSpec(name="mig", resource_class="CUSTOM_MIG", traits=("fast", "new")),)
    config = read(tmp_path, folder_files(NovaPolicy("", CONFIG), NOVA, False, aliases)["nova.conf"])
    assert (config.pci_in_placement, config.aliases) == (True, aliases)


def test_the_readme_has_the_new_values_and_the_old(tmp_path):
    present = read(tmp_path, "[filter_scheduler]\ncpu_weight_multiplier = 3\n[api]\nkey = hunter2")
    policy = NovaPolicy("fitted", present.with_options(OPTIONS))
    files = folder_files(policy, present, False)
    on, off = files["README.md"].split("## Switch it off")
    assert "cpu_weight_multiplier = 1e-06" in on
    assert f"weight_classes = {ALL_WEIGHERS}\ncpu_weight_multiplier = 3.0\n```" in off
    assert "compute node" not in on + off
    assert "hunter2" not in "".join(files.values())
    assert "This is a proposal" in folder_files(policy, present, True)["README.md"][:100]


def test_the_words_name_only_flavors_with_a_weight():
    words = kept_room_words(NovaPolicy("fitted", CONFIG))
    assert words == ["It keeps room above all for big (8 vCPUs, 1 GiB)."]
