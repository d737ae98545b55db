"""Where a search starts: the best of a greedy packing and those that the caller already has."""

from collections import Counter
from collections.abc import Hashable, Iterable

from instances.errors import located
from instances.formats.result import LoadWeights, Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.likeness import inventory_key
from instances.model.pages import SMALL_PAGE_KB
from solvers.budget import Budget
from solvers.exact.first_fit import complete
from solvers.exact.packing import Packing
from solvers.exact.sweep import Sweep
from solvers.model.compiler import Compiler
from solvers.model.load import LOAD_ROW, load_formula
from solvers.model.modes import FromPool, FromProvider, OnCell, Pick, Way
from solvers.model.numa import cell_choices
from solvers.model.problem import Problem, build_problem
from solvers.model.rows import Limit, Row, inventory_row
from solvers.verify import check
from solvers.verify.footprint import footprint


def first_packing(
    cloud: Cloud,
    budget: Budget,
    starts: Iterable[Iterable[Placement]] = (),
    weights: LoadWeights | None = None,
) -> Packing:
    problem = problem_of(cloud, weights)
    best = greedy_packing(problem, budget)
    for start in starts:
        packing = as_packing(problem, check(cloud, start).valid)
        if not problem.timed:
            complete(packing)
        best = min(best, packing, key=Packing.score)
    return best


def greedy_packing(problem: Problem, budget: Budget) -> Packing:
    if problem.timed:
        return Sweep(problem).run(budget)
    packing, rival = Packing(problem), Packing(problem)
    complete(packing)
    if packing.score().lost and budget.remaining:
        complete(rival, dearest_first=True)
        return min(packing, rival, key=Packing.score)
    return packing


def problem_of(cloud: Cloud, weights: LoadWeights | None = None) -> Problem:
    with located(file=cloud.source):
        return build_problem(cloud, Compiler(weights, cloud.rules))


def as_packing(problem: Problem, valid: Iterable[Placement]) -> Packing:
    """Placements that leave their page sizes open can't be held in rows, and give no start."""
    cloud, packing = problem.cloud, Packing(problem)
    item_of = {r.name: index for index, item in enumerate(problem.items) for r in item.requests}
    ways: dict[Hashable, Way] = {}
    for placement in valid:
        request, index = cloud.request_named[placement.request], cloud.host_index[placement.host]
        host, topology = cloud.hosts[index], request.demand.topology
        if topology and isinstance(topology.page_size, str) and not placement.page_sizes_kb:
            return Packing(problem)
        item = item_of[request.name]
        fit = problem.kinds[problem.kind_of[index]].fits[problem.items[item].shape]
        choice = placement.cells, placement.page_sizes_kb, str((placement.pci, placement.providers))
        key = fit, inventory_key(host), choice, request.demand.flavor.node_affinity
        if key not in ways:
            way = way_of(problem.compiler, request, host, placement)
            if cloud.prefers_elsewhere(request.demand, host):
                registry = problem.compiler.registry
                way = registry.join([way, registry.way([], {}, misses=1)])
            usage = way.usage, way.shared_usage
            same = (w for w in fit.ways if (w.usage, w.shared_usage) == usage)
            ways[key] = min([*same, way], key=lambda way: way.misses)
        packing.add(index, item, ways[key], 1)
    return packing


def way_of(compiler: Compiler, request: Request, host: Host, placement: Placement) -> Way:
    """The way that a valid placement stands for."""
    hardware, demand = host.hardware, request.demand
    picks: list[Pick] = []
    usage: Counter[Row] = Counter({Row(Limit.GUESTS): bool(compiler.rules.guest_limit(host))})
    own = Counter(demand.on(hardware).resources)
    for position, provider in enumerate(host.providers):
        if held := placement.providers.get(provider.name):
            picks.append(FromProvider(position, tuple(held.items())))
            usage.update({inventory_row(position, provider, r): n for r, n in held.items()})
            own.subtract(held)
    usage.update({inventory_row(0, hardware.root, r): amount for r, amount in own.items()})
    if compiler.weights:
        usage[LOAD_ROW] = load_formula(hardware, compiler.weights).load(own)
    for position, pool in enumerate(hardware.pools):
        picks += [FromPool(position)] * placement.pci.get(pool.name, 0)
        usage[Row(Limit.DEVICES, position)] = placement.pci.get(pool.name, 0)
    misses = footprint(demand, host, placement, compiler.rules).soft_misses
    rest = compiler.registry.way(picks, usage, misses)
    return compiler.registry.join([rest, *_cells(compiler, request, host, placement)])


def _cells(compiler: Compiler, request: Request, host: Host, placement: Placement) -> list[Way]:
    topology = request.demand.topology
    if not topology:
        return []
    stated = topology.page_size if isinstance(topology.page_size, int) else SMALL_PAGE_KB
    sizes = placement.page_sizes_kb or (stated,) * len(topology.cells)
    offered = {
        (guest, host.hardware.cells[pick.cell].id, pick.page_size_kb): option.way
        for choice in cell_choices(topology, host.hardware, compiler.registry, compiler.rules)
        for option in choice.options
        if isinstance(pick := option.way.picks[0], OnCell)
        for guest in pick.guest_cells
    }
    return [offered[guest, cell, sizes[guest]] for guest, cell in enumerate(placement.cells)]
