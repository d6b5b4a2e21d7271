import os

import polars as pl
import pytest

from hilum import InputError
from hilum.core.batches import map_batches
from hilum.core.journal import Journal

BATCHES = [pl.DataFrame({"x": [n, n + 100]}) for n in range(9)]
DOUBLED = [2 * x for batch in BATCHES for x in batch["x"]]


def doubler(seen=None, fail_at=None):
    def work(batch):
        if batch["x"][0] == fail_at:
            raise InputError("bad batch")
        if seen is not None:
            seen.append(batch["x"][0])
        return batch.select(pl.col("x") * 2, process=os.getpid())

    return lambda: work


def test_processes_keep_the_order():
    result = pl.concat(map_batches(doubler(), BATCHES, workers=2))
    assert result["x"].to_list() == DOUBLED
    assert os.getpid() not in result["process"]


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(InputError, match="bad batch"):
        list(map_batches(doubler(fail_at=6), BATCHES, workers=2))


@pytest.mark.parametrize(("settings", "redone"), [("same", [2, 5, 6, 7, 8]), ("other", list(range(9)))])
def test_resuming_redoes_only_what_is_unfinished_or_changed(tmp_path, settings, redone):
    with pytest.raises(InputError), Journal(tmp_path / "out.csv", "same") as journal:
        first = [*BATCHES[:2], BATCHES[2] + 50, *BATCHES[3:]]
        list(map_batches(doubler(fail_at=5), first, workers=1, journal=journal))
    seen = []
    with Journal(tmp_path / "out.csv", settings) as journal:
        result = pl.concat(map_batches(doubler(seen), BATCHES, workers=1, journal=journal))
    assert (result["x"].to_list(), seen) == (DOUBLED, redone)
    assert not list(tmp_path.iterdir())
