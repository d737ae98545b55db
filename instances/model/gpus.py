"""GPU models and their legal static MIG layouts."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

from instances.errors import InputError, spelt_as_known
from instances.formats.schema import GpuModelSpec, GpuSpec
from instances.model.names import custom_name


@cache
def _built_in_models() -> tuple[GpuModelSpec, ...]:
    listed = json.loads(files("instances").joinpath("gpu_models.json").read_bytes())
    return tuple(map(GpuModelSpec.model_validate, listed))


def gpu_models(added: Iterable[GpuModelSpec] = ()) -> dict[str, GpuModelSpec]:
    """The built-in models and an instance's own, by name."""
    return {model.name: model for model in (*_built_in_models(), *added)}


def partition_class(profile: str) -> str:
    return custom_name(f"MIG_{profile}")


def whole_card_class(model: str) -> str:
    return custom_name(f"GPU_{model}")


def is_legal(model: GpuModelSpec, partitions: Mapping[str, int]) -> bool:
    """Whether the partitions can take memory slots that do not overlap."""
    occupancies = {0}  # bit masks of the slots taken
    for name, count in partitions.items():
        profile = model.profiles[name]
        spans = [(2**profile.slots - 1) << start for start in profile.starts]
        for _ in range(count):
            occupancies = {
                taken | span for taken in occupancies for span in spans if not taken & span
            }
            if not occupancies:
                return False
    return True


def checked_card(card: GpuSpec, models: Mapping[str, GpuModelSpec]) -> GpuSpec:
    """The card with its model and profiles spelt as the catalogue spells them."""
    model = spelt_as_known("GPU model", card.model, models, "model")
    profiles = models[model].profiles
    partitions: dict[str, int] = {}
    for written, count in card.partitions.items():
        profile = spelt_as_known(f"{model} profile", written, profiles, "partitions")
        if count:
            partitions[profile] = partitions.get(profile, 0) + count
    if not is_legal(models[model], partitions):
        layout = " + ".join(f"{count} x {profile}" for profile, count in partitions.items())
        cause = f"illegal MIG layout: {layout} cannot share the memory slots of one {model}"
        raise InputError(cause, "partitions")
    if card.attach == "mdev" and not partitions:
        cause = "an mdev card needs partitions; list a plain vGPU type under `providers`"
        raise InputError(cause, "partitions")
    return card.model_copy(update={"model": model, "partitions": partitions})
