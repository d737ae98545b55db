"""`fgd` beside its authors' results, on Alibaba's GPU nodes at 130% load."""

import sys
from statistics import fmean

import planner
from instances.importers.traces.alibaba_gpu import read_alibaba_gpu
from instances.resolve import resolve

COLUMNS = "Pod list", "The authors", "`fgd`", "Least and most", "Within one point"
PUBLISHED = {"default": 95.39, "gpushare100": 86.90, "gpuspec33": 94.55}
SEEDS = range(10)


def allocated(folder, pods, seed):
    """The percentage of the GPUs that the replay allocates."""
    files = folder / "openb_node_list_gpu_node.csv", folder / f"openb_pod_list_{pods}.csv"
    cloud = resolve(read_alibaba_gpu(*files, load=1.3, seed=seed, value="gpu"))
    result = planner.simulate(cloud, "fgd")
    assert not result.violations
    gpus = sum(len(host.hardware.children) for host in cloud.hosts)
    return 100 * result.objectives["admitted"].value / gpus


def rows(data, scratch):
    if data is None:
        sys.exit("the suite `fgd` needs --data")
    for pods, published in PUBLISHED.items():
        shares = [allocated(data / "alibaba-gpu-2023", pods, seed) for seed in SEEDS]
        yield (
            f"`{pods}`",
            f"{published:.2f}%",
            f"{fmean(shares):.2f}%",
            f"{min(shares):.2f}% to {max(shares):.2f}%",
            "yes" if abs(fmean(shares) - published) <= 1 else "no",
        )
