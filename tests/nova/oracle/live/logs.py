"""Record what Nova and Placement log about four boots, each ending at another stage."""

import argparse
import json
import logging
import sysconfig
import traceback
from collections import defaultdict
from pathlib import Path
from typing import Any

from nova.conf import CONF
from oslo_context import context as request_context
from oslo_log import formatters

from tests.nova.oracle.live.cloud import Cloud, run
from tests.nova.oracle.live.document import Json

SERVICES = {  # one process runs them all, so the call stack tells whose log a record belongs in
    "/placement/requestlog.py": "placement",
    "/nova/scheduler/manager.py": "scheduler",
    "/nova/conductor/manager.py": "conductor",
    "/nova/compute/manager.py": None,
}
LEVELS = {"debug": logging.DEBUG, "info": logging.INFO}
PACKAGED = "/usr/lib/python3/dist-packages"
FILTERS = "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter"
FILTERS += ",ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter"
BOOTS = {  # filters, then case and flavor; only the last boot of a cloud may change it
    FILTERS + ",NUMATopologyFilter": {"placement": "huge", "filter": "pinned", "lands": "small"},
    FILTERS: {"retries": "pinned"},
}
CELL = {"shared_cpus": 4, "dedicated_cpus": 4, "memory_mb": 16384}
INSTANCE = {
    "format": 1,
    "hosts": [
        {
            "name": "cmp",
            "count": 3,
            "inventories": {"VCPU": 8, "PCPU": 8, "MEMORY_MB": 32768, "DISK_GB": 200},
            "cells": [{"id": 0} | CELL, {"id": 1} | CELL],
        }
    ],
    "flavors": [
        {"name": "small", "vcpus": 2, "ram": 2048, "disk": 10},
        {"name": "huge", "vcpus": 2, "ram": 65536, "disk": 10},
        {
            "name": "pinned",
            "vcpus": 6,
            "ram": 4096,
            "disk": 10,
            "extra_specs": {"hw:cpu_policy": "dedicated"},
        },
    ],
    "servers": [{"name": "old", "flavor": "small", "host": "cmp-1"}],
}


class Recorder(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(formatters.ContextFormatter(datefmt=CONF.log_date_format))
        self.lines: dict[str, list[tuple[int, str]]] = defaultdict(list)

    def emit(self, record: logging.LogRecord) -> None:
        if not record.name.startswith(("nova.", "placement.")):
            return
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)]
        owners = (name for file in files for end, name in SERVICES.items() if file.endswith(end))
        if service := next(owners, None):
            line = self.format(record).replace(sysconfig.get_path("purelib"), PACKAGED)
            line = line.replace(str(Path.cwd()), PACKAGED)  # the oracle's frames in tracebacks
            self.lines[service].append((record.levelno, line + "\n"))


def call_placement_as_over_http(cloud: Cloud) -> None:
    """Pass the request id on, and keep Placement's context out of the caller's thread."""
    client = cloud.placement.fixture._client
    send = client.request

    def request(*args: Any, **kwargs: Any) -> Any:
        caller = request_context.get_current()
        kwargs["headers"]["X-OpenStack-Request-Id"] = caller.global_id
        try:
            return send(*args, **kwargs)
        finally:
            caller.update_store()

    client.request = request


def record_boot(cloud: Cloud, flavor: str, folder: Path) -> None:
    recorder, request = Recorder(), {"name": "new", "flavor": flavor}
    logging.getLogger().addHandler(recorder)
    _, outcome = cloud.boot(request)
    logging.getLogger().removeHandler(recorder)
    server = cloud.api.get_servers()[0]["id"]  # the newest comes first
    action = cloud.api.get_instance_actions(server)[0]
    truth = {"flavor": flavor, "instance_id": server, "request_id": action["request_id"]}
    truth |= {"stage": None} | outcome | cloud.step
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "truth.json", truth)
    write_json(folder / "instance.json", INSTANCE | {"requests": [request]})
    for service, lines in recorder.lines.items():
        for name, least in LEVELS.items():
            if text := "".join(line for level, line in lines if level >= least):
                (folder / f"{service}-{name}.log").write_text(text)


def write_json(path: Path, document: Json) -> None:
    path.write_text(json.dumps(document) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    for filters, boots in BOOTS.items():
        for case in boots:
            conf = out / case / "nova.conf"
            conf.parent.mkdir(parents=True, exist_ok=True)
            conf.write_text(f"[filter_scheduler]\nenabled_filters = {filters}\n")

        def job(cloud: Cloud, boots: dict[str, str] = boots) -> None:
            call_placement_as_over_http(cloud)
            logging.disable(logging.NOTSET)
            for case, flavor in boots.items():
                record_boot(cloud, flavor, out / case)
            logging.disable(logging.WARNING)

        run(INSTANCE, conf, job)


if __name__ == "__main__":
    try:
        main()
    except Exception:  # Nova replaces the interpreter's own report with a log record
        traceback.print_exc()
        raise SystemExit(1) from None
