"""These probes observe the Python API: its names, signatures, reports and callbacks."""

import inspect
import json
import tomllib
from collections.abc import Mapping
from enum import Enum
from numbers import Number
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name

import planner

from .probing import pick

CONSTRUCTED = "InputError Placement Rejection ScoringPolicy Weigher"
METHODS = "Policy.start Scheduler.place Scheduler.release"


def parameters(function):
    """Describe a signature. Parameters may be added if they are optional and shift no other."""
    found = {"required": []}
    for index, p in enumerate(inspect.signature(function).parameters.values()):
        found[p.name] = {"kind": p.kind.name}
        if p.kind is not p.KEYWORD_ONLY:
            found[p.name]["position"] = index
        if p.default is not p.empty:
            plain = isinstance(p.default, Number | str | tuple | None)
            found[p.name] |= {"default": p.default} if plain else {}
        elif p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            found["required"].append(p.name)
    return found


def signatures():
    found = {"has": planner.__all__}
    for name in planner.__all__:
        exported = getattr(planner, name)
        if inspect.isroutine(exported) or name in CONSTRUCTED.split():
            found[name] = parameters(exported)
    for path in METHODS.split():
        owner, name = path.split(".")
        found[path] = parameters(getattr(getattr(planner, owner), name))
    for name in "Policy", "Scheduler":
        found[name] = {"abstract": sorted(getattr(planner, name).__abstractmethods__)}
    return found


def public_names(value):
    """Of a cloud, a policy, a request and an instance, only the documented names are public."""
    if isinstance(value, planner.Cloud):
        return "name", "warnings", "not_modelled"
    if isinstance(value, planner.Policy):
        return "name", "description", "start"
    if isinstance(value, planner.Request):
        return "name", "project", "value"
    if hasattr(value, "model_dump"):
        return [name for name in ("to_dict", "to_json") if hasattr(value, name)]
    inherited = set(dir(tuple)) - set(value._fields) if isinstance(value, tuple) else ()
    return [name for name in dir(value) if name[0] != "_" and name not in inherited]


def attributes(value, path, above=()):
    """Yield the path of each public attribute below a value. Methods end in brackets."""
    if isinstance(value, Number | str | Enum | PathLike | None) or id(value) in above:
        return
    above = (*above, id(value))
    if isinstance(value, Mapping):
        for item in value.values():
            yield from attributes(item, f"{path}{{}}", above)
    elif isinstance(value, tuple | list | set | frozenset) and not hasattr(value, "_fields"):
        for item in value:
            yield from attributes(item, f"{path}[]", above)
    else:
        for name in public_names(value):
            item = getattr(value, name)
            yield f"{path}.{name}" + "()" * callable(item)
            if not callable(item):
                yield from attributes(item, f"{path}.{name}", above)


def real_reports():
    """Yield reports in which the optional parts appear, each with the name of its type."""
    yield "Cloud", planner.load("cloud.json")
    yield "Result", planner.solve("cloud.json", objective="balance")
    yield "Result", planner.simulate("leaky.json", "proxmox:unchecked=true")
    yield "Result", planner.simulate("devices.json")
    yield "Verdict", planner.verify("cloud.json", "overfull.json")
    yield "RegretReport", planner.regret("devices.json", "nova", shuffles=2)
    yield "RegretReport", planner.regret("timeline.json", ["nova", "best-fit"])
    yield "Explanation", planner.explain("cloud.json", flavor="small")
    yield "Explanation", planner.explain("leaky.json")
    yield "Explanation", planner.explain("logged.json", flavor="pinned", log=["scheduler.log"])
    yield "AuditReport", planner.audit("leaky.json")
    yield "CapacityReport", planner.capacity("cloud.json", mix={"small": 2}, by="zone")
    yield "CapacityReport", planner.capacity("devices.json", ["plain"])
    yield "FailureReport", planner.failures("leaky.json")
    yield "FailureReport", planner.failures("proxmox.json", policy="proxmox")
    yield "PurchaseReport", planner.buy("cloud.json", "catalogue.yaml", growth=20, months=3)
    yield "PurchaseReport", planner.buy("logged.json")
    yield "LayoutReport", planner.layouts("devices.json", {"infer": 4})
    yield "CounterexampleReport", planner.counterexample("cloud.json", "nova")
    yield "MovesReport", planner.moves("caf4233/openstack.json", fit="r.huge")
    yield "CloudReport", planner.cloud_report("caf4233/proxmox.json")
    yield "RebalanceReport", planner.rebalance("proxmox.json")
    yield "TuningReport", planner.tune("spread.json", trials=4, orders=10, workers=1)
    yield "StudyReport", planner.whatif("study.yaml", cache="runs", workers=1)


def report_fields():
    found = {}
    for name, report in real_reports():
        assert isinstance(report, getattr(planner, name))
        found.setdefault(name, set()).update(attributes(report, ""))
    return {name: {"has": sorted(paths)} for name, paths in found.items()}


def progress():
    """Describe the arguments that each function passes to `on_progress`."""

    def shapes(function, *arguments, **options):
        calls = []
        function(*arguments, on_progress=lambda *given: calls.append(given), **options)
        return sorted({" ".join(map(kind, given)) for given in calls})

    def kind(value):
        if isinstance(value, planner.Progress):
            assert all(hasattr(value, name) for name in ("objective", "value", "bound", "step"))
            return "Progress"
        return type(value).__name__

    return {
        "solve": shapes(planner.solve, "cloud.json"),
        "regret": shapes(planner.regret, "cloud.json", "nova", shuffles=2),
    }


def small_promises():
    document = json.loads(Path("cloud.json").read_text())
    result = planner.solve(document)
    try:
        planner.load("overfull.json")
    except planner.InputError as error:
        refusal = [isinstance(error, ValueError), str(error.file), bool(error.cause)]
        refusal.append(isinstance(error.place, str))
    project = tomllib.loads((Path(planner.__file__).parents[1] / "pyproject.toml").read_text())
    script = project["project"]["scripts"]["planner"]
    return {
        "solve a dict": pick(result.to_dict(), "status objectives"),
        "verify a result": bool(planner.verify(planner.load(document), result)),
        "verify a dict": bool(planner.verify(Path("cloud.json"), result.to_dict())),
        "a verdict is false": bool(planner.verify(document, "overfull.json")),
        "generate": len(planner.generate(2, requests=3)["requests"]),
        "find_policy": planner.find_policy("best-fit").name,
        "refusal": refusal,
        "entry point": [script, callable(resolve_name(script))],
    }


PROBES = {p.__name__: p for p in (signatures, report_fields, progress, small_promises)}
