"""Keeping a function's latest results in memory, up to a total size."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

Function = TypeVar("Function", bound=Callable[..., Any])

# A result counts for at least this share of the total, which bounds the number that are kept.
_MIN_SHARE = 1 / 256


def cached_by_size(total: int, size_of: Callable[[Any], int]) -> Callable[[Function], Function]:
    """Return a decorator like `functools.lru_cache`, which limits the `total` of `size_of` results.

    The last two results are kept however large they are.
    """
    cache = LRUCache[Any, Any](
        total, lambda result: int(min(max(size_of(result), _MIN_SHARE * total), total // 2))
    )
    return cast(Callable[[Function], Function], cached(cache, lock=threading.Lock()))
