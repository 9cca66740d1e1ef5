"""How the small functions that run at every tick are compiled."""

from numba import njit

# Inlined, and with no path that raises, numba can drop their reference counting.
inlined = njit(cache=True, forceinline=True, error_model="numpy")
