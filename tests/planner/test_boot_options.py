"""A root volume, image properties and ports, in `explain` and `capacity` alike."""

import pytest

import planner

VFS = {"name": "vf", "vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"}
HOST = {
    "name": "h",
    "inventories": {"VCPU": 16, "MEMORY_MB": 65536, "DISK_GB": 100},
    "pci": [VFS | {"physical_network": "p1", "count": 5}],
}
CLOUD = {"hosts": [HOST], "flavors": [{"name": "f", "vcpus": 2, "ram": 1024, "disk": 30}]}


@pytest.mark.parametrize(
    ("options", "fits"),
    [
        ({}, 100 // 30),
        ({"boot_from_volume": True}, 16 // 2),
        ({"boot_from_volume": True, "ports": ["p1"]}, 5),
        ({"ports": ["p1,count=2"]}, 5 // 2),
        ({"ports": [{"physical_network": "p2"}]}, 0),
        ({"image_properties": ["trait:CUSTOM_X=required"]}, 0),
        ({"image_properties": {"trait:CUSTOM_X": "required"}}, 0),
    ],
)
def test_both_commands_count_the_same_guests(tmp_path, options, fits):
    conf = tmp_path / "nova.conf"
    conf.write_text("[filter_scheduler]\nenabled_filters = ComputeFilter,PciPassthroughFilter\n")
    [answer] = planner.capacity(CLOUD, "f", policy=conf, workers=1, **options).answers
    assert (answer.policy_fits, answer.fits) == (fits, fits)
    assert planner.explain(CLOUD, flavor="f", count=9, policy=conf, **options).placed == fits


@pytest.mark.parametrize(
    ("volumes", "asked", "fits"),
    [(1, None, 70 // 30), (2, None, 10 // 2), (2, False, 70 // 30), (1, True, 12 // 2)],
)
def test_new_guests_boot_as_most_servers_of_their_flavor_do(volumes, asked, fits):
    local = {"name": "s", "flavor": "f", "host": "h"}
    cloud = CLOUD | {"servers": [local, local | {"count": volumes, "boot_from_volume": True}]}
    counts = planner.capacity(cloud, "f", boot_from_volume=asked, workers=1)
    explained = planner.explain(cloud, flavor="f", count=9, boot_from_volume=asked)
    assert counts.answers[0].fits == explained.placed == fits
    for report in counts, explained:
        assert ("from a volume" in str(report.warnings)) == (volumes == 2 and asked is None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"image_properties": ["hw_numa_nodes"]}, "KEY=VALUE"),
        ({"image_properties": ["a=1", "a=2"]}, "twice"),
        ({"ports": ["p1,count=0"]}, "--port.*count"),
        ({"ports": ["p1,cuont=2"]}, "unknown field.*count"),
        ({"ports": ["p1"], "flavor": None}, "give a flavor"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(planner.InputError, match=cause):
        planner.explain(CLOUD, **{"flavor": "f"} | options)
