"""`fgd` beside its authors' results, on Alibaba's GPU nodes at 130% load."""

import sys
from statistics import fmean

import planner
from instances.importers.traces.alibaba_gpu import read_alibaba_gpu
from instances.resolve import resolve

COLUMNS = "Pod list", "The authors", "`fgd`", "Least and most", "Within one point"
PUBLISHED = {
    "default": 95.39,
    "cpu050": 95.21,
    "cpu100": 95.35,
    "cpu200": 95.05,
    "cpu250": 93.41,
    "gpushare40": 94.15,
    "gpushare60": 91.40,
    "gpushare80": 89.31,
    "gpushare100": 86.90,
    "gpuspec10": 94.95,
    "gpuspec20": 94.84,
    "gpuspec25": 94.74,
    "gpuspec33": 94.55,
    "multigpu20": 95.65,
    "multigpu30": 96.46,
    "multigpu40": 96.99,
    "multigpu50": 97.18,
}
"""The authors' mean of ten seeds, for each list that they give results for."""
SEEDS = range(3)


def allocated(folder, pods, seed):
    """The percentage of the GPUs that the replay allocates."""
    files = folder / "openb_node_list_gpu_node.csv", folder / f"openb_pod_list_{pods}.csv"
    cloud = resolve(read_alibaba_gpu(*files, load=1.3, seed=seed, value="gpu"))
    result = planner.simulate(cloud, "fgd", seed=seed)
    assert not result.violations
    gpus = sum(len(host.hardware.children) for host in cloud.hosts)
    return 100 * result.objectives["admitted"].value / gpus


def rows(data, scratch):
    if data is None:
        sys.exit("the suite `fgd` needs --data")
    folder = data / "alibaba-gpu-2023"
    lists = [pods for pods in PUBLISHED if (folder / f"openb_pod_list_{pods}.csv").exists()]
    if not lists:
        sys.exit(f"{folder} has no pod list with a published result")
    for pods in lists:
        published = PUBLISHED[pods]
        shares = [allocated(folder, pods, seed) for seed in SEEDS]
        yield (
            f"`{pods}`",
            f"{published:.2f}%",
            f"{fmean(shares):.2f}%",
            f"{min(shares):.2f}% to {max(shares):.2f}%",
            "yes" if abs(fmean(shares) - published) <= 1 else "no",
        )
