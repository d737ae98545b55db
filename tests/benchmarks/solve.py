"""`planner solve` on generated clouds and public traces."""

from tests.benchmarks import instances
from tests.benchmarks.measure import gap, planner, solved

COLUMNS = "Instance", "Limit", "Admitted / bound", "Cost or peak load / bound", "Time", "Memory"


def row(name, instance, seconds, *options):
    objectives, _, run = solved(instance, seconds, *options)
    admitted, _, last = objectives.values()
    return name, f"{seconds} s", gap(admitted), gap(last), *run.cells()


def rows(data, scratch):
    instance, runs = scratch / "instance.json", []
    for seed in range(20):
        planner("generate", "--hosts", 20, "--requests", 150, "--seed", seed, "-o", instance)
        runs.append(solved(instance, 5))
    proven = f"{sum(status == 'optimal' for _, status, _ in runs)} of 20 optimal"
    slowest = max(run for _, _, run in runs)
    yield "20 hosts, 150 VMs, slowest of 20 seeds", "5 s", proven, proven, *slowest.cells()

    planner("generate", "--hosts", 10_000, "--requests", 65_000, "--seed", 1, "-o", instance)
    yield row("10,000 hosts, 65,000 VMs", instance, 10)
    yield row("`churn 200`, seed 101", instances.fleet(scratch, "churn", 200, 101), 30)
    plain = instances.fleet(scratch, "plain", 200, 101)
    yield row("`plain 200`, seed 101, balance", plain, 20, "--objective", "balance")
    if data:
        huawei = data / "huawei-topology"
        for name in ("C1", "C2", "C3"):
            files = huawei / "PM_res.csv", huawei / f"VM_data_{name}.csv"
            planner("import", "huawei-topology", *files, "-o", instance)
            yield row(f"Huawei {name}, with anti-affinity", instance, 45)
        yield row("Alibaba, default list, all nodes", instances.alibaba_batch(data, scratch), 60)
        for pods in ("default", "gpushare100", "gpuspec33"):
            overloaded = instances.alibaba_overloaded(data, scratch, pods)
            yield row(f"Alibaba at 130%, `{pods}`", overloaded, 20)
