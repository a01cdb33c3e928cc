import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from longrule.core.errors import LongruleError, RetryError, SampleError
from longrule.core.pool import Pool


def borrow(pool, *arguments):
    with pool.lease(*arguments) as replica:
        return replica


def test_the_least_busy_replica_is_chosen_and_a_group_stays():
    pool = Pool(3, 2, None)
    with ExitStack() as held:
        assert [held.enter_context(pool.lease(0, group)) for group in "aabcd"] == [0, 0, 1, 2, 1]


def test_a_group_moves_when_its_replica_rests_and_a_rest_ends():
    pool = Pool(2, 1, None)
    pool.rest(borrow(pool, 0, "a"), 0.3)
    with pool.lease(0, "a") as other:
        assert (other, borrow(pool)) == (1, 0)


def test_tokens_are_limited_for_each_replica_and_a_long_request_goes_alone():
    pool = Pool(2, 8, 100)
    with pool.lease(500) as long, pool.lease(60) as short:
        assert (long, short, borrow(pool, 40)) == (0, 1, 1)


def test_a_failure_ends_a_wait():
    pool = Pool(1, 1, None)
    pool.rest(0, math.inf)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(borrow, pool)
        pool.fail(LongruleError("none left"))
        with pytest.raises(LongruleError, match="none left"):
            waiting.result()


@pytest.mark.parametrize(
    "error", [RetryError("later", 3), SampleError("cut", "short"), LongruleError("stop")]
)
def test_an_error_crosses_processes_whole(error):
    error.unbilled = True
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
