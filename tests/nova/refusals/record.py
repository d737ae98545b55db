"""Boot each request of `clouds.py` in the real Nova, and keep the DEBUG logs in one archive."""

import argparse
import json
import logging
import lzma
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.nova.oracle.live.cloud import Cloud, run
from tests.nova.oracle.live.document import Json
from tests.nova.oracle.live.logs import Recorder, call_placement_as_over_http
from tests.nova.refusals.clouds import CLOUDS, FORCED


def refuse(cloud: Cloud, request: Json) -> Json:
    """Where Nova refused the request, and each service's log."""
    recorder = Recorder()
    logging.getLogger().addHandler(recorder)
    server, outcome = cloud.boot(request)
    logging.getLogger().removeHandler(recorder)
    if server:
        raise RuntimeError(f"{request['name']} was meant to be refused, and lands: {outcome}")
    logs = {name: "".join(line for _, line in lines) for name, lines in recorder.lines.items()}
    return {"stage": outcome["stage"], "logs": logs}


def record(name: str, conf: Path) -> Json:
    conf.write_text(CLOUDS[name].conf)
    requests = CLOUDS[name].instance["requests"] + FORCED.get(name, [])

    def job(cloud: Cloud) -> Json:
        call_placement_as_over_http(cloud)
        logging.disable(logging.NOTSET)
        found = {request["name"]: refuse(cloud, request) for request in requests}
        logging.disable(logging.WARNING)
        return found

    return run(CLOUDS[name].instance, conf, job)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the .json.xz file to write")
    out, recorded = parser.parse_args().out, {}
    with TemporaryDirectory() as folder:
        for name in CLOUDS:
            recorded |= record(name, Path(folder, "nova.conf"))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(lzma.compress(json.dumps(recorded, indent=1).encode()))


if __name__ == "__main__":
    try:
        main()
    except Exception:  # Nova replaces the interpreter's own report with a log record
        traceback.print_exc()
        raise SystemExit(1) from None
