"""`planner solve` on generated clouds and public traces."""

from tests.benchmarks.measure import gap, planner, solved

COLUMNS = "Instance", "Limit", "Admitted / bound", "Host cost / bound", "Time", "Memory"


def row(name, instance, seconds):
    objectives, _, run = solved(instance, seconds)
    return (
        name,
        f"{seconds} s",
        gap(objectives["admitted"]),
        gap(objectives["host_cost"]),
        *run.cells(),
    )


def rows(data, scratch):
    instance, runs = scratch / "instance.json", []
    for seed in range(20):
        planner("generate", "--hosts", 20, "--requests", 150, "--seed", seed, "-o", instance)
        runs.append(solved(instance, 5))
    proven = f"{sum(status == 'optimal' for _, status, _ in runs)} of 20 optimal"
    slowest = max(run for _, _, run in runs)
    yield "20 hosts, 150 VMs, slowest of 20 seeds", "5 s", proven, proven, *slowest.cells()

    planner("generate", "--hosts", 10_000, "--requests", 65_000, "--seed", 1, "-o", instance)
    yield row("10,000 hosts, 65,000 VMs", instance, 30)
    if data:
        huawei = data / "huawei-topology"
        for name in ("C1", "C2", "C3"):
            files = huawei / "PM_res.csv", huawei / f"VM_data_{name}.csv"
            planner("import", "huawei-topology", *files, "-o", instance)
            yield row(f"Huawei {name}, with anti-affinity", instance, 45)
        planner("import", "alibaba-gpu-2023", data / "alibaba-gpu-2023", "-o", instance)
        yield row("Alibaba, default list, all nodes", instance, 60)
