"""Bad input names the file, the place and the cause."""

import json

import pytest

from instances.errors import InputError
from instances.formats import limits
from instances.resolve import read_cloud
from tests.instances.documents import VF, document, flavor, guest, host

CLEAN = json.dumps(document(), indent=1)
CARD = {"name": "gpu0", "model": "A100-80GB", "attach": "mdev", "partitions": {"4g.40gb": 2}}
CELL = {"id": 0, "memory_mb": 1024}


def refusal(tmp_path, content):
    path = tmp_path / "cloud.json"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError) as caught:
        read_cloud(path)
    assert str(caught.value).startswith(f"{path}: ")
    return caught.value


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        ('{\n  "hosts": [}', "line 2, column 13", "not valid JSON"),
        ("", "", "it is empty"),
        ("[]", "top level", "should be an object"),
        ("{}", "hosts", "required"),
        (b'{\n"name": "\x00\xe9"}', "line 2", "not text"),
        ('{"name": "a", "hosts": [], "hosts": []}', "the object named 'a'", "appears twice"),
        ('{"hosts": [{"name": "a", "cost": NaN}]}', "hosts[0].cost", "finite"),
        pytest.param("[" * 200_000, "", "nested too deeply", id="nesting"),
        pytest.param('{"format": ' + "9" * 9000 + "}", "", "too many digits", id="digits"),
    ],
)
def test_broken_text(tmp_path, content, place, cause):
    error = refusal(tmp_path, content)
    assert error.place == place
    assert cause in error.cause


@pytest.mark.parametrize(
    ("changes", "place", "cause"),
    [
        ({"format": 2, "novelty": 1}, "format", "newer"),
        ({"format": "2"}, "format", "newer"),
        ({"hosts": {"name": "a"}}, "hosts", "should be a list"),
        # Misspellings
        ({"flavours": []}, "flavours", "did you mean 'flavors'?"),
        ({"requests": [{"name": "a", "flavour": "small"}]}, "requests[0].flavour", "'flavor'?"),
        ({"hosts": [host(cells=[CELL | {"sockt": 0}])]}, "hosts[0].cells[0].sockt", "'socket'?"),
        (
            {"hosts": [host(inventories={"VCPU": {"total": 1, "reserve": 1}})]},
            "hosts[0].inventories.VCPU.reserve",
            "did you mean 'reserved'?",
        ),
        (
            {"hosts": [host(inventories={"VCPUS": 1})]},
            "hosts[0] (compute).inventories.VCPUS",
            "did you mean 'VCPU'?",
        ),
        ({"hosts": [host(traits=["ssd"])]}, "hosts[0] (compute).traits", "CUSTOM_ trait"),
        ({"requests": [guest(flavor="smal")]}, "requests[0].flavor", "did you mean 'small'?"),
        ({"requests": [guest(group="ha")]}, "requests[0].group", "no server group"),
        ({"servers": [guest(host="compte")]}, "servers[0].host", "did you mean 'compute'?"),
        ({"aggregates": [{"name": "a", "hosts": ["Compute"]}]}, "aggregates[0].hosts[0]", "mean"),
        # Duplicates
        ({"hosts": [host(), host()]}, "hosts", "duplicate name 'compute'"),
        ({"hosts": [host(count=2), host(name="compute-2")]}, "hosts", "'compute-2'"),
        ({"flavors": [flavor(), flavor()]}, "flavors", "duplicate name 'small'"),
        ({"requests": [guest(count=2), guest(name="vm-1")]}, "requests", "duplicate request"),
        ({"hosts": [host(cells=[CELL, CELL])]}, "hosts[0] (compute).cells", "duplicate cell id"),
        ({"pci_aliases": [{"name": "vf", **VF}] * 2}, "pci_aliases[1]", "duplicate alias"),
        # Contradictions
        ({"hosts": [host(gpus=[CARD])]}, "hosts[0] (compute).gpus[0].partitions", "illegal MIG"),
        (
            {"hosts": [host(pci=[{"name": "nic", "cell": 2}])]},
            "hosts[0] (compute).pci[0].cell",
            "no cell 2",
        ),
        (
            {"hosts": [host(cells=[CELL | {"hugepages": {"1GB": 2}}])]},
            "hosts[0] (compute).cells[0].hugepages",
            "exceed memory_mb",
        ),
        (
            {"hosts": [host(providers=[{"name": "a", "parent": "a"}])]},
            "hosts[0] (compute).providers",
            "cycle",
        ),
        ({"requests": [guest(arrive=5, depart=5)]}, "requests[0].depart", "later than arrive"),
        ({"flavors": [flavor(vcpus=True)]}, "flavors[0].vcpus", "should be a number"),
        ({"requests": [guest(count=-1)]}, "requests[0].count", "got -1"),
        # Limits
        ({"hosts": [host(count=10**12)]}, "hosts[0].count", "limit of 200,000"),
        ({"hosts": [host(count=200_000), host(name="b")]}, "hosts", "limit of 200,000"),
        ({"requests": [guest(count=2_000_000), guest(name="b")]}, "requests", "of 2,000,000"),
        ({"hosts": [host(cells=[CELL] * 65)]}, "hosts[0].cells", "limit of 64"),
        ({"flavors": [flavor(ram=2**31)]}, "flavors[0].ram", "limit of 2,147,483,647"),
        ({"requests": [guest(value=1e-7)]}, "requests[0].value", "at most 6 decimals"),
        ({"requests": [guest(name="x" * 256)]}, "requests[0].name", "255"),
    ],
)
def test_bad_content(tmp_path, changes, place, cause):
    error = refusal(tmp_path, json.dumps(document(**changes)))
    assert error.place == place
    assert cause in error.cause


def test_file_past_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", len(CLEAN) - 1)
    assert "larger than the limit" in refusal(tmp_path, CLEAN).cause


@pytest.mark.parametrize("name", ["absent.json", "."])
def test_unreadable_file(tmp_path, name):
    with pytest.raises(InputError, match="cannot read it"):
        read_cloud(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    path = tmp_path / "cloud.json"
    path.write_text(f"\ufeff{CLEAN}", encoding=encoding, newline="\r\n")
    assert [request.name for request in read_cloud(path).requests] == ["vm"]
