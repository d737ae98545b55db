import pytest

from solvers.budget import Budget


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("solvers.budget.time.monotonic", lambda: now[0])
    return now


def test_what_a_step_leaves_goes_to_the_later_ones_by_their_weights(clock):
    times = Budget(100, started=0).timetable(read=1, search=3, check=1, skipped=0)
    assert times["read"].time_limit == 20
    clock[0] = 4
    assert times["search"].time_limit == 72
    assert (times["check"].time_limit, times["skipped"].time_limit) == (96, 0)


@pytest.mark.parametrize(("shares", "turns"), [(1, [20, 30, 60]), (2, [30, 40, 60])])
def test_each_item_shares_what_is_left_with_those_after_it(clock, shares, turns):
    found = [turn.time_limit for _, turn in Budget(60, started=0).each("abc", shares)]
    assert found == pytest.approx(turns)


def test_a_budget_of_work_ends_by_its_work_or_with_its_time():
    work = Budget(600).in_work(10)
    half = work.part(0.5)
    half.spend(6)
    assert (half.remaining, round(work.remaining), work.cores) == (0, 4, 1)
    assert half.seconds_left > 0
    assert not Budget(0).in_work(10).remaining
