import pytest

import planner
from instances.errors import InputError
from instances.formats.schema import parse_instance
from instances.reshape.orders import with_orders
from instances.reshape.servers import servers_as_requests

CLOUD = {
    "hosts": [{"name": "h", "count": 4, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
    "aggregates": [{"name": "a", "hosts": ["h"], "metadata": {"availability_zone": "East"}}],
    "flavors": [{"name": "m1.small", "vcpus": 2, "ram": 2048}],
    "servers": [
        {"name": f"s{n}", "id": f"id{n}", "flavor": "m1.small", "host": f"h-{n}"} for n in (1, 2, 3)
    ],
}


@pytest.fixture
def order(tmp_path):
    def order(text):
        (tmp_path / "orders.csv").write_text(text)
        return with_orders(parse_instance(CLOUD), tmp_path / "orders.csv")

    return order


def test_scattered_servers_repack_onto_one_host():
    result = planner.solve(servers_as_requests(parse_instance(CLOUD)).to_dict(), workers=1)
    assert (result.objectives["admitted"].value, result.objectives["host_cost"].value) == (3, 1)


def test_only_leaks_stay_and_names_stay_unique():
    held = [{"consumer": c, "host": "h-4", "resources": {"VCPU": 1}} for c in ("id1", "go", "leak")]
    more = {
        "allocations": held,
        "migrations": [{"id": "go", "server": "s2"}],
        "requests": [{"name": "s1", "flavor": "m1.small", "arrive": -5}],
    }
    emptied = servers_as_requests(parse_instance(CLOUD | more))
    assert [held.consumer for held in emptied.allocations] == ["leak"]
    assert [r.name for r in emptied.requests] == ["s1.2", "s2", "s3", "s1"]
    assert {r.arrive for r in emptied.requests} == {-5}


@pytest.mark.parametrize(
    "text",
    [
        "flavor,count,zone\nm1.small,3,East\n",
        "\ufeffOrders for May\r\n\r\nQty;Flavour;AZ;Comment\r\n3,0; M1.Small ;east;soon\r\n;;;\r\n",
        "Flavor Name\tQuantity\tAvailability Zone\tRAM (GB)\nm1.small\t3\tEast\t2\n",
    ],
)
def test_sheets_as_people_type_them(order, text):
    assert order(text).to_dict()["requests"] == [
        {"name": "m1.small", "flavor": "m1.small", "count": 3, "availability_zone": "East"}
    ]


def test_new_flavors_and_groups(order):
    instance = order(
        "flavor,count,vcpus,ram,disk,group,policy,value,arrive,depart\n"
        "db,5,1,1.5 GB,,apart,Anti Affinity,2.5,1,9\n"
        "db,2,,,,,,,,\n"
        "disky,0,1,512,1TB,,,,,\n"
    )
    assert [(f.ram, f.disk) for f in instance.flavors[1:]] == [(1536, 0), (512, 1024)]
    assert [request.name for request in instance.requests] == ["db", "db.2", "disky"]
    assert planner.simulate(instance.to_dict()).objectives["admitted"].value == 4 * 2.5 + 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flavor,count\nm1.smal,1", "line 2, column flavor: .* did you mean 'm1.small'"),
        ("flavor,count\nm1.small,", "column count: should be a whole number"),
        ("flavor,size\nm1.small,1", "no column count"),
        ("flavor,count,vcpus,ram\nx,1,2,16", "write 16 GB or 16 MB"),
        ("flavor,count,vcpus\nm1.small,1,4", "has 2, not 4"),
        ("flavor,count,group\nm1.small,1,web", "needs a column `policy`"),
        ("flavor,count,zone\nm1.small,1,West", "no zone is named 'West'"),
        ("flavor,count,value\nm1.small,1,-1", "line 2, column value"),
        ("flavor,count,arrive,depart\nm1.small,1,5,5", "later than arrive"),
    ],
)
def test_bad_sheets(order, text, message):
    with pytest.raises(InputError, match=message):
        order(text)


@pytest.mark.parametrize("title", ["Number", "Amount", "No."])
def test_a_row_number_is_never_the_count(order, title):
    ordered = order(f"{title},Flavor,VMs\n1,m1.small,40\n2,m1.small,25\n")
    assert [request.count for request in ordered.requests] == [40, 25]
    assert ordered.notes == (f"these columns of the order sheet are ignored: {title!r}",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Qty,Flavor,VMs\n1,m1.small,40\n", "'Qty' and 'VMs' could each be the count"),
        ("Number,Flavor,Boxes\n1,m1.small,40\n2,m1.small,25\n", "like a row number"),
    ],
)
def test_a_count_in_doubt_is_refused(order, text, cause):
    with pytest.raises(InputError, match=cause):
        order(text)


def test_the_disk_and_the_zone_are_read_under_longer_titles(order):
    ordered = order("flavor,count,vcpus,RAM (GB),Root Disk (GB),Avail. Zone\nnew,3,2,4,900,east\n")
    assert (ordered.flavors[-1].disk, ordered.requests[0].availability_zone) == (900, "East")
    assert ordered.notes == ()


def test_the_command_names_an_ignored_column(run, tmp_path):
    (tmp_path / "cloud.json").write_text(parse_instance(CLOUD).to_json())
    (tmp_path / "o.csv").write_text("flavor,count,Rack\nm1.small,1,r7\n")
    said = run("reshape", str(tmp_path / "cloud.json"), "--orders", str(tmp_path / "o.csv"))
    assert "ignored: 'Rack'" in said.err


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_sheets_from_powershell_and_excel(tmp_path, encoding):
    (tmp_path / "o.csv").write_text("flavor;count;name\r\nm1.small;2;Bücher\r\n", encoding)
    [request] = with_orders(parse_instance(CLOUD), tmp_path / "o.csv").requests
    assert (request.name, request.count) == ("Bücher", 2)


def test_a_group_is_one_however_its_accents_are_stored(order):
    rows = "m1.small,1,caf\u00e9,anti-affinity\nm1.small,1,cafe\u0301,anti-affinity\n"
    assert len(order(f"flavor,count,group,policy\n{rows}").server_groups) == 1
