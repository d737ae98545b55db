import json

import pytest
import yaml

from instances.errors import InputError
from instances.formats.schema import parse_instance, read_instance
from tests.instances.documents import document, flavor


def test_an_instance_may_be_yaml(tmp_path):
    (tmp_path / "cloud.YML").write_text("# my cloud\n" + yaml.dump(document()))
    assert read_instance(tmp_path / "cloud.YML") == parse_instance(document())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('// mine\n{"hosts": []}', "line 1.*no comments"),
        ('{"hosts": [] /* none */}', "no comments"),
        ('{"hosts": []}\n# end', "line 2.*no comments"),
        ('{"hosts": [],}', "trailing comma"),
        ('{"hosts": [1,\n]}', "trailing comma"),
        ("```json\n{}\n```", "Markdown"),
        (" \n", "it is empty"),
        ("{'hosts': []}", "double quotes"),
        ('{"hosts": None}', "write None as null"),
        ('{"hosts": [', "ends too early"),
        ("hosts:\n- name: a", "looks like YAML"),
        (json.dumps(document(flavors=[flavor(ram="16G")])), r"flavors\[0\].ram.*no unit.*MiB"),
    ],
)
def test_a_common_slip_is_named(tmp_path, text, cause):
    (tmp_path / "cloud.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_instance(tmp_path / "cloud.json")
