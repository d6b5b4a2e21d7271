"""The Ray engine: the same batch function, on Ray Data."""

import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

import polars as pl
import pyarrow

from hilum.core.batches import MakeWorker
from hilum.core.errors import HilumError, InputError, require

RETRIES = 3  #: of a batch whose worker died; bounded, since the batch itself may be the cause


def map_on_ray(
    make_worker: MakeWorker, batches: Iterable[pl.DataFrame], workers: int | None
) -> Iterator[pl.DataFrame]:
    """Each batch's result, in order, from the cluster that is connected, the one at `RAY_ADDRESS`, or a local one."""
    with connected() as ray:
        # A batch travels as one cell, so that Ray neither splits it nor changes its types.
        blocks = [ray.put(pyarrow.table(_packed(batch))) for batch in batches]
        if not blocks:
            return
        data = ray.data.from_arrow_refs(blocks)
        data.context.execution_options.preserve_order = True
        data.context.enable_progress_bars = False
        size = min(len(blocks), workers or max(int(ray.cluster_resources().get("CPU", 1)), 1))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            results = data.map_batches(
                _Actor,
                fn_constructor_args=(make_worker,),
                batch_size=None,
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=size, initial_size=size),
                num_cpus=1,
                max_restarts=-1,
                max_task_retries=RETRIES,
            )
        try:
            for row in results.iter_rows():
                if row["error"]:
                    raise InputError(row["error"])
                yield pl.read_ipc(row["frame"])
        except ray.exceptions.RayError as error:
            raise HilumError(
                f"Ray could not finish a batch: {str(error).strip().splitlines()[-1]}"
            ) from error


@contextmanager
def connected() -> Iterator[Any]:
    """Ray, connected. A cluster that is started here listens on loopback, reports nothing, and ends with the block."""
    ray = require("ray", "ray")
    require("ray.data", "ray")
    if ray.is_initialized():
        yield ray
        return
    options = {"logging_level": logging.ERROR, "log_to_driver": False}
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    if address := os.environ.get("RAY_ADDRESS"):
        try:
            ray.init(address, **options)
        except ConnectionError as error:
            raise HilumError(f"no Ray cluster answers at RAY_ADDRESS={address}") from error
    else:
        private = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        # Ray has no public switch for either. Its API server asks the cloud's metadata addresses even with usage
        # reporting off, and only its single-machine mode binds to loopback. A Ray without these names fails here.
        with (
            patch.dict(os.environ, private),
            patch("ray._private.node.Node.start_api_server"),
            patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        ):
            try:
                ray.init("local", include_dashboard=False, **options)
            except Exception as error:  # Ray raises a bare Exception when a busy machine is too slow for it
                raise HilumError(f"a local Ray cluster did not start: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _packed(frame: pl.DataFrame, error: str = "") -> dict[str, Any]:
    content = frame.write_ipc(None, compression="lz4").getvalue()
    return {"frame": pyarrow.array([content], pyarrow.large_binary()), "error": [error]}


class _Actor:
    def __init__(self, make_worker: MakeWorker) -> None:
        self._load = cache(make_worker)

    def __call__(self, block: Any) -> Iterator[Any]:
        for content in block["frame"].to_pylist():
            try:
                yield pyarrow.table(_packed(self._load()(pl.read_ipc(content))))
            except HilumError as error:
                yield pyarrow.table(_packed(pl.DataFrame(), str(error)))
