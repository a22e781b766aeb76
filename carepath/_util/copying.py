"""Threads for pictures, apart from the event loop's own."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

_Result = TypeVar("_Result")
_DRAWERS = min(os.cpu_count() or 1, 8)  # more would only hold up the patient who is first


@cache
def _threads(name: str, most: int, process: int) -> ThreadPoolExecutor:
    """Each process has its own: a fork inherits a pool without its threads, and would hang."""
    return ThreadPoolExecutor(most, f"carepath-{name}")


async def copying(work: Callable[[], _Result]) -> _Result:
    """One thread for work that only moves bytes.

    Such work is many short system calls. Spread over threads, it spends more on handing Python's
    lock around than on the calls; on the event loop, a slow disk would hold up every request.
    """
    return await asyncio.wrap_future(_threads("copy", 1, os.getpid()).submit(work))


async def drawing(work: Callable[[], _Result]) -> _Result:
    """In the loop's threads, a request's DNS look-up would wait behind every patient's scans."""
    return await asyncio.wrap_future(_threads("draw", _DRAWERS, os.getpid()).submit(work))
