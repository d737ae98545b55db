import planner
from planner.report.host_map import HostDrawing


def test_a_card_counts_cells_and_devices():
    cloud = planner.load("example:edge-site")
    seat = planner.Placement("upf-1", "nfv-2", cells=(0,), pci={"nic0": 2})
    _, nfv, _ = HostDrawing(cloud).compare([planner.Result("heuristic", {}, (seat,), ())], 10)
    [side] = nfv.sides
    [card] = side.cards
    figures = {bar.label: (bar.used, bar.capacity) for bar in card.bars}
    assert (card.hosts, side.empty) == (["nfv-2"], ["nfv-1"])
    assert figures["PCPU, cell 0"] == (8, 16)
    assert figures["PCPU, cell 1"] == (0, 16)
    assert figures["PCI nic0, cell 0"] == (2, 4)


def test_guests_that_depart_are_drawn_at_the_busiest_moment():
    stays = [(0, 1), (1, 3), (2, 3), (3, 4)]
    cloud = planner.load(
        {
            "hosts": [{"name": "h", "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
            "flavors": [{"name": "f", "vcpus": 3, "ram": 1024}],
            "requests": [
                {"name": f"r{a}", "flavor": "f", "arrive": a, "depart": d} for a, d in stays
            ],
        }
    )
    [kind] = HostDrawing(cloud).compare([planner.simulate(cloud, "first-fit")], 10)
    assert kind.sides[0].cards[0].guests == "2 x f"


def test_ten_thousand_unlike_hosts_make_a_small_page():
    names = range(10_000)
    cloud = planner.load(
        {
            "hosts": [
                {"name": f"h{i}", "inventories": {"VCPU": 8, "MEMORY_MB": 8192 + 128 * i}}
                for i in names
            ],
            "flavors": [{"name": "f", "vcpus": 4, "ram": 1024}],
            "requests": [{"name": f"r{i}", "flavor": "f"} for i in names],
        }
    )
    seats = tuple(planner.Placement(f"r{i}", f"h{i}") for i in names)
    page = planner.render(planner.Result("feasible", {}, seats, ()), "html", instance=cloud)
    assert len(page.encode()) < 500_000
    assert "more hosts in use" in page
