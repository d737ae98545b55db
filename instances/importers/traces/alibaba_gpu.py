"""Alibaba's 2023 GPU trace: nodes, and pods that take a share of one GPU or several whole ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from random import Random
from typing import Literal

from instances.errors import InputError
from instances.formats import limits
from instances.formats.csv_file import CsvRow, named_once, read_table
from instances.formats.files import FilePath, encodable
from instances.formats.schema import FlavorSpec, HostSpec, Instance, RequestSpec
from instances.importers.notes import note_on
from instances.model.names import custom_name
from instances.model.units import GPU_SHARE, SHARES_IN_GPU

NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu", "model")
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli")

_TIME_COLUMNS = ("creation_time", "deletion_time")
_MOST_MODEL_LENGTH = 64


@dataclass(frozen=True, slots=True)
class _Shape:
    cpu_milli: int
    memory_mib: int
    gpus: int
    gpu_milli: int
    models: frozenset[str]
    """The traits of the allowed GPU models; empty allows any."""

    @property
    def gpu_units(self) -> int:
        return self.gpus * self.gpu_milli


@dataclass(frozen=True, slots=True)
class _Pod:
    name: str
    shape: _Shape
    arrive: int = 0
    depart: int | None = None


def read_alibaba_gpu(
    nodes_csv: FilePath,
    pods_csv: FilePath,
    *,
    load: float | None = None,
    seed: int = 0,
    value: Literal["pod", "gpu"] = "pod",
    timed: bool = False,
) -> Instance:
    """The pods as one batch, or with `timed` as they come and go.

    `load` resamples the pods until they ask for that share of the GPUs. With `value="gpu"`, a pod
    is worth the GPUs that it asks for; otherwise each is worth 1.
    """
    if load is not None and timed:
        raise InputError("it resamples one batch, so it cannot go with timed", "load")
    node_rows = read_table(nodes_csv, NODE_COLUMNS, most_rows=limits.HOSTS)
    hosts = tuple(map(_host, named_once(node_rows, "sn")))
    columns = POD_COLUMNS + (_TIME_COLUMNS if timed else ())
    pod_rows = named_once(read_table(pods_csv, columns, ("gpu_spec",)), "name")
    listed = [_pod(row, timed) for row in pod_rows]
    pods = [pod for pod in listed if pod.depart != pod.arrive]
    times = "scheduling times" if timed else "times (the pods are one batch)"
    notes = [f"QoS classes, pod phases and {times} are dropped; VCPU counts millicores"]
    instant = (pod.name for pod in listed if pod.depart == pod.arrive)
    notes += note_on("pods that are deleted as they are created are dropped", instant)
    if value == "gpu" and any(not pod.shape.gpus for pod in listed):
        notes.append("pods without a GPU are worth 0, so the optimum may leave them out")
    cards = [card for host in hosts for card in host.providers]
    if load is not None:
        pods = _resampled(pods, load, len(cards), Random(seed))
        notes.append(f"the pods are resampled to {load:.1%} of the GPUs, with seed {seed}")

    models = frozenset(trait for card in cards for trait in card.traits)
    shapes = dict.fromkeys(pod.shape for pod in pods)
    flavors = {shape: _flavor(number, shape, models) for number, shape in enumerate(shapes, 1)}
    requests = (
        RequestSpec(
            name=pod.name,
            flavor=flavors[pod.shape].name,
            value=pod.shape.gpu_units / SHARES_IN_GPU if value == "gpu" else 1,
            arrive=pod.arrive,
            depart=pod.depart,
        )
        for pod in pods
    )
    return Instance(
        name=f"alibaba-{encodable(Path(pods_csv).stem)}"[: limits.NAME_LENGTH],
        description=f"VCPU counts millicores, and {GPU_SHARE} thousandths of one GPU.",
        notes=tuple(notes),
        hosts=hosts,
        flavors=tuple(flavors.values()),
        requests=tuple(requests),
    )


def _model_trait(model: str) -> str:
    return custom_name(f"GPU_{model.strip()[:_MOST_MODEL_LENGTH] or 'UNKNOWN'}")


def _host(row: CsvRow) -> HostSpec:
    card = {"inventories": {GPU_SHARE: SHARES_IN_GPU}, "traits": [_model_trait(row.text("model"))]}
    gpus = row.whole("gpu", most=limits.CARDS)
    inventories = {"VCPU": row.whole("cpu_milli"), "MEMORY_MB": row.whole("memory_mib")}
    cards = [{"name": f"gpu{number}", **card} for number in range(gpus)]
    fields = {"name": row.name("sn"), "inventories": inventories, "providers": cards}
    return HostSpec.model_validate(fields)


def _pod(row: CsvRow, timed: bool) -> _Pod:
    gpus = row.whole("num_gpu", most=limits.REQUEST_GROUPS)
    share = row.whole("gpu_milli", 1 if gpus else 0, SHARES_IN_GPU)
    if share and not gpus:
        raise row.error("gpu_milli", f"should be 0 where num_gpu is 0; got {share}")
    models = [model for model in row.text("gpu_spec").split("|") if gpus and model.strip()]
    cpu, memory = row.whole("cpu_milli", most=limits.GUEST_CPUS), row.whole("memory_mib")
    shape = _Shape(cpu, memory, gpus, share, frozenset(map(_model_trait, models)))
    if not timed:
        return _Pod(row.name("name"), shape)
    arrive = row.whole("creation_time", most=limits.TIME)
    depart = row.whole("deletion_time", arrive, limits.TIME) if row.text("deletion_time") else None
    return _Pod(row.name("name"), shape, arrive, depart)


def _resampled(pods: Sequence[_Pod], load: float, gpus: int, random: Random) -> list[_Pod]:
    """The pods and then random repeats, up to the first that would pass the load; shuffled."""
    if not 0 < load < inf:
        raise InputError(f"should be above 0, such as 1.3 for 130%; got {load}", "load")
    asked, budget = sum(pod.shape.gpu_units for pod in pods), load * gpus * SHARES_IN_GPU
    if not asked or not gpus:
        raise InputError("it is a share of the GPUs, so nodes and pods must have some", "load")
    if budget / asked * len(pods) > limits.GUESTS:
        raise InputError(f"it needs more pods than the limit of {limits.GUESTS:,}", "load")
    unused, chosen = random.sample(pods, len(pods)), list[_Pod]()
    while True:
        if unused:
            pod = unused.pop()
        else:
            pod = random.choice(pods)
            pod = replace(pod, name=f"{pod.name[:200]}-repeat-{len(chosen) - len(pods) + 1}")
        budget -= pod.shape.gpu_units
        if budget < 0:
            return random.sample(chosen, len(chosen))
        chosen.append(pod)


def _flavor(number: int, shape: _Shape, models: frozenset[str]) -> FlavorSpec:
    # A flavor's own sizes start at 1; an extra spec overrides them with 0.
    sizes = {"resources:VCPU": shape.cpu_milli, "resources:MEMORY_MB": shape.memory_mib}
    specs = {key: "0" for key, size in sizes.items() if not size}
    # A flavor cannot require one of several traits, so it forbids all the others.
    forbidden = sorted(models - shape.models) if shape.models else []
    for suffix in [""] if shape.gpus == 1 else map(str, range(1, shape.gpus + 1)):
        specs[f"resources{suffix}:{GPU_SHARE}"] = str(shape.gpu_milli)
        specs |= {f"trait{suffix}:{trait}": "forbidden" for trait in forbidden}
    if shape.gpus > 1:
        specs["group_policy"] = "isolate"
    name = f"c{shape.cpu_milli}.m{shape.memory_mib}"
    name += f".g{shape.gpus}x{shape.gpu_milli}" if shape.gpus else ""
    name += f".spec{number}" if shape.models else ""
    vcpus, ram = max(shape.cpu_milli, 1), max(shape.memory_mib, 1)
    return FlavorSpec(name=name, vcpus=vcpus, ram=ram, extra_specs=specs)
