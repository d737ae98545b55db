"""A generated cloud."""

from typing import Any

from instances.generate.random_cloud import generate as build


def generate(
    hosts: int,
    *,
    seed: int = 0,
    requests: int | None = None,
    load: float = 0.85,
    running: float = 0.0,
    anti_affinity: float = 0.0,
) -> dict[str, Any]:
    """A seeded cloud with NUMA, PCI and MIG, as a dict to edit, solve or save as JSON."""
    return build(
        hosts, seed, requests=requests, load=load, running=running, anti_affinity=anti_affinity
    ).to_dict()
