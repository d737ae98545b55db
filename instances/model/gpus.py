"""GPU models and their legal static MIG layouts."""

import json
from collections import Counter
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
    """NVIDIA has both `1g.24gb+me` and `1g.24gb-me`, which must not share a class."""
    return custom_name(f"MIG_{profile.replace('gb-me', 'gb-no-me')}")


def whole_card_class(model: str) -> str:
    return custom_name(f"GPU_{model}")


def has_engines_for(model: GpuModelSpec, partitions: Mapping[str, int]) -> bool:
    """Whether a card has the media engines that the partitions take."""
    taken: Counter[str] = Counter()
    for name, count in partitions.items():
        taken.update({engine: n * count for engine, n in model.profiles[name].engines.items()})
    return taken <= Counter(model.engines)


def is_legal(model: GpuModelSpec, partitions: Mapping[str, int]) -> bool:
    """Whether the partitions have their engines, and memory slots that do not overlap."""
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
    return has_engines_for(model, partitions)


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
        short = "memory slots" if has_engines_for(models[model], partitions) else "media engines"
        cause = f"illegal MIG layout: {layout} cannot share the {short} of one {model}"
        raise InputError(cause, "partitions")
    if card.attach == "mdev" and not partitions:
        cause = "an mdev card needs partitions; list a plain vGPU type under `providers`"
        raise InputError(cause, "partitions")
    return card.model_copy(update={"model": model, "partitions": partitions})
