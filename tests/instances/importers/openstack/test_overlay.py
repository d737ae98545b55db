import pytest

from instances.errors import InputError
from instances.formats.schema import parse_instance
from instances.importers.openstack.overlay import Overlay, apply_overlay
from tests.instances.documents import document, host


def described(product_id):
    pool = {"name": "p", "vendor_id": "10de", "product_id": product_id}
    card = {"name": "gpu0", "model": "H100-80GB", "attach": "pci", "cell": 1}
    overlay = Overlay.model_validate({"hosts": [{"name": "compute", "gpus": [card]}]})
    return apply_overlay(parse_instance(document(hosts=[host(pci=[pool])])), overlay).hosts[0]


@pytest.mark.parametrize("product_id", ["2330", "2331"])
def test_a_card_is_known_by_any_id_of_its_model(product_id):
    found = described(product_id)
    assert ([(pool.product_id, pool.cell) for pool in found.pci], found.gpus) == (
        [(product_id, 1)],
        (),
    )


def test_a_card_of_another_model_is_refused():
    with pytest.raises(InputError, match="CUSTOM_PCI_10DE_2321"):
        described("2321")


def test_the_overlay_names_the_unit_of_costs_and_an_overlay_without_one_keeps_it():
    named = apply_overlay(parse_instance(document()), Overlay(cost_unit="EUR a year"))
    assert named.to_dict()["cost_unit"] == "EUR a year"
    assert apply_overlay(named, Overlay()).cost_unit == "EUR a year"
