"""The command that docs/architecture.md shows works as it is written there."""

import json
import re
from importlib import import_module

import planner.commands
from planner import cli
from tests.paths import ROOT


def test_one_folder_and_one_registration_make_a_command(run, saved, small, tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "architecture.md").read_text()
    [code] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    _, *files = re.split(r"# planner/commands/(\S+)\n", code)
    (tmp_path / "zones").mkdir()
    for name, text in zip(files[::2], files[1::2], strict=True):
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(planner.commands, "__path__", [*planner.commands.__path__, str(tmp_path)])
    monkeypatch.setattr(cli.app, "registered_commands", list(cli.app.registered_commands))
    cli.app.command()(import_module("planner.commands.zones.options").zones)

    done = run("zones", saved(small), "-o", "zones.json", "--html", "zones.html")
    assert re.search(r"nova +4", done.out)
    assert json.loads((tmp_path / "zones.json").read_text())["hosts"] == {"nova": 4}
    assert "<h1>Zones: 1.</h1>" in (tmp_path / "zones.html").read_text()
