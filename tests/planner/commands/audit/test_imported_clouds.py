"""`audit` and `explain` on what the real services said of a cloud with one planted leak."""

import json

import pytest

from tests.openstack.recording import RECORDINGS, Recording


@pytest.mark.parametrize("name", ["pci-in-nova", "pci-in-placement"])
@pytest.mark.parametrize("with_database", [True, False])
def test_only_the_planted_leak_is_found(run, tmp_path, name, with_database):
    recording, cloud = Recording(RECORDINGS / name), tmp_path / "cloud.json"
    source = ["--from", recording.saved("json", tmp_path), "--nova-conf", recording.conf]
    source += ["--database", recording.database] * with_database
    assert run("import", "openstack", *source, "-o", cloud).code == 0

    ran = run("audit", cloud, "--policy", recording.conf, "--json")
    [leak] = json.loads(ran.out)["findings"]
    assert (ran.code, leak["code"], leak["suspected"]) == (1, "leaked-allocation", False)
    assert (leak["host"], leak["figures"]) == ("cmp3", {"MEMORY_MB": 81920, "VCPU": 4})

    asked = "--flavor", "big", "--count", "4", "--policy", recording.conf, "--json"
    fix = json.loads(run("explain", cloud, *asked).out)["fixes"][0]
    assert (fix["kind"], fix["placed"]) == ("leak", 4)
    assert fix["commands"][-1] == leak["commands"][-1]
