"""Nova and Placement in one process, with the hosts and definitions of an instance."""

import sys
import sysconfig
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

from nova import context
from nova.conf import CONF
from nova.scheduler import weights
from nova.tests.fixtures import CyborgFixture
from nova.tests.functional import integrated_helpers
from oslo_config import cfg

from tests.nova.oracle.live.document import PROFILE, Json, Refused, copies, inventories
from tests.nova.oracle.live.machine import Driver, Machine, pci_option

OPTIONS = {  # None: the whole section
    "filter_scheduler": None,
    "scheduler": None,
    "compute": {
        "packing_host_numa_cells_allocation_strategy",
        "consecutive_build_service_disable_threshold",
    },
    "pci": {"report_in_placement", "alias"},
    "room_weigher": None,
    "workarounds": {
        "disable_fallback_pcpu_query",
        "disable_group_policy_check_upcall",
        "skip_hypervisor_version_check_on_lm",
    },
}
REPEATED = {"available_filters", "alias", "flavor", "device"}


class Deployment(integrated_helpers._IntegratedTestBase):
    """Nova's own in-process test deployment, built from an instance file."""

    ADMIN_API = True
    microversion = "2.96"

    def __init__(self, instance: Json, conf: Path | None) -> None:
        super().__init__("runTest")
        self.instance, self.conf = instance, conf
        self.machines: dict[str, Machine] = {}
        self.groups: dict[str, str] = {}
        self.providers: dict[str, str] = {}  # uuid to name, in file order
        named = (host.get("database_cell") for host in instance["hosts"])
        cells = dict.fromkeys(filter(None, named))
        self.database_cells = {name: f"cell{n}" for n, name in enumerate(cells, 1)}
        self.NUMBER_OF_CELLS = len(cells) or 1

    # Configuration

    def _setup_services(self) -> None:
        warnings.simplefilter("ignore")  # the test deployment turns deprecations into errors
        paste = Path(sysconfig.get_path("data"), "etc", "nova", "api-paste.ini")
        self.flags(api_paste_config=str(paste), group="wsgi")
        self.flags(driver="nova.quota.NoopQuotaDriver", group="quota")
        self.flags(notification_format="unversioned", group="notifications")
        if "response_validation" in CONF.api:
            self.flags(response_validation="ignore", group="api")
        self.flags(report_interval=0, service_down_time=10**9)
        self.reset_flags("build_failure_weight_multiplier", group="filter_scheduler")
        ordered = sorted(weights.all_weighers(), key=lambda c: (c.__module__, c.__name__))
        self.stub_out("nova.scheduler.weights.all_weighers", lambda: ordered)

    def _setup_compute_service(self) -> None:
        """Computes start later, one for each host."""

    def configure(self) -> None:
        sections: dict[str, dict[str, list[str]]] = {}
        if self.conf:
            cfg.ConfigParser(str(self.conf), sections).parse()
        if "room_weigher" in sections:  # The package beside the file registers these options.
            sys.path.insert(0, str(self.conf.parent))
            import_module("room_weigher.weigher")
        aliases = [pci_option(alias) for alias in self.instance.get("pci_aliases", [])]
        self.flags(alias=aliases, group="pci")
        for section, options in sections.items():
            for name, values in options.items():
                allowed = OPTIONS.get(section, set())
                if (allowed is not None and name not in allowed) or name not in CONF[section]:
                    raise Refused(f"{self.conf}: [{section}] {name} is not honoured")
                value = values if name in REPEATED else values[-1]
                CONF.set_override(name, value, section)
        scheduler = CONF.filter_scheduler
        if scheduler.host_subset_size > 1 or scheduler.shuffle_best_same_weighed_hosts:
            raise Refused(f"{self.conf}: a random choice of host cannot be replayed")

    @contextmanager
    def settings_of(self, machine: Machine) -> Iterator[None]:
        """All services share one configuration, so a host's own options are set while it reads."""
        self.flags(
            reserved_host_cpus=machine.amount("VCPU", "reserved"),
            reserved_host_memory_mb=machine.amount("MEMORY_MB", "reserved"),
            reserved_host_disk_mb=machine.amount("DISK_GB", "reserved") * 1024,
            cpu_allocation_ratio=machine.amount("VCPU", "allocation_ratio", 1.0),
            ram_allocation_ratio=machine.amount("MEMORY_MB", "allocation_ratio", 1.0),
            disk_allocation_ratio=machine.amount("DISK_GB", "allocation_ratio", 1.0),
        )
        self.flags(device_spec=machine.device_spec(), group="pci")
        yield
        self.flags(device_spec=[], group="pci")

    def start_services(self) -> None:
        self.admin = context.get_admin_context()
        self.configure()
        if any(PROFILE in f.get("extra_specs", {}).items() for f in self.instance["flavors"]):
            self.cyborg = self.useFixture(CyborgFixture())
        super()._setup_services()

    # Building the cloud

    def hosts_named(self, names: list[str]) -> list[str]:
        found = []
        for name in names:
            hosts = [m.name for m in self.machines.values() if name in (m.name, m.spec["set"])]
            if not hosts:
                raise Refused(f"no host is named {name}")
            found += hosts
        return list(dict.fromkeys(found))

    def cell_of(self, machine: Machine) -> str:
        """Nova's name for its database cell. They are numbered in file order."""
        return self.database_cells.get(machine.spec.get("database_cell"), "cell1")

    def placement_call(self, method: str, url: str, body: Json | None = None) -> Json:
        arguments = () if method == "get" else (body,)
        reply = getattr(self.placement, method)(url, *arguments, version="1.39")
        if reply.status >= 400:
            raise Refused(f"Placement refuses {url}: {reply.body}")
        return reply.body

    def provider_uuids(self) -> dict[str, str]:
        listed = self.placement_call("get", "/resource_providers")["resource_providers"]
        return {provider["name"]: provider["uuid"] for provider in listed}

    def set_provider(self, provider: str, field: str, value: Any) -> None:
        url = f"/resource_providers/{provider}/{field}"
        current = self.placement_call("get", url)
        merged = current[field] + value if isinstance(value, list) else value
        self.placement_call("put", url, current | {field: merged})

    def declare_custom_names(self, owners: list[Json]) -> None:
        """Placement fails a query that has a name it never saw; a cloud would have declared it."""
        names = {("traits", name) for owner in owners for name in owner.get("traits", [])}
        names |= {("resource_classes", name) for owner in owners for name in inventories(owner)}
        for flavor in self.instance["flavors"]:
            for key in flavor.get("extra_specs", {}):
                for prefix, kind in (("trait", "traits"), ("resources", "resource_classes")):
                    if key.startswith(prefix):
                        names.add((kind, key.partition(":")[2]))
        for kind, name in sorted(names):
            if name.startswith("CUSTOM_"):
                self.placement_call("put", f"/{kind}/{name}")

    def add_hosts(self) -> None:
        shared = self.instance.get("shared_providers", [])
        self.declare_custom_names(shared)
        for spec in copies(self.instance["hosts"]):
            machine = self.machines[spec["name"]] = Machine(spec)
            with (
                self.settings_of(machine),
                mock.patch(
                    "nova.virt.driver.load_compute_driver",
                    lambda virtapi, _=None, machine=machine: Driver(virtapi, machine),
                ),
            ):
                self._start_compute(machine.name, self.cell_of(machine))
            self.audit(machine.name)
        uuids = self.provider_uuids()
        for machine in self.machines.values():
            self.providers[uuids[machine.node]] = machine.name
            for child in (child["name"] for child in machine.children):
                self.providers[uuids[f"{machine.node}_{child}"]] = f"{machine.name}/{child}"
            devices = sorted(name for name in uuids if name.startswith(f"{machine.node}_0000:"))
            self.providers |= {uuids[name]: name for name in devices}
        for spec in shared:
            provider, aggregate = str(uuid.uuid4()), str(uuid.uuid4())
            self.providers[provider] = name = f"/{spec['name']}"
            self.placement_call("post", "/resource_providers", {"name": name, "uuid": provider})
            self.set_provider(provider, "inventories", inventories(spec))
            traits = {"MISC_SHARES_VIA_AGGREGATE", *spec.get("traits", [])}
            self.set_provider(provider, "traits", sorted(traits))
            nodes = [self.machines[host].node for host in self.hosts_named(spec["hosts"])]
            for member in [provider] + [uuids[node] for node in nodes]:
                self.set_provider(member, "aggregates", [aggregate])
        self.scheduler.manager.placement_client.clear_provider_cache()

    def add_definitions(self) -> None:
        post = self.api.api_post
        for spec in self.instance.get("aggregates", []):
            made = post("/os-aggregates", {"aggregate": {"name": spec["name"]}}).body["aggregate"]
            action = f"/os-aggregates/{made['id']}/action"
            post(action, {"set_metadata": {"metadata": spec.get("metadata", {})}})
            for host in self.hosts_named(spec["hosts"]):
                post(action, {"add_host": {"host": host}})
        for stock in self.api.get_flavors():
            self.api.delete_flavor(stock["id"])
        for spec in self.instance["flavors"]:
            flavor = {key: spec.get(key, 0) for key in ("vcpus", "ram", "disk", "swap")}
            flavor["OS-FLV-EXT-DATA:ephemeral"] = spec.get("ephemeral", 0)
            name = f"flavor-{spec['name']}"
            self.api.post_flavor({"flavor": flavor | {"id": name, "name": spec["name"]}})
            if spec.get("extra_specs"):
                self.api.post_extra_spec(name, {"extra_specs": spec["extra_specs"]})
        for spec in self.instance.get("server_groups", []):
            group = {"name": spec["name"], "policy": spec["policy"]}
            if "max_server_per_host" in spec:
                group["rules"] = {"max_server_per_host": spec["max_server_per_host"]}
            made = post("/os-server-groups", {"server_group": group}).body["server_group"]
            self.groups[spec["name"]] = made["id"]

    def disable_hosts(self) -> None:
        for service in self.api.api_get("/os-services?binary=nova-compute").body["services"]:
            if not self.machines[service["host"]].spec.get("enabled", True):
                self.api.api_put(f"/os-services/{service['id']}", {"status": "disabled"})

    def record_failed_builds(self) -> None:
        for name, machine in self.machines.items():
            if count := machine.spec.get("failed_builds"):
                self.computes[name].manager.rt.stats[machine.node]["failed_builds"] = count
                self.audit(name)

    def audit(self, host: str) -> None:
        """The periodic resource audit: the next request sees a host that has settled."""
        machine = self.machines[host]
        mapping = self.cell_mappings[self.cell_of(machine)]
        with self.settings_of(machine), context.target_cell(self.admin, mapping) as cell:
            self.computes[host].manager.rt.update_available_resource(cell, machine.node)
