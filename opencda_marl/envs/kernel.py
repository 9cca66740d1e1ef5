"""The numba decorator for the small functions that a simulation calls at every tick."""

from numba import njit

# Inlined, and with no path that raises, numba can drop their reference counting.
inlined = njit(cache=True, forceinline=True, error_model="numpy")
