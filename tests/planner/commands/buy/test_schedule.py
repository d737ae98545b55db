"""Dated plans against every schedule and every assignment, by plain arithmetic."""

import random
from fractions import Fraction
from itertools import combinations_with_replacement, product

import pytest

import planner
from instances.errors import InputError
from tests.planner.commands.buy.test_buy import assignments, host

MONTHS = 3


def running(hosts, **more):
    """`hosts` gives each host's CPUs and its servers' sizes. Memory never binds."""
    return {
        "hosts": [
            {"name": name, "inventories": {"VCPU": cpus, "MEMORY_MB": 10**6}}
            for name, (cpus, _) in hosts.items()
        ],
        "flavors": [{"name": f"c{n}", "vcpus": n, "ram": 1} for n in range(1, 9)],
        "servers": [
            {"name": f"{name}{n}", "flavor": f"c{size}", "host": name}
            for name, (_, sizes) in hosts.items()
            for n, size in enumerate(sizes)
        ],
    } | more


def kind(name, cpus, price, **more):
    return {"name": name, "inventories": {"VCPU": cpus, "MEMORY_MB": 10**6}, "price": price} | more


def dated(quote):
    return [(o.month, o.order_by, o.type, o.count, o.zone) for o in quote.schedule]


class Tiny:
    """Three like servers on two hosts, of which `old` retires. They double in three months."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.size, self.retires = rng.randint(2, 3), rng.randint(1, MONTHS)
        self.hosts = {
            "old": (rng.randint(6, 9), [self.size] * 2),
            "kept": (rng.randint(4, 9), [self.size]),
        }
        self.types = [
            kind(
                f"t{n}",
                rng.randint(*cpus),
                rng.randint(20, 60),
                limit=2,
                lead_months=rng.randint(0, 1),
                yearly_cost=12 * rng.randint(0, 5),
            )
            for n, cpus in enumerate([(3, 6), (7, 12)])
        ]
        self.types[0]["lead_months"] = 0
        self.every, self.survive = rng.choice([1, 1, 2]), rng.random() < 0.5
        self.reserve = rng.choice([None, Fraction(1, 10)])

    def serves(self, month, counts):
        new = [self.size] * int(3 * (Fraction(13, 10) ** month - 1))
        hosts = dict(self.hosts)
        if month >= self.retires:
            new += hosts.pop("old")[1]
        hosts = [
            *hosts.values(),
            *(
                (t["inventories"]["VCPU"], [])
                for t, n in zip(self.types, counts, strict=True)
                for _ in range(n)
            ),
        ]
        used, today = (
            sum(new) + sum(sum(own) for _, own in hosts),
            sum(c for c, _ in self.hosts.values()),
        )
        share = 1 if self.reserve is None else max(1 - self.reserve, Fraction(3 * self.size, today))
        places = [cpus // self.size for cpus, _ in hosts]
        return used <= share * sum(cpus for cpus, _ in hosts) and used // self.size <= sum(
            places
        ) - self.survive * max(places)

    def cost(self, arrivals):
        return sum(
            t["price"] + t["yearly_cost"] // 12 * (MONTHS + 1 - month)
            for t, months in zip(self.types, arrivals, strict=True)
            for month in months
        )

    def passes(self, arrivals):
        return all(
            self.serves(m, [sum(a <= m for a in own) for own in arrivals])
            for m in range(MONTHS + 1)
        )

    def schedules(self):
        def of(t):
            months = [m for m in range(0, MONTHS + 1, self.every) if m >= t["lead_months"]]
            return [c for n in range(3) for c in combinations_with_replacement(months, n)]

        return product(*map(of, self.types))


@pytest.mark.parametrize("seed", range(25))
def test_the_schedule_equals_brute_force_over_types_and_months(seed):
    tiny = Tiny(seed)
    report = planner.buy(
        running(tiny.hosts),
        tiny.types,
        growth=30,
        months=MONTHS,
        retire=f"old@{tiny.retires}",
        every=tiny.every,
        reserve="none" if tiny.reserve is None else float(tiny.reserve),
        survive_failure=tiny.survive,
        workers=1,
    )
    least = min(map(tiny.cost, filter(tiny.passes, tiny.schedules())), default=None)
    for quote in report.best, report.scheduler:  # Like guests fill any hosts under any policy.
        if least is None:
            assert quote.status == "impossible" or quote.shortfalls
            continue
        assert (quote.cost, quote.bound, quote.status) == (least, least, "optimal")
        arrivals = [
            [o.month for o in quote.schedule if o.type == t["name"] for _ in range(o.count)]
            for t in tiny.types
        ]
        assert tiny.passes(arrivals)
        for own, place in [(months, n) for months in arrivals for n in range(len(months))]:
            own[place] += tiny.every
            assert not tiny.passes(arrivals), "a host could have come later"
            own[place] -= tiny.every


@pytest.mark.parametrize("seed", range(10))
def test_unlike_guests_of_a_retired_host_need_what_brute_force_says(seed):
    rng = random.Random(seed)
    sizes, cpus = [rng.randint(2, 6) for _ in range(4)], (rng.randint(6, 7), rng.randint(8, 11))
    types = [kind(f"t{n}", cpus[n], rng.randint(5, 9) + 3 * n) for n in range(2)]
    document = running({"old": (24, sizes), "kept": (6, [2])})
    best = planner.buy(document, types, retire="old@2", reserve="none", workers=1).best
    enough = [
        a * types[0]["price"] + b * types[1]["price"]
        for a, b in product(range(4), range(3))
        if any(assignments(sizes, [4, *[cpus[0]] * a, *[cpus[1]] * b]))
    ]
    assert (best.price, best.status) == (min(enough), "optimal")
    assert {order.month for order in best.schedule} == {2}
    assert not planner.verify(
        best.cloud, {"placements": [p.to_dict() for p in best.placements]}
    ).violations


def zoned():
    zones = [{"name": z, "hosts": [z], "metadata": {"availability_zone": z}} for z in ("a", "b")]
    return running({"a": (10, [2] * 4), "b": (10, [2] * 4)}, aggregates=zones)


def test_each_zone_gets_the_hosts_that_keep_its_reserve():
    """Each zone goes from 8 to 16 CPUs in use, which takes 20 with 18% free."""
    report = planner.buy(zoned(), [kind("t", 10, 5, lead_months=1)], growth=100, months=1)
    assert dated(report.scheduler) == [(1, 0, "t", 1, "a"), (1, 0, "t", 1, "b")]
    assert planner.render(report).count("Order 2 hosts now, for 10: 2 t.") == 1


def test_a_pool_that_nothing_on_sale_suits_is_named_with_its_flavor_and_month():
    document = running({"old": (8, [2] * 4)})
    inventories = {"VGPU": 2, "MEMORY_MB": 64}
    document["hosts"].append({"name": "fast", "inventories": inventories})
    specs = {"resources:VGPU": "1", "resources:VCPU": "0"}
    document["flavors"].append({"name": "own", "vcpus": 4, "ram": 1, "extra_specs": specs})
    document["servers"].append({"name": "p", "flavor": "own", "host": "fast"})
    options = {"growth": 100, "months": 2, "every": 2, "reserve": "none"}
    quote = planner.buy(document, [kind("t", 8, 5)], **options).scheduler
    assert (quote.status, dated(quote)) == ("partial", [(0, 0, "t", 1, None), (2, 2, "t", 2, None)])
    assert [(s.month, s.cause, s.flavor) for s in quote.shortfalls] == [(2, "boot", "own")]
    assert (
        planner.buy(document, [kind("t", 8, 5)], **options, pool="old").scheduler.status
        == "optimal"
    )


def test_a_dear_host_retires_early_only_where_its_cost_is_known_to_be_yearly():
    document = running({"old": (8, [4]), "kept": (2, [])})
    document["hosts"][0]["cost"] = 1200
    options = {"retire": "old@6", "months": 6, "reserve": "none"}
    types = [kind("t", 8, 500, yearly_cost=120, lead_months=2)]
    quote = planner.buy(document | {"cost_unit": "EUR a year"}, types, **options).scheduler
    assert (dated(quote), quote.cost) == ([(2, 0, "t", 1, None)], 500 + 5 * 10 + 2 * 100)
    assert [(early.name, early.month) for early in quote.retire_early] == [("old", 2)]
    assert dated(planner.buy(document, types, **options).scheduler) == [(6, 4, "t", 1, None)]


def test_a_server_that_cannot_move_is_named():
    document = running({"old": (8, [4]), "kept": (8, [])})
    document["servers"][0]["restrictions"] = [{"reason": "its disk is local"}]
    quote = planner.buy(document, retire="old@3").scheduler
    assert (quote.status, quote.homeless, quote.shortfalls[0].month) == ("impossible", ("old0",), 3)


def test_a_host_that_cannot_arrive_in_time_is_no_plan():
    quote = planner.buy(
        running({"old": (8, [4])}), [kind("t", 8, 1, lead_months=4)], retire="old@3"
    ).best
    assert (quote.status, quote.shortfalls[0].month) == ("impossible", 3)


def test_measured_load_needs_more_than_allocations_do():
    from tests.planner.commands.moves.test_load import DAY_SHIFT, cloud

    document, types = (
        cloud([DAY_SHIFT], [DAY_SHIFT]),
        [host("t", {"total": 8, "allocation_ratio": 4}, price=1)],
    )
    types[0]["inventories"]["MEMORY_MB"] = 65536
    assert planner.buy(document, types, retire="h0@1").best.price == 1  # 8 CPUs are past 85% of 8.
    assert planner.buy(document, types, retire="h0@1", ceiling="none").best.price == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"retire": "old"}, "HOSTS@MONTH"),
        ({"retire": "odl@2"}, "did you mean 'old'"),
        ({"retire": "old@9", "months": 6}, "month 9"),
        ({"months": 6}, "--growth or --retire"),
        ({"growth": 3, "every": 0}, "between purchases"),
        ({"growth": 3, "pool": "none"}, "no pool"),
    ],
)
def test_bad_terms_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        planner.buy(running({"old": (8, [4])}), **options)


def test_a_lack_of_room_for_a_loss_is_named_until_the_first_host_can_arrive():
    document = running({"a": (8, [6]), "b": (8, [6])})
    options = {"months": 4, "every": 1, "reserve": "none", "survive_failure": True}
    quote = planner.buy(document, [kind("t", 8, 1, lead_months=2)], **options).scheduler
    assert dated(quote) == [(2, 0, "t", 1, None)]
    assert [(lack.month, lack.cause) for lack in quote.shortfalls] == [(0, "failure")]


def test_no_host_retires_early_before_its_loss_is_covered():
    document = running({"old": (8, [4]), "kept": (8, [])}, cost_unit="EUR a year")
    document["hosts"][0]["cost"] = 1200
    options = {"retire": "old@6", "reserve": "none", "survive_failure": True}
    quote = planner.buy(document, [kind("t", 8, 1, lead_months=2, yearly_cost=12)], **options).best
    assert (quote.retire_early[0].month, quote.schedule[0].month) == (2, 2)
