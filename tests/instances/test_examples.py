import pytest

from instances.errors import InputError
from instances.examples import example_names, example_path
from instances.export import as_instance
from instances.resolve import read_cloud


@pytest.mark.parametrize("name", example_names())
def test_each_example_is_clean_and_says_what_it_shows(name):
    cloud = read_cloud(example_path(name))
    assert (cloud.name, cloud.warnings) == (name, ())
    assert as_instance(cloud).description


def test_the_demo_is_found_with_or_without_its_suffix():
    assert example_path("edge-site.json") == example_path("edge-site")


def test_a_misspelt_example_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'edge-site'"):
        example_path("edge_site")
