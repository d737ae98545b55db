import pytest

from instances.errors import InputError
from instances.formats.yaml_file import read_yaml

BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))


def test_values_are_those_of_json_and_ids_stay_text(tmp_path):
    path = tmp_path / "f.yaml"
    path.write_bytes(
        b"\xef\xbb\xbfa: &a {1: [no, 0710, 1e30, -2, .5, '3', True]}\r\nb: {<<: *a, c: }"
    )
    values = {"1": ["no", "0710", "1e30", -2, 0.5, "3", True]}
    assert read_yaml(path) == {"a": values, "b": values | {"c": None}}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\na: 2", "line 2.*appears twice"),
        ("a:\n\tb: 1", "line 2.*tabs"),
        ("a: !thing x", "line 1.*tag"),
        ("a: &a [*a]", "line 1.*anchor"),
        ("a: 1\n---\nb: 1", "line 2.*second document"),
        ("a: \0", "line 1"),
        ('a: 1\nb: "\\UFFFFFFFF"', "line 2.*escape"),
        ('a: "\\U00110000"', "line 1.*escape"),
        ("# nothing", "empty"),
        pytest.param("[" * 100, "nested", id="deep"),
        pytest.param(CHAIN, "nested", id="chain"),
        pytest.param(BOMB, "200,000 values", id="bomb"),
    ],
)
def test_faults_name_the_file_and_the_line(tmp_path, text, said):
    (tmp_path / "f.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"f\.yaml: .*{said}"):
        read_yaml(tmp_path / "f.yaml")
