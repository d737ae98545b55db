"""The steps of finding out whether Nova moves a server."""

import re
import time

from nova import objects
from nova.tests.functional.api.client import OpenStackApiException

from tests.nova.oracle.live.cloud import Cloud
from tests.nova.oracle.live.document import Json

ACTIONS = {
    "SHUTOFF": {"os-stop": None},
    "PAUSED": {"pause": None},
    "SUSPENDED": {"suspend": None},
    "RESCUE": {"rescue": {}},
    "ERROR": {"os-resetState": {"state": "error"}},
    "SHELVED": {"shelve": None},
    "VERIFY_RESIZE": {"migrate": None},
    "REVERT_RESIZE": {"migrate": None},
}
# These statuses pass at once with a driver that runs nothing, so they are written to the database.
PASSING = {
    "BUILD": {"vm_state": "building", "task_state": "spawning"},
    "HARD_REBOOT": {"task_state": "rebooting_hard"},
    "MIGRATING": {"task_state": "migrating"},
    "PASSWORD": {"task_state": "updating_password"},
    "REBOOT": {"task_state": "rebooting"},
    "REBUILD": {"task_state": "rebuilding"},
    "RESIZE": {"task_state": "resize_prep"},
    "REVERT_RESIZE": {"task_state": "resize_reverting"},
}


def _write(cloud: Cloud, server: str, fields: Json) -> None:
    guest = objects.Instance.get_by_uuid(cloud.admin, server)
    guest.update(fields)
    guest.save()


def _settled(cloud: Cloud, server: str) -> Json:
    while (shown := cloud.api.get_server(server))["OS-EXT-STS:task_state"]:
        time.sleep(0.05)
    return shown


def give_status(cloud: Cloud, server: str, status: str) -> None:
    cloud.flags(shelved_offload_time=-1)
    if status in ACTIONS:
        cloud.api.post_server_action(server, ACTIONS[status])
        _settled(cloud, server)
    if status in PASSING:
        _write(cloud, server, PASSING[status])
    if status == "SOFT_DELETED":
        cloud.flags(reclaim_instance_interval=10**6)
        cloud.api.delete_server(server)
        cloud.flags(reclaim_instance_interval=0)
    if (shown := cloud.api.get_server(server)["status"]) != status:
        raise RuntimeError(f"the server is {shown}, and not {status}")


def ask_to_move(cloud: Cloud, server: str, operation: str, target: str) -> str:
    """The answer is `moved`, or else the API's status code with the start of its message."""
    action = {
        "live": {"os-migrateLive": {"host": target, "block_migration": "auto"}},
        "cold": {"migrate": {"host": target}},
        "restart": {"evacuate": {"host": target}},
    }[operation]
    try:
        cloud.api.post_server_action(server, action)
    except OpenStackApiException as error:
        [fault] = error.response.json().values()
        message = re.sub(r"(?s)Unexpected.*\.(\w+)'>", r"\1", fault["message"])
        return f"{fault['code']} {message.replace(server, 'X')}"[:100].strip()
    shown = _settled(cloud, server)
    if shown["OS-EXT-SRV-ATTR:host"] == target and shown["status"] != "ERROR":
        return "moved"
    return f"202 {shown.get('fault', {}).get('message', 'It stayed.')}"[:100].strip()


def discard(cloud: Cloud, server: str) -> None:
    _write(cloud, server, {"task_state": None})
    cloud.api.post_server_action(server, {"forceDelete": None})
    if hasattr(cloud, "cyborg"):
        cloud.cyborg.call_create_arq_count = 0  # It has only a few requests to hand out.
