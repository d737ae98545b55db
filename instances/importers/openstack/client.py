"""GETs through openstacksdk, with errors that repeat nothing that a server or a file said.

Either may quote a password, so a message holds only a status, a service and our own path.
"""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qs, urlsplit

from instances.errors import InputError, unknown
from instances.importers.openstack.snapshot import Json

Version = tuple[int, int]

TIMEOUT_SECONDS = 120  # a page of servers is slow on a large cloud
_PAGE = 1000  # Nova's default limit
# keystoneauth waits as long as Retry-After says, or else 0.5 s and then twice as long each time.
_RETRIES: Json = {"status_code_retries": 4, "retriable_status_codes": [429, 503]}
_STATUSES = {
    401: "the credentials were refused, or the token has expired; sign in again",
    403: "access is forbidden; reading hosts and providers needs the admin role",
    404: "it was not found; check the endpoint",
    406: "the microversion is not served",
    429: "there were too many requests; try again with a lower --concurrency",
}


class NotFoundError(InputError):
    """The service answered HTTP 404."""


class ServiceClient:
    """A client of Nova or Placement. It can send nothing but GETs."""

    def __init__(self, connection: Any, kind: str, title: str, least: Version) -> None:
        self._title = title
        with _explained(f"finding {title}"):
            newest = None
            with suppress(Exception):  # discovery hides the cause, which the plain GET shows
                self._proxy = getattr(connection, kind)
                newest = self._proxy.get_endpoint_data().max_microversion
            if not newest:
                connection.session.get(_endpoint(connection, kind)).json()
                raise InputError("the endpoint lists no microversions", f"finding {title}")
        self.newest: Version = newest[0], newest[1]
        if self.newest < least:
            raise InputError(f"{title} serves {_text(self.newest)}; {_text(least)} is needed")

    def serves(self, version: Version) -> bool:
        return version <= self.newest

    def get(self, path: str, version: Version, key: str, **query: object) -> Any:
        """The field `key` of the reply, at this microversion or the newest below it."""
        return self._reply(path, version, key, query)[key]

    def pages(self, path: str, version: Version, key: str, **query: object) -> Iterator[Json]:
        """Follows only the marker of a `next` link, whose host is often wrong behind a proxy."""
        markers: set[str] = set()
        while True:
            reply = self._reply(path, version, key, query)
            yield from reply[key]
            links = [link for link in reply.get(f"{key}_links", ()) if link["rel"] == "next"]
            if not links or not reply[key]:
                return
            marker = parse_qs(urlsplit(links[0]["href"]).query)["marker"][-1]
            if marker in markers:
                raise InputError("its pages go round in a circle", self._place(path))
            markers.add(marker)
            query["marker"] = marker

    def slices(self, path: str, version: Version, key: str, **query: object) -> Iterator[Json]:
        """Pages by offset through a list that has no links, and an unknown limit."""
        seen: set[str] = set()
        offset = 0
        while True:
            page = self.get(path, version, key, **query, limit=_PAGE, offset=offset)
            fresh = [entry for entry in page if entry["id"] not in seen]
            if not fresh:
                return
            yield from fresh
            seen.update(entry["id"] for entry in fresh)
            offset += len(page)

    def _reply(self, path: str, version: Version, key: str, query: Json) -> Json:
        microversion = _text(min(version, self.newest))
        get = partial(self._proxy.get, params=query, microversion=microversion, raise_exc=False)
        with _explained(self._place(path)):
            response = get(path)
            # keystoneauth renews an expired token, but not while another thread is renewing it.
            if response.status_code == 401:
                response = get(path)
        if response.status_code != 200:
            raise _refusal(response.status_code, self._place(path))
        try:
            reply = response.json()
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict) or key not in reply:
            raise InputError("the reply was cut off, or is not the API's JSON", self._place(path))
        return reply

    def _place(self, path: str) -> str:
        return f"{self._title}, GET {path}"


@contextmanager
def connected(cloud: str | None) -> Iterator[Any]:
    """With no name, OS_CLOUD or the other OS_* variables say where the cloud is."""
    try:
        import openstack
    except ImportError:
        cause = "reading a cloud needs openstacksdk: pip install 'planner[openstack]'"
        raise InputError(f"{cause}, or use --print-script and --from") from None
    with _quiet():
        region = _region(cloud)
        with _explained("signing in"):
            region.config["api_timeout"] = region.config.get("api_timeout") or TIMEOUT_SECONDS
            connection = openstack.connection.Connection(config=region)
            session = connection.session  # sign-in and discovery go through it too
            session.request = partial(session.request, **_RETRIES)  # type: ignore[method-assign]
            session.get_auth_headers()
        try:
            yield connection
        finally:
            connection.close()


def _endpoint(connection: Any, kind: str) -> Any:
    region, session = connection.config, connection.session
    return region.get_endpoint(kind) or session.auth.get_access(session).service_catalog.url_for(
        kind, interface=region.get_interface(kind), region_name=region.get_region_name(kind)
    )


def _region(cloud: str | None) -> Any:
    from keystoneauth1.exceptions import MissingRequiredOptions
    from openstack.config import OpenStackConfig, loader

    try:
        config = OpenStackConfig()
        files = os.environ.get("OS_CLIENT_CONFIG_FILE", ""), *loader.CONFIG_FILES
        first = next((file for file in files if os.access(file, os.R_OK)), None)
        if first != config.config_filename:  # the SDK skips it, and may find another cloud
            raise InputError("not valid YAML", file=first or "")
        if cloud and cloud not in config.get_cloud_names():
            raise unknown("cloud in clouds.yaml", cloud, config.get_cloud_names())
        return config.get_one(cloud)
    except InputError:
        raise
    except MissingRequiredOptions as error:
        lacking = ", ".join(option.dest for option in error.options)
        cause = f"the credentials lack {lacking}; give --cloud NAME, set OS_*, or use --from FOLDER"
    except Exception as error:
        cause = f"cannot load clouds.yaml or the OS_* variables ({type(error).__name__})"
    raise InputError(cause)


@contextmanager
def _quiet() -> Iterator[None]:
    """The SDK's logs and warnings quote addresses and replies."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


@contextmanager
def _explained(place: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the SDK, keystoneauth and requests each have their own kinds
        raise _failure(error, place) from None


def _failure(error: BaseException, place: str) -> InputError:
    chain = [error]
    while earlier := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(earlier)
    for link in chain:
        if status := getattr(link, "http_status", None) or getattr(link, "status_code", None):
            expired = status == 404 and "token" in str(link).lower() and place == "signing in"
            return _refusal(401 if expired else status, place, status)
    kinds = " ".join(type(link).__name__ for link in chain)
    causes = {
        "SSL": "the TLS certificate was not accepted; set cacert or OS_CACERT",
        "Timeout": "no reply came in time; try again, or raise api_timeout",
        "IncompleteRead": "the reply was cut off; try again",
        "JSON": "the reply was cut off, or is not the API's JSON",
        "ConnectFailure": "the connection failed or was cut off",
        "EndpointNotFound": "the catalog has no such endpoint for this region and interface",
    }
    found = (cause for kind, cause in causes.items() if kind in kinds)
    other = f"the service is unavailable or not at this endpoint ({type(error).__name__})"
    return InputError(next(found, other), place)


def _refusal(meaning: int, place: str, status: int | None = None) -> InputError:
    other = "the service is unavailable; try again" if meaning >= 500 else "the request failed"
    kind = NotFoundError if meaning == 404 else InputError
    return kind(f"HTTP {status or meaning}: {_STATUSES.get(meaning, other)}", place)


def _text(version: Version) -> str:
    return f"{version[0]}.{version[1]}"
