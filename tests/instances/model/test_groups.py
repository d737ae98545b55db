"""The rules of server groups, on hosts that hold two members and one."""

import pytest

from instances.model.groups import Group

MEMBERS = {"a": 2, "b": 1}


@pytest.mark.parametrize(
    ("policy", "required", "full", "broken", "misses"),
    [
        ("affinity", "ab", "", "ab", ""),
        ("anti-affinity", None, "ab", "a", ""),
        ("soft-affinity", None, "", "", "c"),
        ("soft-anti-affinity", None, "", "", "ab"),
    ],
)
def test_each_policy(policy, required, full, broken, misses):
    group = Group("g", policy, 1)
    homes = group.required_hosts(MEMBERS)
    assert (homes and "".join(homes)) == required
    assert (group.full_hosts(MEMBERS), group.broken_on(MEMBERS)) == (list(full), list(broken))
    assert [host for host in "abc" if group.is_miss(MEMBERS, host)] == list(misses)
    assert group.required_hosts({}) is None and not group.is_miss({}, "a")
