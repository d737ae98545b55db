"""The folder of `tune --weigher`: a nova.conf, the weigher's package, and how to switch it on."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from importlib.resources import files

from instances.formats.schema import AliasSpec
from instances.model.devices import needs_placement
from instances.nova.config import OPTIONS, NovaConfig
from planner.commands.tune.weigher_words import kept_room_words
from room_weigher.settings import SECTION
from solvers import NovaPolicy

_PYPROJECT = """\
[build-system]
requires = ["setuptools>=61"]
build-backend = "setuptools.build_meta"

# Nova is not listed as a dependency, so that pip never changes the Nova that is installed.
[project]
name = "nova-room-weigher"
version = "{version}"
description = "A weigher for Nova's scheduler that keeps room for the cloud's flavors."
requires-python = ">=3.8"

[tool.setuptools]
packages = ["room_weigher"]
"""

_PROPOSAL = """\
**This is a proposal. Stock Nova cannot run it, so do not switch it on there.** The weights need the
use of each child provider, such as a GPU, which Nova gets from Placement but hands no weigher.
On stock Nova the weigher logs one error and gives every host 0.

Nova's scheduler would have to set `host_state.provider_summaries` where it sets
`host_state.allocation_candidates`: the entries of Placement's `provider_summaries` whose
`root_provider_uuid` is the host's, by UUID. It would also add each claim to their `used`, for the
next instance of the same request."""

_INSTALL = """\
On every node that runs nova-scheduler, install the package with the Python that runs it. If the
scheduler runs in a container, add the package to its image.

```sh
python3 -m pip install PATH/TO/THIS/FOLDER
cd / && python3 -c "import room_weigher.weigher"
```

Without pip, copy the folder `room_weigher` into that Python's `site-packages`. Go on only if the
import succeeds: nova-scheduler does not start if `weight_classes` lists a class that it lacks."""

_CHECK = """\
As it starts, nova-scheduler logs `RoomWeigher keeps room for {flavors} of the cloud's flavors`.
With `debug = true`, each boot with a choice of hosts logs `RoomWeigher: raw weights`.

If its options are missing or broken, it logs one error that says `RoomWeigher gives every host 0`,
and the other weighers decide. It never refuses a host.

`planner simulate CLOUD --policy PATH/TO/THIS/FOLDER` replays it. Fit it again when flavors, devices
or the names of aggregates change."""


def folder_files(
    policy: NovaPolicy,
    present: NovaConfig,
    is_proposal: bool,
    aliases: Sequence[AliasSpec] = (),
    notes: Sequence[str] = (),
) -> dict[str, str]:
    """The text of each file, by its relative path.

    `aliases` are the cloud's, and `notes` are paragraphs for the top of the README.
    """
    config = _as_nova_has_it(policy.nova_config, aliases)
    present = _as_nova_has_it(present.in_release(config.release), aliases)
    sources = sorted(files("room_weigher").iterdir(), key=lambda source: source.name)
    return {
        "README.md": "\n\n".join(_readme(policy, config, present, is_proposal, notes)) + "\n",
        "nova.conf": "\n".join(_nova_conf(config, is_proposal)) + "\n",
        "pyproject.toml": _PYPROJECT.format(version=version("planner")),
        **{
            f"room_weigher/{source.name}": source.read_text(encoding="utf-8")
            for source in sources
            if source.name.endswith(".py")
        },
    }


def _as_nova_has_it(config: NovaConfig, aliases: Sequence[AliasSpec]) -> NovaConfig:
    """With the cloud's aliases if it has none, and with a value in place of `auto`."""
    config = replace(config, aliases=config.aliases or tuple(aliases))
    if config.pci_in_placement is None:
        needed = any(map(needs_placement, config.aliases))
        return replace(config, pci_in_placement=needed, report_in_placement=needed)
    return config


def _nova_conf(config: NovaConfig, is_proposal: bool) -> Iterator[str]:
    if is_proposal:
        yield "# A proposal: stock Nova cannot run this weigher."
    yield "# The cloud's scheduling options, with the weigher. README.md has the lines to change."
    # Another release may have other defaults, so what was set stays set.
    stated = {name for name in config.written if config.release.has(name)}
    yield from config.conf_lines(stated.union(config.changes()))
    if config.aliases:
        yield "[pci]"
        yield from map(_alias_line, config.aliases)


def _alias_line(alias: AliasSpec) -> str:
    fields = alias.model_dump(exclude_defaults=True)
    if alias.traits:
        fields["traits"] = ",".join(alias.traits)
    if alias.live_migratable is not None:
        fields["live_migratable"] = "yes" if alias.live_migratable else "no"
    return f"alias = {json.dumps(fields)}".replace("$", "\\u0024")


def _readme(
    policy: NovaPolicy,
    config: NovaConfig,
    present: NovaConfig,
    is_proposal: bool,
    notes: Sequence[str],
) -> Iterator[str]:
    changed = set(config.changes(present))
    own = {name for name, option in OPTIONS.items() if option.section == SECTION}
    on_computes = {name for name in changed if OPTIONS[name].section == "compute"}
    yield "# A weigher that keeps room"
    yield from _standing(policy, config, is_proposal)
    yield from notes
    yield "\n".join(f"- {sentence}" for sentence in kept_room_words(policy))

    yield "## Install it"
    yield _INSTALL

    yield "## Switch it on"
    yield (
        "On the same nodes, set these options in nova.conf in place of any earlier values, and "
        f"restart nova-scheduler. Remove any earlier `[{SECTION}]` section, since its `flavor` and "
        "`device` lines would add up with these. Do not install this folder's nova.conf, which has "
        "only the scheduling options."
    )
    yield _block(config, changed | own)
    yield from _reasons(config, changed)
    if on_computes:
        yield (
            "On every compute node, set this too and restart nova-compute, since the compute node "
            "chooses a guest's NUMA cells. Running guests stay where they are."
        )
        yield _block(config, on_computes)

    yield "## Check it"
    yield _CHECK.format(flavors=len(config.room_flavors))

    yield "## Switch it off"
    yield (
        f"On the scheduler's nodes, remove the `[{SECTION}]` section, put these values back, and "
        "restart nova-scheduler."
    )
    yield _block(present, changed - own | own.intersection(present.changes()))
    if on_computes:
        yield "On every compute node, put this back and restart nova-compute."
        yield _block(present, on_computes)
    if not present.from_file:
        yield (
            "The planner was not given your nova.conf, so these are the values that it assumed. "
            "Keep a copy of your own, and keep any classes of your own in `weight_classes`."
        )
    if not present.room_settings:
        yield "Only then remove the package, with `python3 -m pip uninstall nova-room-weigher`."


def _standing(policy: NovaPolicy, config: NovaConfig, is_proposal: bool) -> Iterator[str]:
    """Whether stock Nova can run it, and what the fit assumed that the folder lacks."""
    lacking = ", ".join(f"`{name}`" for name in config.changes() if OPTIONS[name].proposed)
    if is_proposal:
        yield _PROPOSAL
    if lacking:
        yield f"**It was fitted with options that stock Nova does not have:** {lacking}."
    if not (is_proposal or lacking):
        yield f"This is no proposal: stock Nova can run it. It was fitted for {config.release}."
    if extras := ", ".join(extra.name for extra in policy.extra_weighers):
        yield f"It was judged together with your own {extras}, which this folder does not hold."


def _reasons(config: NovaConfig, changed: Collection[str]) -> Iterator[str]:
    multipliers = (n for n in changed if n.endswith("_multiplier") and not n.startswith("room_"))
    if any(multipliers):
        yield (
            "The small multipliers leave the choice to the new weigher, and still break its ties. "
            "A multiplier in an aggregate's metadata overrides them on that aggregate's hosts."
        )
    if "host_subset_size" in changed and config.host_subset_size == 1:
        yield (
            "With `host_subset_size = 1`, boots that arrive together choose the same host more "
            "often, and then rely on their alternates. The replay takes one boot at a time."
        )


def _block(config: NovaConfig, names: Collection[str]) -> str:
    return "\n".join(("```ini", *config.conf_lines(names), "```"))
