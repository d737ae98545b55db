"""A nova.conf as operators write it. Each habit was checked against Nova 34."""

import pickle
import traceback

import pytest

from instances.errors import InputError
from instances.nova.config import NovaConfig
from instances.nova.reader import read_nova_conf

SECRET = "hunter2"
HABITS = f"""\
[DEFAULT]
transport_url = rabbit://nova:{SECRET}@mq
pci_alias = {{"name": "old", "vendor_id": "8086", "product_id": "154c"}}
[filter_scheduler]
ram_weight_multiplier = nonsense
enabled_filters = ComputeFilter,
    NUMATopologyFilter,
; a comment
[pci]
alias = {{"name": "gpu", "resource_class": "a100",
    "traits": "fast,big", "live_migratable": "no"}}
[Filter_Scheduler]
ram_weight_multiplier = "-1.5"
shuffle_best_same_weighed_hosts: Yes
[neutron]
password = {SECRET}
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "nova.conf").write_bytes(text.encode())
        return read_nova_conf(tmp_path / "nova.conf")

    return write_and_read


@pytest.mark.parametrize("text", [HABITS, "\ufeff" + HABITS.replace("\n", "\r\n")])
def test_habits(read, text):
    config = read(text)
    assert config.changes() == {
        "enabled_filters": ("ComputeFilter", "NUMATopologyFilter"),
        "ram_weight_multiplier": -1.5,
        "shuffle_best_same_weighed_hosts": True,
    }
    assert [(a.name, a.traits) for a in config.aliases] == [("old", ()), ("gpu", ("fast", "big"))]
    assert config.findings == ()
    assert SECRET.encode() not in pickle.dumps(config)
    assert {config} == {pickle.loads(pickle.dumps(config))}


def test_later_files_of_a_folder_win_and_aliases_add_up(tmp_path):
    (tmp_path / "nova.conf.d").mkdir()
    for attempts, name in enumerate(["nova.conf", "nova-scheduler.conf", "nova.conf.d/a.conf"], 5):
        alias = f'{{"name": "a{attempts}", "vendor_id": "8086", "product_id": "154c"}}'
        (tmp_path / name).write_text(f"[scheduler]\nmax_attempts={attempts}\n[pci]\nalias={alias}")
    config = read_nova_conf(tmp_path)
    assert config.max_attempts == 7
    assert [alias.name for alias in config.aliases] == ["a5", "a6", "a7"]


def test_a_file_with_nothing_about_scheduling_gives_a_warning(read):
    [warning] = map(str, read("[DEFAULT]\ndebug = true\n").findings)
    assert "defaults apply" in warning


def test_a_folder_without_a_conf_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no \.conf file"):
        read_nova_conf(tmp_path)


@pytest.mark.parametrize(
    ("section", "line", "advice"),
    [
        ("DEFAULT", "ram_weight_multiplier = -1", "[filter_scheduler] ram_weight_multiplier"),
        ("DEFAULT", "scheduler_default_filters = RamFilter", "[filter_scheduler] enabled_filters"),
        ("DEFAULT", "scheduler_max_attempts = 9", "[scheduler] max_attempts"),
        ("filter_scheduler", "cpu_allocation_ratio = 16", "each compute node"),
        ("filter_scheduler", "host_subset_sise = 4", "[filter_scheduler] host_subset_size?"),
        ("filter-scheduler", "host_subset_size = 4", "[filter_scheduler] host_subset_size"),
        ("scheduler", "driver = filter_scheduler", "removed"),
    ],
)
def test_what_nova_ignores_is_ignored_with_a_warning(read, section, line, advice):
    config = read(f"[{section}]\n{line}\n")
    [warning] = map(str, config.findings)
    assert config.changes() == {}
    assert "line 2" in warning
    assert advice in warning


def test_filters_and_weighers_that_nova_lacks_are_named(read):
    config = read(
        "[filter_scheduler]\nenabled_filters = RetryFilter,ComputeFilter,RackFilter,JsonFilter\n"
        "weight_classes = nova.scheduler.weights.ram.RAMWeigher,site.PowerWeigher\n"
    )
    assert (config.filters, config.weighers) == (("ComputeFilter", "JsonFilter"), ("RAMWeigher",))
    assert config.not_modelled == ("RackFilter", "site.PowerWeigher")
    assert (config.findings[0].subject, config.findings[0].release) == ("RetryFilter", "Victoria")


def test_overwriting_the_available_filters_is_noticed(read):
    conf = "[filter_scheduler]\navailable_filters = site.RackFilter\n"
    assert {finding.kind for finding in read(conf).findings} == {"unavailable-filter"}
    assert read(conf + "available_filters = nova.scheduler.filters.all_filters").findings == ()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (f"[neutron]\npassword {SECRET}", 2, "No ':' or '='"),
        (f"[neutron]\n\n  password = {SECRET}", 3, "continuation"),
        (f"password = {SECRET}\n\n", 1, "before any"),
        (f"[neutron password={SECRET}", 1, "section"),
        (f"[scheduler]\nmax_attempts = 3\n  password = {SECRET}", 2, "indented"),
        (f"[filter_scheduler]\nenabled_filters = ComputeFilter,\n password={SECRET}", 2, "indent"),
        (f"[filter_scheduler]\n\nram_weight_multiplier = 1 # {SECRET}", 3, "comment"),
        ("[filter_scheduler]\npci_weight_multiplier = -1", 2, "at least 0"),
        ("[filter_scheduler]\ncpu_weight_multiplier = nan", 2, "finite"),
        (f"[pci]\nalias = {{'name': '{SECRET}'}}", 2, "JSON"),
        (f'[pci]\nalias = {{"name": "a", "numa_policy": "{SECRET}"}}', 2, "numa_policy"),
    ],
)
def test_errors_give_the_line_and_no_secret(read, text, line, cause):
    with pytest.raises(InputError, match=rf"nova\.conf: line {line}\b.*{cause}") as caught:
        read(text)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_stray_secret_that_parses_as_a_key_is_not_repeated(read):
    [warning] = map(str, read(f"[scheduler]\n{SECRET}==\n").findings)
    assert SECRET not in warning


def test_printed_lines_read_back(read):
    config = NovaConfig().with_options(
        {
            "enabled_filters": ["ComputeFilter", "PciPassthroughFilter"],
            "ram_weight_multiplier": "-0.25",
            "pci_in_placement": None,
            "metrics_weight_multiplier": 2,
            "resource_class_weight_multipliers": {"VGPU": 2, "PCPU": -1e-7},
            "packing_host_numa_cells_allocation_strategy": True,
        }
    )
    assert config.resource_class_weight_multipliers == (("VGPU", 2.0), ("PCPU", -1e-7))
    assert read("\n".join(config.to_conf_lines())) == config
    assert NovaConfig().to_conf_lines() == []


def test_a_misspelt_option_is_refused():
    with pytest.raises(InputError, match="did you mean 'ram_weight_multiplier'"):
        NovaConfig().with_options({"ram_weight_multipler": 1})
