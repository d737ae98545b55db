"""Asking a Prometheus server. No error holds a credential, and no redirect is sent one."""

import gzip
import json
import os
import re
import zlib
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit
from urllib.request import Request, urlopen

import numpy as np

from instances.errors import InputError
from instances.importers.usage.replies import CEILOMETER_CPU, CPU, DELAY, METRICS, Replies
from instances.importers.usage.times import FINEST_STEP, date_text

PASSWORD, TOKEN = "PLANNER_PROMETHEUS_PASSWORD", "PLANNER_PROMETHEUS_TOKEN"
_POINTS = 288
"""The points per series in one query. Prometheus allows 11,000, and 50 million in all."""
_TIMEOUT = 150


def query_for(metric: str) -> str:
    """The bare metric would repeat its last sample at the start of a gap."""
    latest = f"last_over_time({metric}[{FINEST_STEP - 1}s])"
    if metric != DELAY:
        return latest
    return f'label_replace(sum without (vcpu) ({latest}), "__name__", "{metric}", "", "")'


def read_prometheus(
    url: str, start: int, end: int, replies: Replies, announce: Callable[[str], None]
) -> None:
    server, counters = _Server(url), 0
    start, end = start - start % FINEST_STEP, end - end % FINEST_STEP
    try:
        for first in range(start, end + 1, _POINTS * FINEST_STEP):
            announce(f"reading {date_text(first)} from Prometheus")
            last = min(end, first + (_POINTS - 1) * FINEST_STEP)
            for metric in METRICS:
                found = replies.add(server.query_range(query_for(metric), first, last))
                counters += found * (metric in (CPU, CEILOMETER_CPU))
    except InputError as error:
        raise InputError(server.redacted(error.cause)[:500], error.place, server.name) from None
    if not counters:
        period = f"from {date_text(start)} to {date_text(end)} UTC"
        cause = f"it has neither {CPU} nor {CEILOMETER_CPU} {period}"
        raise InputError(
            f"{cause}; --usage-days and --usage-until choose the period", file=server.name
        )


class _Server:
    """The address and credentials of one Prometheus."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            is_valid = parts.hostname and parts.port != 0 and parts.scheme in ("http", "https")
        except ValueError:
            is_valid = False
        if not is_valid or "@" in parts.path + parts.query + parts.fragment:
            cause = "the URL should be like https://USER:PASSWORD@HOST:PORT"
            raise InputError(
                f"{cause}, with any / ? # or @ of a password percent-encoded", "--usage"
            )
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        prefix = re.sub(r"(/api/v1(/query_range)?|/graph|/query)?/*$", "", parts.path, count=1)
        self._endpoint = f"{self.name}{prefix}/api/v1/query_range"
        self._parameters = dict(parse_qsl(parts.query))
        user = unquote(parts.username or "")
        password = unquote(parts.password or "") or os.environ.get(PASSWORD, "")
        basic = b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
        token = os.environ.get(TOKEN, "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("should be one line of ASCII", TOKEN)
        has_login = user or parts.password
        self._authorization = f"Basic {basic}" if has_login else token and f"Bearer {token}"
        written = (item.partition("=")[2] for item in parts.query.split("&"))
        secrets = {password or user, parts.password, has_login and basic, token, prefix}
        secrets |= {*written, *self._parameters.values()}
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    def redacted(self, text: str) -> str:
        """A proxy may quote the request in its answer."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def query_range(self, query: str, start: int, end: int) -> Any:
        asked = {"query": query, "start": start, "end": end, "step": FINEST_STEP}
        try:
            url = f"{self._endpoint}?{urlencode(self._parameters | asked)}"
            request = Request(url, headers={"Accept-Encoding": "gzip"})
            if self._authorization:
                request.add_unredirected_header("Authorization", self._authorization)
            with urlopen(request, timeout=_TIMEOUT) as response:
                return _document(response)
        except HTTPError as error:
            with error:
                raise InputError(_refusal(error, error.url != url)) from None
        except json.JSONDecodeError:
            raise InputError("its answer is not JSON, or is cut short; is it Prometheus?") from None
        except OSError as error:
            raise InputError(f"cannot read it: {getattr(error, 'reason', error)}") from None
        except (HTTPException, ValueError, EOFError, RecursionError, zlib.error) as error:
            raise InputError(f"cannot read it: {type(error).__name__}") from None


def _document(response: HTTPResponse | HTTPError) -> Any:
    content = response.read()
    is_packed = response.headers.get("Content-Encoding") == "gzip"
    return json.loads(gzip.decompress(content) if is_packed else content, object_hook=_compact)


def _compact(fields: dict[str, Any]) -> dict[str, Any]:
    """As lists, a day's points of a large cloud would take a gigabyte."""
    if "metric" in fields and "values" in fields:
        with suppress(TypeError, ValueError, OverflowError):
            fields["values"] = np.array(fields["values"], dtype=np.float64)
    return fields


def _refusal(error: HTTPError, was_redirected: bool) -> str:
    status = f"it answered with HTTP status {error.code}"
    if error.code in (401, 403):
        if was_redirected:
            return f"{status} after a redirect, which gets no credentials; give the final URL"
        return f"{status}; give USER@ in the URL and set {PASSWORD}, or set {TOKEN}"
    with suppress(OSError, HTTPException, ValueError, EOFError, LookupError, TypeError, zlib.error):
        return f"{status}: {_document(error)['error']}"
    return status
