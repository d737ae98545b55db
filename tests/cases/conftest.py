import json
from pathlib import Path

import pytest

PLANS = Path(__file__).parent / "plans"
QUICK = "--time-limit", 5, "--workers", 1


def words(output):
    """The text without the terminal's line breaks."""
    return " ".join(output.split())


def read(path):
    return json.loads(path.read_text())


@pytest.fixture
def case(run, tmp_path):
    """The instance of a folder under `plans/`, imported with these options if it needs that."""

    def case(name, *options):
        folder, file = PLANS / name, tmp_path / f"{Path(name).name}.json"
        if (folder / "cloud.json").exists():
            return folder / "cloud.json"
        source = "openstack", "--from", folder / "saved"
        if (folder / "cluster").exists():
            source = "proxmox", folder / "cluster"
        ended = run("import", *source, *options, "-o", file)
        assert ended.code == 0, ended.err
        return file

    return case


@pytest.fixture
def ask(run, tmp_path):
    """Runs a command that searches. The result also has its `json`, and its page as `said`."""

    def ask(*arguments):
        page = run(*arguments, *QUICK)
        ended = run(*arguments, *QUICK, "--json")
        ended.json, ended.said = json.loads(ended.out), words(page.out)
        return ended

    return ask
