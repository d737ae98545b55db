"""A cloud of two pools, small enough to work out by hand."""


def two_pools():
    """Four general hosts of 8 CPUs each run one guest of 4, so `whole` fits only after one move.

    The guests fill two hosts, and a third is the spare: one host of cost 100 can go. Each of the
    two GPU hosts has two cards. One runs two guests, and the other one guest that takes all its
    CPUs, so its second card is of no use, and neither host can be lost.
    """
    cards = [{"name": "cards", "vendor_id": "10de", "product_id": "20b5", "count": 2}]
    shared = {"inventories": {"VCPU": 8, "MEMORY_MB": 16384}}
    plain, card = {"trait:CUSTOM_ACME": "forbidden"}, {"pci_passthrough:alias": "a100:1"}
    on_gpus = ("small-gpu", 1), ("small-gpu", 1), ("large-gpu", 2)
    return {
        "name": "acme-prod",
        "cost_unit": "EUR a year",
        "hosts": [
            {"name": "cmp", "count": 4, "cost": 100, **shared},
            {"name": "accel", "count": 2, "cost": 900, "traits": ["CUSTOM_ACME"], "pci": cards}
            | shared,
        ],
        "aggregates": [{"name": "general", "hosts": ["cmp"]}, {"name": "gpu", "hosts": ["accel"]}],
        "pci_aliases": [{"name": "a100", "vendor_id": "10de", "product_id": "20b5"}],
        "flavors": [
            {"name": "half", "vcpus": 4, "ram": 4096, "extra_specs": plain},
            {"name": "whole", "vcpus": 8, "ram": 4096, "extra_specs": plain},
            {"name": "small-gpu", "vcpus": 2, "ram": 2048, "extra_specs": card},
            {"name": "large-gpu", "vcpus": 8, "ram": 2048, "extra_specs": card},
        ],
        "servers": [
            *({"name": f"web{n}", "flavor": "half", "host": f"cmp-{n}"} for n in range(1, 5)),
            *(
                {"name": f"train{n}", "flavor": flavor, "host": f"accel-{host}"}
                for n, (flavor, host) in enumerate(on_gpus)
            ),
        ],
    }
