"""What needs a real process: signals, pipes and terminals."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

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
import os, signal, time
from planner.run import attended, run, start_budget

def work():
    os.kill(os.getpid(), signal.SIGINT)
    while not budget.stopped:
        time.sleep(0.01)
    print("stopping", flush=True)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)

with attended():
    budget = start_budget()
    run(budget, work)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGINT, "stopping\n", "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_signal_keeps_the_answer_during_the_work_and_aborts_outside_it(number):
    script = f"""
import os, time
from planner.run import attended, run, start_budget

def work():
    os.kill(os.getpid(), {number})
    while not budget.stopped:
        time.sleep(0.01)
    return "so far"

with attended() as invocation:
    budget = start_budget()
    print(run(budget, work), invocation.interrupted)
    try:
        os.kill(os.getpid(), {number})
        time.sleep(60)
    except KeyboardInterrupt:
        print("aborted")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "so far True\naborted\n", "")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PLANNER, "schema"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("examples >/dev/full", "No space left"),
        ("--help >/dev/full", "No space left"),
        ("examples >&-", "it is closed"),
        ("schema >&-", "it is closed"),
    ],
)
def test_a_full_or_closed_output_gives_one_line(arguments, cause):
    command = f'"$0" -m planner {arguments}'
    done = subprocess.run(["sh", "-c", command, sys.executable], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, cause in line) == (2, True)


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_full_or_closed_error_stream_costs_no_answer(redirection):
    command = f'"$0" -m planner simulate example:edge-site --policy proxmox --json {redirection}'
    done = subprocess.run(["sh", "-c", command, sys.executable], capture_output=True, text=True)
    assert done.returncode == 0
    assert json.loads(done.stdout)["placements"]


def test_an_instance_from_a_pipe_is_summarised_in_ascii(small):
    done = subprocess.run(
        [*PLANNER, "solve", "-"],
        input=json.dumps(small | {"name": "Zürich"}).encode(),
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert done.stdout.decode("ascii").startswith("Z?rich: 5 requests on 4 hosts")
    assert b"########........" in done.stdout
