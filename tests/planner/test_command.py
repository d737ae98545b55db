"""What `@command` does with a reply."""

import pytest

from instances.errors import InputError
from planner.command import Reply, command


@pytest.mark.parametrize("option", ["output", "csv", "html"])
def test_no_output_replaces_a_file_that_the_command_names_itself(tmp_path, option):
    derived = tmp_path / "small.nova.conf"

    @command
    def example() -> Reply:
        return Reply(None, files={derived: "text"})

    with pytest.raises(InputError, match="two outputs"):
        example(**{"as_json": False, "output": None, "csv": None, "html": None, option: derived})
    assert not derived.exists()
