import pytest

from instances.errors import InputError
from instances.formats.csv_file import read_table


def read(tmp_path, text, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode())
    rows = read_table(path, ("name", "ram_mb"), ("strategy",), **options)
    return [(row.name("name"), row.whole("ram_mb")) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "name,ram_mb\na,8\nb,2048",
        "\ufeffname,ram_mb\r\na,8\r\nb,2048\r\n",
        "name,ram_mb\ra,8\rb,2048\r",
        "sep=;\nname;ram_mb\na;8,0\nb;2048,00\n",
        "Name\tRAM MB\na\t8.0\nb\t2.048E+03\n",
        'Hosts, by "name\n\nname,ram_mb,\n,,\na,8,\n\n b , 2048 ,\n',
        'note,ram_mb,name\n"x,\ny", "8",a\n,2048,"b"\n',
    ],
)
def test_saved_forms_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [("a", 8), ("b", 2048)]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("", "", "found no header"),
        ("name,ram_mb\n", "line 1", "no rows"),
        ("title\nname,ram_m\na,1", "line 2", "no column ram_mb; is it misspelt as 'ram_m'?"),
        ("name,ram_mb,stratgy\na,1,x", "line 1", "no column strategy"),
        ("name,ram_mb,NAME\na,1,b", "line 1", "appears twice"),
        ("name,ram_mb\n\na,lots", "line 3, column ram_mb", "got 'lots'"),
        ("name,ram_mb\na,1.5", "line 2, column ram_mb", "whole number"),
        ("name,ram_mb\na,-1", "line 2, column ram_mb", "negative"),
        ("name,ram_mb\na,1e99", "line 2, column ram_mb", "past the limit"),
        ("name;ram_mb\na;2.000", "line 2, column ram_mb", "ambiguous"),
        ("name,ram_mb\n,1", "line 2, column name", "should be a name"),
        ("name,ram_mb\na,2,048", "line 2", "3 cells, but the header has 2"),
        ("name,ram_mb\na,1\nTotal,1", "line 3", "row of totals"),
        ("name,ram_mb\na", "line 2", "only 1 of"),
        ('name,ram_mb\n"a,1\nb,2\n', "line 2", "not valid CSV"),
        ("name,ram_mb\na,1\nb,1\nc,1", "line 4", "limit of 2"),
    ],
)
def test_faults_name_their_place(tmp_path, text, place, cause):
    with pytest.raises(InputError) as caught:
        read(tmp_path, text, most_rows=2)
    assert (caught.value.file, caught.value.place) == (str(tmp_path / "table.csv"), place)
    assert cause in caught.value.cause
