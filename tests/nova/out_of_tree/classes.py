"""A filter and a weigher as an operator would write them. They know nothing of the planner."""

import nova.conf
from nova.scheduler import filters, utils, weights
from oslo_log import log

CONF = nova.conf.CONF
LOG = log.getLogger(__name__)


class CrowdingFilter(filters.BaseHostFilter):
    """A host takes only so many guests of one flavor, and keeps a tenth of its memory free."""

    def host_passes(self, host_state, spec_obj):
        alike = [i for i in host_state.instances.values() if i.flavor.name == spec_obj.flavor.name]
        if len(alike) >= CONF.filter_scheduler.max_instances_per_host:
            LOG.debug("%s has too many like %s", host_state, spec_obj.instance_uuid)
            return False
        limit = host_state.total_usable_ram_mb * host_state.ram_allocation_ratio
        used = host_state.total_usable_ram_mb - host_state.free_ram_mb
        return used + spec_obj.memory_mb <= 0.9 * limit


class ShapeWeigher(weights.BaseHostWeigher):
    """Prefers the host whose free memory for each free vCPU is most like the guest's."""

    minval, maxval = -6, 0

    def weight_multiplier(self, host_state):
        default = CONF.filter_scheduler.ram_weight_multiplier
        return 3 * abs(utils.get_weight_multiplier(host_state, "ram_weight_multiplier", default))

    def _weigh_object(self, host_state, spec):
        cpus = host_state.vcpus_total * host_state.cpu_allocation_ratio - host_state.vcpus_used
        gap = host_state.free_ram_mb / max(cpus, 1) - spec.flavor.memory_mb / spec.flavor.vcpus
        return -abs(gap) / 1024 - host_state.num_instances / 8 - host_state.disk_mb_used / 2**20
