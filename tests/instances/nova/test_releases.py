"""Releases and suggested commands. The facts are those of Nova's tags 25.0.0 to 33.0.0."""

import shlex

import pytest

from instances.errors import InputError
from instances.nova import commands
from instances.nova.config import NovaConfig
from instances.nova.reader import read_nova_conf
from instances.nova.releases import find_release, implied_release

PACKING = "packing_host_numa_cells_allocation_strategy"


@pytest.mark.parametrize(
    "written", ["CARACAL", " 2024.1", "29", 29, "29.2.0", "Nova 29", "unmaintained/2024.1"]
)
def test_a_release_has_several_names(written):
    assert str(find_release(written)) == "2024.1 Caracal (Nova 29)"


@pytest.mark.parametrize("written", ["Xena", "24", "2024", "2024.3", "", "Zed 2024.1"])
def test_an_unknown_or_ambiguous_release_is_refused(written):
    with pytest.raises(InputError, match="no release is named"):
        find_release(written)


def test_yoga_packs_cells_unless_told_not_to():
    told = NovaConfig().with_options({PACKING: False})
    assert getattr(NovaConfig().in_release(find_release("yoga")), PACKING)
    assert not getattr(told.in_release(find_release("yoga")), PACKING)
    assert not getattr(NovaConfig().in_release(find_release("zed")), PACKING)


def test_an_option_is_ignored_before_its_release():
    config = NovaConfig(pci_in_placement=True)
    early = config.in_release(find_release("zed"))
    assert early.pci_in_placement is False
    assert "it came in 2023.1" in str(early.findings[0])
    assert config.in_release(find_release("2023.1")).pci_in_placement is True


def test_what_only_the_planner_has_is_kept_in_every_release():
    config = NovaConfig(pci_in_placement=None, gpu_pci_weight_multiplier=2)
    early = config.in_release(find_release("yoga"))
    assert (early.gpu_pci_weight_multiplier, early.findings) == (2, ())


def test_a_dangerous_command_follows_its_read_only_form():
    look, change = commands.in_safe_order([commands.heal_allocations("u")] * 2)
    assert (look.dangerous, look.text.endswith("--dry-run")) == (False, True)
    assert str(change).startswith("# DANGEROUS")


@pytest.mark.parametrize("name", ["a b", "$(reboot)", "it's; ls", "--help"])
def test_a_name_stays_one_argument(name):
    words = shlex.split(commands.show_flavor(name).text)
    assert words[3:] == (["--", name] if name.startswith("-") else [name])


@pytest.mark.parametrize(
    ("minor", "label", "doubt"),
    [
        (87, "Yoga", "so old a release"),
        (93, "Zed", None),
        (95, "2023.1", "--release 2023.2"),
        (96, "2024.1", "--release 2024.2"),
        (103, "2026.1", None),
        (104, "2026.2", None),
        (120, "2026.2", "so new a release"),
    ],
)
def test_the_api_version_implies_a_release(minor, label, doubt):
    release, note = implied_release((2, minor))
    assert release.label == label
    assert doubt in note if doubt else note is None


def test_of_a_folder_only_the_schedulers_files_are_read(tmp_path):
    files = {
        "nova.conf": "ram_weight_multiplier = -1\ncpu_weight_multiplier = 3",
        "nova-old.conf": "ram_weight_multiplier = 5",
        "nova-scheduler.conf": "disk_weight_multiplier = 7\npci_weight_multiplier = 8",
        "nova.conf.d/a.conf": "disk_weight_multiplier = 4\ncpu_weight_multiplier = 6",
        "nova-scheduler.conf.d/10-pack.conf": "cpu_weight_multiplier = -2",
    }
    for name, lines in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"[filter_scheduler]\n{lines}\n")
    expected = {"ram": -1, "cpu": -2, "disk": 4, "pci": 8}
    assert read_nova_conf(tmp_path).changes() == {
        f"{n}_weight_multiplier": v for n, v in expected.items()
    }
