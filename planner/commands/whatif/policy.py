"""A study's policy: found beside the study, sent to workers, and known by its content."""

import os
import sys
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import entry_points
from pathlib import Path

from instances.formats.files import read_bytes
from instances.model.cloud import Cloud
from instances.nova.releases import Release
from planner.policies.lookup import ALIASES, find_without_code, policy_for
from planner.policies.plugins import GROUP, plugin_names, renamed
from solvers import Policy, built_in_policies


@dataclass(frozen=True)
class StudyPolicy:
    """A policy, the form in which it travels to a worker, and the file that it came from."""

    policy: Policy
    portable: Policy | str
    content: object
    """It holds all that decides what the policy does, and no path."""
    file: str | None = None
    release: str | None = None
    """It travels in the instance, so that a worker finds the same policy."""


def study_policy(
    spec: str | None, base: Cloud | None, release: Release | None, folder: Path
) -> StudyPolicy:
    found = _find(policy_for(base).name if spec is None else spec, folder)
    policy = policy_for(None, found.policy, release)
    return replace(found, policy=policy, release=None if release is None else release.label)


def _find(spec: str, folder: Path) -> StudyPolicy:
    name = spec.partition(":")[0]
    if name in ALIASES or any(policy.name == name for policy in built_in_policies()):
        return StudyPolicy(find_without_code(spec), spec, spec)
    if name in plugin_names():
        return StudyPolicy(find_without_code(spec), spec, [spec, *_plugin_content(name)])
    is_path = os.sep in name or name.endswith(".conf") or (name and os.path.lexists(folder / name))
    policy = renamed(
        find_without_code(f"{folder / name}{spec[len(name) :]}" if is_path else spec), spec
    )
    config, file = policy.nova_config, str(folder / name)
    assert config is not None
    options = repr(replace(config, ignored=(), written=frozenset()))
    warnings = [str(replace(f, place=f.place.removeprefix(file))) for f in config.findings]
    return StudyPolicy(policy, policy, [options, sorted(config.written), warnings], file)


def _plugin_content(name: str) -> tuple[str, str]:
    """Its author edits it without a new version, so its module's text counts too."""
    entry = entry_points(group=GROUP)[name]
    entry.load()
    file = getattr(sys.modules[entry.module], "__file__", None)
    text = read_bytes(file) if file and Path(file).is_file() else b""
    return entry.dist.version if entry.dist else "", sha256(text).hexdigest()
