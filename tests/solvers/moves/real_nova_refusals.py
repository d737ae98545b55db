"""Asks the real Nova for single moves, and records which it makes and which it refuses.

python -m tests.solvers.moves.real_nova_refusals FILE
"""

import sys
from itertools import product
from pathlib import Path

from tests.openstack.record import running_cloud, write

PYTHONS = {"2026.2": ".venv-nova/bin/python", "2024.1": ".venv-caracal/bin/python"}
CONFS = {
    "default": "",
    "skip": "[workarounds]\nskip_hypervisor_version_check_on_lm = true\n",
}
RUNS = list(product(PYTHONS, CONFS))
OPERATIONS = "live", "cold", "restart"
STATUSES = (
    *("SHUTOFF", "PAUSED", "SUSPENDED", "RESCUE", "ERROR", "SHELVED", "SOFT_DELETED", "BUILD"),
    *("VERIFY_RESIZE", "REVERT_RESIZE", "RESIZE", "MIGRATING"),
    *("REBOOT", "HARD_REBOOT", "REBUILD", "PASSWORD"),
)
SECRETS = "user", "host", "deployment"
TPM_TRAITS = "2_0", "TIS", *(f"SECRET_SECURITY_{kind.upper()}" for kind in SECRETS), "1_2", "CRB"
SEV = "HW_CPU_X86_AMD_SEV"
CARD = {"name": "card", "vendor_id": "8086", "product_id": "1520"}
UEFI = {"hw_firmware_type": "uefi", "hw_machine_type": "q35"}
IMAGES = {"sev": UEFI, "sev-es": UEFI, "tpm-image": {"hw_tpm_version": "2.0"}}


def flavors(release):
    tpm, sev = {"hw:tpm_version": "2.0"}, {"hw:mem_encryption": "true"}
    found = {
        "plain": {},
        "tpm": tpm,
        "tpm-image": {},
        "sev": sev,
        "profile": {"accel:device_profile": "fakedev-dp"},
        "pci": {"pci_passthrough:alias": "card:1"},
    }
    if release == "2026.2":
        for kind in SECRETS[:2]:  # The third needs a service user, which this Nova lacks.
            found[f"tpm-{kind}"] = tpm | {"hw:tpm_secret_security": kind}
        found["tpm-crb"] = tpm | {"hw:tpm_model": "tpm-crb"}
        found["sev-es"] = sev | {"hw:mem_encryption_model": "amd-sev-es"}
    return found


def host(release, name, version=8002000, cell="cell1", tpm=TPM_TRAITS, sev=(SEV, f"{SEV}_ES")):
    """Caracal reports fewer traits, and has its encryption slots on the root provider."""
    inventories = {"VCPU": 64, "MEMORY_MB": 65536, "DISK_GB": 100}
    slots = {"MEM_ENCRYPTION_CONTEXT": 8}
    providers = [{"name": "fpga", "inventories": {"FPGA": 4}, "traits": ["CUSTOM_FAKE_DEVICE"]}]
    traits = [f"COMPUTE_SECURITY_TPM_{t}" for t in tpm if release != "2024.1" or t[0].isdigit()]
    if release != "2024.1":
        providers += [{"name": t.lower(), "inventories": slots, "traits": [t]} for t in sev]
    elif sev:
        inventories, traits = inventories | slots, [*traits, SEV]
    return {
        "name": name,
        "hypervisor_version": version,
        "database_cell": cell,
        "inventories": inventories,
        "traits": [*traits, "COMPUTE_ACCELERATORS"],
        "providers": providers,
        "pci": [CARD | {"count": 4}],
    }


def instance(release):
    """`modest` offers only the default kinds of vTPM and encryption, and `bare` offers none."""
    return {
        "hosts": [
            host(release, "source"),
            host(release, "equal"),
            host(release, "older", version=8001000),
            host(release, "newer", version=9000000),
            host(release, "modest", tpm=TPM_TRAITS[:3], sev=[SEV]),
            host(release, "bare", tpm=[], sev=[]),
            host(release, "other-cell", cell="cell2"),
        ],
        "pci_aliases": [CARD],
        "flavors": [
            {"name": name, "vcpus": 1, "ram": 1024, "disk": 1, "extra_specs": specs}
            for name, specs in flavors(release).items()
        ],
    }


def server(flavor):
    image = IMAGES.get(flavor, {})
    return {"name": "guest", "flavor": flavor, "host": "source", "image_properties": image}


def cases(release, conf):
    """Each is a flavor, a status and a target."""
    found = [("plain", "ACTIVE", target) for target in ("equal", "older", "newer")]
    if conf == "default":
        found += [("plain", status, "equal") for status in STATUSES]
        found += [("plain", "SHUTOFF", "older")]
        found += [("plain", "ACTIVE", target) for target in ("other-cell", "bare")]
        special = [flavor for flavor in flavors(release) if flavor != "plain"]
        found += [(flavor, "ACTIVE", "equal") for flavor in special]
        found += [(f, "ACTIVE", "modest") for f in special if f.startswith(("tpm", "sev"))]
        found += [(flavor, "ACTIVE", "bare") for flavor in ("tpm", "sev")]
        found += [(flavor, "SHUTOFF", "equal") for flavor in ("tpm", "profile")]
    return found


def record(release, conf):
    with running_cloud(PYTHONS[release], instance(release), CONFS[conf]) as call:
        return {
            f"{release} {conf} {flavor} {status} {target}": {
                operation: call("try_move", server(flavor), status, operation, target)
                for operation in OPERATIONS
            }
            for flavor, status, target in cases(release, conf)
        }


if __name__ == "__main__":
    parts = [record(*run) for run in RUNS]
    (file := Path(sys.argv[1])).parent.mkdir(parents=True, exist_ok=True)
    write(file, {case: answers for part in parts for case, answers in part.items()})
