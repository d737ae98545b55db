"""Writes the made-up load of the shipped examples: python -m tests.walkthroughs.example_usage"""

import json
import re

import numpy as np

from instances.examples import example_path, folder_path
from instances.formats.series import as_samples, encode

START, HOUR = 1_788_134_400, 3600  # A Monday, at midnight in UTC.
# Each project's busiest hour, the share of its CPUs that a server then uses, and its weight.
PROJECTS = {
    "shop": (14, 0.3, 4),
    "office": (10, 0.25, 3),
    "batch": (2, 0.35, 2),
    "lab": (16, 0.15, 2),
}
IDLE, OVERSIZED = 0.07, 0.15  # The shares of the servers that are so.


def workload(random, project, hours, vcpus):
    """The shares of its CPUs and of its memory that one server uses at these hours."""
    busiest, height, _ = PROJECTS[project]
    wave = ((1 + np.cos((hours - busiest) * np.pi / 12)) / 2) ** 2
    wave *= np.where((hours // 24 % 7 >= 5) & (project != "batch"), 0.5, 1)
    kind, noise = random.random(), random.uniform(0.85, 1.15, len(hours))
    if kind < IDLE:
        return noise * min(0.02, 0.1 / vcpus), np.full(len(hours), 0.15)
    if kind < IDLE + OVERSIZED:
        return (0.04 + 0.08 * wave) * noise, np.full(len(hours), random.uniform(0.15, 0.3))
    cpu = (0.05 + height * random.uniform(0.7, 1.3) * wave) * noise
    return cpu, random.uniform(0.45, 0.7) + np.round(0.06 * wave, 2)


def running_cloud(days=14):
    """The example's text with a project and hourly series for each server, one to a line."""
    text, random = example_path("running-cloud").read_text(), np.random.default_rng(0)
    vcpus = {flavor["name"]: flavor["vcpus"] for flavor in json.loads(text)["flavors"]}
    weights, hours = np.array([weight for *_, weight in PROJECTS.values()]), np.arange(24 * days)

    def measured(line):
        server = json.loads(line[0])
        project = str(random.choice(list(PROJECTS), p=weights / weights.sum()))
        cpu, memory = workload(random, project, hours, vcpus[server["flavor"]])
        usage = {"cpu": encode(as_samples(cpu)), "memory": encode(as_samples(memory))}
        return json.dumps(server | {"project": project, "usage": usage})

    period = json.dumps({"start": START, "step": HOUR, "intervals": len(hours)})
    text = re.sub(r'(  "usage": .*\n)?(?=  "servers": )', "", text)
    text = text.replace('  "servers": ', f'  "usage": {period},\n  "servers": ')
    return re.sub(r'\{"name": "vm-.*\}', measured, text)


def site_csv(days=8):
    """A sample every two hours for each server of the OpenStack walkthrough."""
    saved, random = folder_path("openstack-files") / "saved", np.random.default_rng(0)
    flavors = {f["Name"]: f for f in json.loads((saved / "flavors.json").read_text())}
    hours, lines = np.arange(0, 24 * days, 2), ["server,time,cpu,memory"]
    for server in json.loads((saved / "servers.json").read_text()):
        vcpus, ram = (flavors[server["Flavor"]][key] for key in ("VCPUs", "RAM"))
        cpu, memory = workload(random, server["Project ID"], hours, vcpus)
        for time, cpus, mib in zip(START + HOUR * hours, cpu * vcpus, memory * ram, strict=True):
            lines.append(f"{server['Name']},{time},{cpus:.2f},{mib:.0f}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    example_path("running-cloud").write_text(running_cloud())
    (folder_path("openstack-files") / "usage.csv").write_text(site_csv())
