"""What needs a real process: signals, pipes and terminals."""

import json
import os
import pty
import signal
import subprocess
import sys

import planner

PLANNER = [sys.executable, "-m", "planner"]


def test_ctrl_c_returns_a_valid_packing_and_progress_stays_on_the_terminal(saved, tmp_path):
    cloud = saved(planner.generate(1000, load=1.1, running=0.5, anti_affinity=0.2))
    screen, terminal = pty.openpty()
    with (
        (tmp_path / "result.json").open("w") as result,
        subprocess.Popen(
            [*PLANNER, "solve", cloud, "--json", "--time-limit", "3600"],
            stdout=result,
            stderr=terminal,
            env=os.environ | {"TERM": "xterm", "COLUMNS": "80"},
        ) as process,
    ):
        os.close(terminal)
        try:
            shown = b""
            while b"bound" not in shown:
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=120) == 0
        finally:
            process.kill()
            os.close(screen)
    document = json.loads((tmp_path / "result.json").read_text())
    assert document["status"] == "feasible"
    assert document["placements"]
    assert planner.verify(cloud, document).valid


def test_a_second_ctrl_c_aborts():
    script = """
from signal import SIGINT, raise_signal
from planner.cli.interrupt import on_interrupt
with on_interrupt(lambda: print("stopping", flush=True)):
    raise_signal(SIGINT)
    raise_signal(SIGINT)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGINT, "stopping\n", "")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PLANNER, "schema"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_instance_from_a_pipe_is_summarised_in_ascii(small):
    done = subprocess.run(
        [*PLANNER, "solve", "-"],
        input=json.dumps(small | {"name": "Zürich"}).encode(),
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert done.stdout.decode("ascii").startswith("Z?rich: proven optimal")
    assert b"##########.........." in done.stdout
