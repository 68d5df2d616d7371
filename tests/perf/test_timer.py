from bench.timer import host_timer, medians


def test_timers_take_turns_both_ways_after_a_warm_up():
    order = []

    def timer(name, *times):
        remaining = iter(times)
        return lambda: order.append(name) or next(remaining)

    assert medians([timer("a", 99, 1, 9, 2), timer("b", 99, 5, 4, 6)], rounds=3) == [2, 5]
    assert "".join(order) == "abbaabba"


def test_the_host_timer_makes_every_call():
    calls = []
    assert host_timer(lambda: calls.append(1), calls=7)() > 0
    assert len(calls) == 7
