import asyncio
import operator
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import sleep

import psutil
import pytest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from hilum.api.service.settings import Limits
from hilum.api.service.workers import Pool, Work
from tests.api.service import unruly
from tests.api.service.running import has_ended, wait_until
from tests.perception.pictures import picture
from tests.perception.toy import lit


def read(service, behaviour, path="/read"):
    return service.client.post(path, content=picture(lit(behaviour, behaviour)))


def test_a_crash_costs_only_its_own_request(strict):
    answer = read(strict, unruly.CRASHES)
    assert answer.status_code == 422
    assert "crashed" in answer.json()["detail"]
    assert read(strict, unruly.BEHAVES).is_success


def test_a_fault_is_logged_without_its_message(strict):
    assert read(strict, unruly.FAULTS).status_code == 500
    assert "GeneratorExit at" in strict.log
    assert unruly.SECRET not in strict.log
    assert read(strict, unruly.BEHAVES).is_success


def test_a_full_queue_answers_503_while_other_calls_go_on(strict):
    with ThreadPoolExecutor(3) as threads:
        answers = [threads.submit(read, strict, unruly.WAITS)]
        wait_until((strict.folder / "waiting").exists)
        try:
            answers += [threads.submit(read, strict, unruly.BEHAVES) for _ in range(2)]
            strict.wait_for_queue("images", 2)
            refused = read(strict, unruly.BEHAVES)
            assert strict.client.post("/adjust", json={"scores": [{"id": 1, "mass": 0.5}]}).is_success
        finally:
            (strict.folder / "waiting").unlink()
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
    assert all(answer.result().is_success for answer in answers)


def test_a_readings_scores_keep_their_detectors_thresholds(strict):
    scores = read(strict, unruly.BEHAVES, "/view").json()["scores"]
    explained = strict.client.post("/explain", json={"scores": [scores]}).json()
    assert [explained] == read(strict, unruly.BEHAVES).json()
    assert [found["called"] for found in explained["findings"]] == [False, True]


def test_a_pool_replaces_a_dead_process_and_drops_what_nobody_waits_for():
    async def answers(gone):
        return gone

    async def use(pool):
        here, left = partial(answers, False), partial(answers, True)
        first = (await pool.run(operator.pos, here)).result
        psutil.Process(first).kill()
        wait_until(lambda: has_ended(psutil.Process(first)))
        second = (await pool.run(operator.pos, here)).result
        with pytest.raises(ClientDisconnect):
            await pool.run(sleep, left)
        # The process's id, as seconds, is far past the limit.
        stuck, waiting = await asyncio.gather(
            pool.run(sleep, here), pool.run(abs, here), return_exceptions=True
        )
        return first, second, stuck, waiting

    pool = Pool(Work("job", os.getpid, seconds=1, memory=10**9), Limits(wait_seconds=0.1))
    try:
        first, second, stuck, waiting = asyncio.run(use(pool))
    finally:
        pool.close()
    assert first != second
    assert isinstance(stuck, HTTPException)
    assert (stuck.status_code, waiting.status_code) == (422, 503)
    assert not psutil.pid_exists(second)
