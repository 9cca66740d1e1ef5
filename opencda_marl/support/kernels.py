"""numba kernels whose cache follows their source, and which run in a forked process too."""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

import numba

from opencda_marl.support.forks import is_forked
from opencda_marl.support.kernel_cache import ParallelCache, SerialCache, cache_folder


def kernel(
    function: Callable[..., Any] | None = None, *, parallel: bool = False, **options: Any
) -> Any:
    """`numba.njit` with our own cache. A `parallel` kernel can be called only from Python."""
    if function is None:
        return partial(kernel, parallel=parallel, **options)
    return _ParallelKernel(function, options) if parallel else _compiled(function, False, options)


# A decorator for the small functions that a simulation calls at every tick. numba can drop the
# reference counting of a function that is inlined and never raises.
inlined = kernel(forceinline=True, error_model="numpy")
# Where it does not, as with tuples of arrays in nested loops, the counting can take half the time.
# A `borrowing` function counts nothing, so it must not make, keep or return an array or a list.
borrowing = kernel(forceinline=True, error_model="numpy", _nrt=False)


class _ParallelKernel:
    """A kernel with a serial twin.

    The twin runs if there is only one thread, because it compiles faster, and in a forked process,
    where OpenMP would abort.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self._serial = _compiled(function, False, options)
        self._parallel = _compiled(function, True, options)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        serial = is_forked() or numba.config.NUMBA_NUM_THREADS == 1
        return (self._serial if serial else self._parallel)(*arguments, **named)


def _compiled(function: Callable[..., Any], parallel: bool, options: dict[str, Any]) -> Any:
    dispatcher = numba.njit(parallel=parallel, **options)(function)
    if cache_folder(function.__module__) is not None:
        # What `cache=True` does, but with our own paths.
        dispatcher._cache = (ParallelCache if parallel else SerialCache)(function)
    return dispatcher
