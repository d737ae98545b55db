"""The built-in policies."""

from instances.nova.config import NOVA, NovaConfig
from solvers.greedy.classic.fgd import FgdPolicy
from solvers.greedy.classic.heuristics import CLASSICS
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.policy import Policy
from solvers.greedy.proxmox.policy import ProxmoxPolicy


def _nova(name: str, description: str, **options: object) -> NovaPolicy:
    return NovaPolicy(name, NOVA.with_options(options), description)


def built_in_policies() -> list[Policy]:
    return [
        NovaPolicy("nova", NOVA, "Nova's defaults, with the NUMA and PCI filters."),
        NovaPolicy(
            "nova-default", NovaConfig(), "Nova with an empty nova.conf: no NUMA or PCI filter."
        ),
        _nova(
            "nova-pack",
            "As nova, but packs CPU, memory, disk and NUMA cells.",
            cpu_weight_multiplier=-1,
            ram_weight_multiplier=-1,
            disk_weight_multiplier=-1,
            packing_host_numa_cells_allocation_strategy=True,
        ),
        _nova(
            "nova-gpu-pack",
            "Proposal: as nova, with a GPU density weigher that packs.",
            gpu_pci_weight_multiplier=4,
        ),
        _nova(
            "nova-gpu-spread",
            "Proposal: as nova, with a GPU density weigher that spreads.",
            gpu_pci_weight_multiplier=-4,
        ),
        _nova(
            "nova-resource-class",
            "Proposal: as nova, with a resource-class weigher on VGPU and PCPU.",
            resource_class_weight_multipliers="VGPU=4,PCPU=4",
        ),
        _nova(
            "nova-provider-pack",
            "Proposal: as nova, but packs the providers within the chosen host.",
            allocation_candidate_order="pack",
        ),
        _nova(
            "nova-provider-spread",
            "Proposal: as nova, but spreads over the providers within the chosen host.",
            allocation_candidate_order="spread",
        ),
        _nova(
            "nova-any-cell",
            "As nova, but guests without devices do not avoid the cells that have them.",
            keep_device_cells_free=False,
        ),
        ProxmoxPolicy("proxmox-basic", "basic", "Proxmox's default: the fewest guests."),
        ProxmoxPolicy("proxmox-static", "static", "Proxmox's TOPSIS over CPU and memory, 1 : 5."),
        ProxmoxPolicy("proxmox-dynamic", "dynamic", "The same on the nodes' measured load."),
        *CLASSICS,
        FgdPolicy(),
    ]
