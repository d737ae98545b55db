import pytest

import planner
from planner.mix import interleaved, parse_mix

FLAVORS = "a", "b", "x;y", "k=v"


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("a=2,b=1", {"a": 2, "b": 1}),
        (" b = 3 ; a ,", {"b": 3, "a": 1}),
        ("a=2;b", {"a": 2, "b": 1}),
        ("a;b=2", {"a": 1, "b": 2}),
        ("a=0,b=1", {"b": 1}),
        ("x;y=2,k=v=3", {"x;y": 2, "k=v": 3}),
        ("k=v", {"k=v": 1}),
    ],
)
def test_the_grammar(text, counts):
    assert list(parse_mix(text, FLAVORS, 10).items()) == list(counts.items())


@pytest.mark.parametrize(
    "mix", ["", "a=0", "a=", "=1", "a=-1", "a=1.5", "a,a", "a=11", "c", {"a": 1.0}, {"a": -1}, {}]
)
def test_a_bad_mix_is_refused(mix):
    with pytest.raises(planner.InputError, match="mix"):
        parse_mix(mix, FLAVORS, 10)


def test_both_commands_read_the_same_text():
    cloud, mix = planner.load("example:mig-partitions"), "notebook; finetune=0"
    assert planner.capacity(cloud, mix=mix, workers=1).answers[0].mix == {"notebook": 1}
    assert planner.layouts(cloud, mix, workers=1).asked == 1


def test_each_group_is_spread_evenly():
    assert "".join(interleaved(["aaaa", "bb"])) == "abaaba"
