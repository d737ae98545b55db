"""Every command of the README and the walkthroughs runs, and prints what its page quotes."""

import re

import pytest

from tests.paths import ROOT
from tests.walkthroughs.pages import PAGES, steps_of


def words(text):
    return " ".join(text.split())


def time_limit(step):
    """A report that is quoted has time to finish on any machine. Any other is cut short."""
    return ["--time-limit", 300 if step.quoted else 2] if step.arguments[0] == "report" else []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_can_be_followed(page, run):
    steps = steps_of(page)
    assert any(step.quoted for step in steps)
    for step in steps:
        step.save_files()
        ran = run(*step.arguments, *time_limit(step))
        assert ran.code == step.exit_code, (step.arguments, ran.err)
        for quoted in step.quoted:
            assert words(quoted) in words(ran.out + ran.err), ran.out + ran.err


def test_the_demo_runs_the_commands_of_the_readme():
    recipe = re.search(r"^demo:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text(), re.M)[1]
    demo = [line.split()[1:] for line in recipe.splitlines()]
    assert demo == [step.arguments[:2] for step in steps_of(ROOT / "README.md")]


@pytest.mark.parametrize(
    ("options", "following"),
    [
        (["-o", "my cluster.json"], "Next: planner report 'my cluster.json'\n"),
        (["-o", "-c.json"], "Next: planner report ./-c.json\n"),
        (["-o", "c.json", "--servers-as-requests"], "Next: planner regret c.json\n"),
    ],
)
def test_an_import_ends_by_naming_the_next_command(run, options, following):
    run("examples", "proxmox-files", "-o", "cluster")
    assert run("import", "proxmox", "cluster", *options).err.endswith(following)


def test_sample_files_go_only_into_a_new_folder(run, tmp_path):
    assert "-o FOLDER" in run("examples", "proxmox-files").err
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "rules.cfg").write_text("my rules")
    assert run("examples", "proxmox-files", "-o", "mine").code == 2
    assert (tmp_path / "mine" / "rules.cfg").read_text() == "my rules"
