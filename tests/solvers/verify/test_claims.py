"""Result files, and what they claim about their placements."""

import json

import pytest

import planner
from instances.errors import InputError
from instances.formats.json_file import read_json
from instances.formats.result import LoadWeights, Objective, Placement, Rejection, Result
from instances.formats.result_file import ClaimedResult, parse_result
from solvers.verify import verify_result
from tests.paths import TESTS
from tests.solvers.verify.clouds import cloud_of, guest

CLOUD = cloud_of([guest(vcpus=32, value=2), guest()])
PLACED = {"placements": [{"request": "g0", "host": "h-1", "cells": None, "note": "ignored"}]}


def rules(**fields):
    return [v.rule for v in verify_result(CLOUD, parse_result(PLACED | fields)).violations]


@pytest.mark.parametrize(
    ("status", "name", "value", "bound", "expected"),
    [
        ("optimal", "admitted", 2, 2, []),
        ("optimal", "admitted", 2, 3, ["status"]),
        ("optimal", "admitted", 2, None, ["status"]),
        ("optimal", "admitted", None, None, []),
        ("feasible", "admitted", 2, 3, []),
        ("feasible", "admitted", 2, 1, ["bound"]),
        ("feasible", "admitted", 3, 3, ["objective"]),
        ("feasible", "host_cost", 1, 0, []),
        ("feasible", "host_cost", 1, 2, ["bound"]),
        ("heuristic", "host_cost", 2, None, ["objective"]),
        ("heuristic", "soft_misses", 1, None, ["objective"]),
        ("heuristic", "peak_load", 0.1255, None, []),  # the mean of 32/128 and 1/1024
        ("heuristic", "peak_load", 0.1254, None, ["objective"]),
        ("heuristic", "beauty", "high", None, []),
    ],
)
def test_objectives(status, name, value, bound, expected):
    assert rules(status=status, objectives={name: {"value": value, "bound": bound}}) == expected


def test_peak_load_is_judged_by_the_weights_of_the_result():
    weights = {"cpu": 1, "memory": 0}
    assert rules(load_weights=weights, objectives={"peak_load": {"value": 0.25}}) == []


@pytest.mark.parametrize(
    ("name", "expected"), [("g1", []), ("g0", ["placed-and-rejected"]), ("g2", ["unknown-request"])]
)
def test_rejections(name, expected):
    assert rules(rejected=[{"request": name}]) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_written_result_reads_back(tmp_path, encoding):
    placements = (Placement("a", "h", (1,), {"nic": 2}, {"gpu": {"VGPU": 1}}, (2048,)),)
    objectives, weights = {"admitted": Objective(1, 2)}, LoadWeights(2, 1)
    rejected = (Rejection("b", "capacity", "no room"),)
    result = Result("feasible", objectives, placements, rejected, load_weights=weights)
    path = tmp_path / "result.json"
    path.write_text(json.dumps(result.to_dict()), encoding)
    claimed = parse_result(read_json(path))
    assert claimed == ClaimedResult(placements, "feasible", objectives, ("b",), weights)


@pytest.mark.parametrize(
    ("document", "place"),
    [
        ([], "top level"),
        ({"hosts": []}, "placements"),
        ({"placements": [{"request": "a"}]}, "placements[0].host"),
        ({"placements": [{"request": "a", "host": "h", "pci": {"p": -1}}]}, "placements[0].pci.p"),
        (PLACED | {"load_weights": {"cpu": 0, "memory": 0}}, "load_weights"),
    ],
)
def test_a_bad_file_names_the_place(tmp_path, document, place):
    path = tmp_path / "result.json"
    path.write_text(json.dumps(document))
    with pytest.raises(InputError) as error:
        planner.verify(TESTS / "nova" / "cases" / "mixed-1" / "instance.json", path)
    assert (error.value.file, error.value.place) == (str(path), place)
