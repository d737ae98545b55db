"""Finds a policy: a built-in name, a plug-in or a nova.conf, each with optional options."""

import os
from collections.abc import Callable, Collection
from os import PathLike
from typing import NoReturn

from instances.errors import InputError, located, suggestion
from instances.model.cloud import Cloud
from instances.model.ha import is_cluster, is_pve_release
from instances.nova.config import NovaConfig
from instances.nova.reader import read_nova_conf
from instances.nova.releases import Release, find_release
from instances.nova.rules import nova_rules
from planner.policies.files import CodeSpec, code_spec, load_code
from planner.policies.plugins import load_plugin, plugin_names, renamed
from solvers import NovaPolicy, Policy, ProxmoxPolicy, Weigher, built_in_policies

PolicySpec = str | PathLike[str] | Policy

ALIASES = {"proxmox": "proxmox-static"}


def policy_for(
    cloud: Cloud | None, spec: PolicySpec | None = None, release: str | Release | None = None
) -> Policy:
    """The user's policy and release, or else the cloud's, or else `nova` and the newest.

    A policy's own option `release=` comes before all of these.
    """
    policy = _recorded_policy(cloud) if spec is None else find_policy(spec)
    if is_pve_release(release) and not policy.nova_config:
        if isinstance(policy, ProxmoxPolicy) and (spec is None or not policy.release):
            name = policy.name.replace(f"release={policy.release}", f"release={release}")
            return renamed(policy.with_options({"release": release}), name)
        return policy
    if isinstance(policy, ProxmoxPolicy) and not policy.release:
        recorded = _recorded_policy(cloud)
        if isinstance(recorded, ProxmoxPolicy):
            policy = policy.with_options({"release": recorded.release})
    chosen = release_for(cloud, None) if release is None else find_release(release)
    return policy.with_default_release(chosen) if chosen else policy


def in_release(cloud: Cloud, release: str | Release | None) -> Cloud:
    """The cloud under the rules of the user's release or its own, with no policy's filters."""
    config = NovaConfig(enabled_filters=(), release=find_release(release_for(cloud, release)))
    return cloud.under(nova_rules(config))


def release_for(cloud: Cloud | None, release: str | Release | None) -> Release | None:
    """The user's release, or else the one that the cloud records, if it records one.

    A version of Proxmox VE, given for a cluster, is no release of OpenStack.
    """
    if release is not None and not (cloud and is_cluster(cloud) and is_pve_release(release)):
        return find_release(release)
    if cloud is None or cloud.release is None:
        return None
    with located("release", file=cloud.source):
        return find_release(cloud.release)


def _recorded_policy(cloud: Cloud | None) -> Policy:
    """An instance may come from a stranger, so it can name no file to read or code to load."""
    if cloud is None or cloud.policy is None:
        return find_policy("nova")
    with located("policy", file=cloud.source):
        _refuse_code(cloud.policy)
        if policy := _with_options(cloud.policy, _built_in):
            return policy
        name, known = cloud.policy.partition(":")[0], [p.name for p in built_in_policies()]
        hint = suggestion(name, known) or "; give a nova.conf or a plug-in with --policy"
        raise InputError(f"no built-in policy is named {name!r}{hint}")


def find_policy(spec: PolicySpec) -> Policy:
    """The policy that `--policy` would take, named as it was written.

    A name comes before a file of that name, which `./NAME` reaches.
    """
    if isinstance(spec, Policy):
        return spec
    if isinstance(spec, PathLike):
        return _from_file(os.fspath(spec))
    if not isinstance(spec, str):
        raise InputError(f"a policy is a name, a path or a Policy, not a {type(spec).__name__}")
    return _with_options(spec, _plain_or_code) or _not_found(spec)


def find_without_code(spec: str) -> Policy:
    """As `find_policy`, for text that comes from a file, and so may name no Python file."""
    _refuse_code(spec)
    return _with_options(spec, _plain) or _not_found(spec)


def _refuse_code(spec: str) -> None:
    """Not even within an option's value, since a policy's name may be looked up again."""
    if ".py:" in spec:
        raise InputError("a file cannot name Python code to run; give FILE.py:NAME with --policy")


def _with_options(spec: str, plain: Callable[[str], Policy | None]) -> Policy | None:
    """The policy of `NAME` or `NAME:OPTIONS`, where `plain` looks up the name."""
    if policy := plain(spec):
        return policy
    base, colon, options = spec.rpartition(":")
    while colon:  # paths and values may hold colons too
        if policy := plain(base):
            try:
                known = policy.option_values()
                values = _split_options(options, known) if known else {}
                return renamed(policy.with_options(values), spec)
            except InputError as error:
                raise InputError(str(error), f"policy {base}") from None
        base, colon, more = base.rpartition(":")
        options = f"{more}:{options}"
    return None


def nova_with(
    name: str,
    *weighers: Weigher | type,
    base: PolicySpec = "nova",
    description: str = "",
) -> Policy:
    """A Nova policy, by default `nova`, with weighers or Nova filter classes of your own."""
    policy = find_policy(base)
    weighed = (renamed(policy, name) if policy.nova_config else policy).with_weighers(weighers)
    weighed.description = description or f"As {policy.name}, with more weighers."
    return weighed


def list_policies() -> list[Policy]:
    """The built-in policies, then the plug-ins that load."""
    return survey()[0]


def survey() -> tuple[list[Policy], list[str]]:
    """Every policy that works, and a warning for each plug-in that does not."""
    policies, warnings = built_in_policies(), []
    taken = {policy.name for policy in policies} | ALIASES.keys()
    for name in plugin_names():
        if name in taken:
            warnings.append(f"plug-in {name} is not used: a built-in policy has that name")
            continue
        try:
            policies.append(load_plugin(name))
        except InputError as error:
            warnings.append(str(error))
    return policies, warnings


def _split_options(text: str, known: Collection[str]) -> dict[str, str]:
    """Reads `a=1,b=2`. A value may be a list, so it ends only where the next option begins."""
    values: dict[str, str] = {}
    current = ""
    for piece in filter(str.strip, text.split(",")):
        written, equals, value = (part.strip() for part in piece.partition("="))
        key = written.lower().replace("-", "_")
        if key in known and equals:
            if key in values:
                raise InputError(f"{key} is given twice")
            current, values[key] = key, value
        elif key in known:
            raise InputError(f"{key} needs a value, as in {key}=1")
        elif current and bool(equals) == ("=" in values[current]):
            values[current] += f",{piece.strip()}"
        else:
            listed = f"; it has {', '.join(known)}" if len(known) < 5 else ""
            raise InputError(f"no option is named {written!r}{suggestion(key, known) or listed}")
    return values


def _built_in(text: str) -> Policy | None:
    for policy in built_in_policies():
        if policy.name == ALIASES.get(text, text):
            return renamed(policy, text)
    return None


def _plain(text: str) -> Policy | None:
    """The policy of a name or a path with no options."""
    if policy := _built_in(text):
        return policy
    if text in plugin_names():
        return load_plugin(text)
    if text.endswith(".py"):
        cause = "say what to load from it, as in FILE.py:NAME"
        raise InputError(cause, file=text)
    # Unlike Path.exists, this bears with a list of options that is too long for a file name.
    return _from_file(text) if os.path.lexists(text) else None


def _plain_or_code(text: str) -> Policy | None:
    return _from_code(text, code) if (code := code_spec(text)) else _plain(text)


def _from_code(text: str, code: CodeSpec) -> Policy:
    """A whole policy, or weighers and filters on top of a base, which is `nova` by default."""
    base = find_policy(code.base or "nova")
    found = [load_code(code.file, name, base.nova_config) for name in code.names]
    if whole := next((part for part in found if isinstance(part, Policy)), None):
        if code.base or len(found) > 1:
            raise InputError(f"{whole.name} is a whole policy, so name it alone", file=code.file)
        return renamed(whole, text)
    return renamed(base.with_weighers(found), text)


def _from_file(path: str) -> Policy:
    return NovaPolicy(path, read_nova_conf(path), f"Nova as {path} configures it.")


def _not_found(spec: str) -> NoReturn:
    name = spec.partition(":")[0]
    if os.sep in name or name.endswith(".conf"):
        raise InputError("no such file or folder", file=name)
    known = [*(policy.name for policy in built_in_policies()), *ALIASES, *plugin_names()]
    hint = suggestion(name, known) or "; `planner policies` lists the names"
    raise InputError(f"no policy or nova.conf is named {name!r}{hint}")
