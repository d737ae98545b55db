import re

import pytest

import planner
from tests.paths import ROOT

API_PAGE = (ROOT / "docs" / "developers" / "api.md").read_text()


def test_a_path_a_dict_and_a_cloud_solve_alike(small, saved):
    for instance in (small, saved(small), str(saved(small)), planner.load(small)):
        result = planner.solve(instance)
        assert result.objectives["host_cost"] == planner.Objective(2, 2)
        assert planner.verify(instance, result).valid


def test_a_verdict_with_a_violation_is_false(small):
    placements = [{"request": "web-1", "host": "h-1"}, {"request": "giant", "host": "h-2"}]
    verdict = planner.verify(small, {"placements": placements})
    assert not verdict
    assert [violation.request for violation in verdict.violations] == ["giant"]
    assert verdict.objectives["admitted"].value == 1


@pytest.mark.parametrize("options", [{"time_limit": "5"}, {"workers": 1.5}, {"objective": "x"}])
def test_bad_options_raise_input_error(small, options):
    with pytest.raises(planner.InputError):
        planner.solve(small, **options)


def test_every_export_exists_and_is_documented():
    for name in planner.__all__:
        assert getattr(planner, name)
        assert f"`{name}" in API_PAGE
    assert not hasattr(planner, "solver")


def test_the_documented_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", API_PAGE, re.DOTALL)[1], {})
    assert capsys.readouterr().out.startswith("optimal 2\n")
