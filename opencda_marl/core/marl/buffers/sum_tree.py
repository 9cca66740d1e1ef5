"""A tree of partial sums, for drawing slots in proportion to their priority."""

import numpy as np

from opencda_marl.support.kernels import kernel


class SumTree:
    def __init__(self, capacity: int) -> None:
        self._first_leaf = 1 << (capacity - 1).bit_length()
        self._nodes = np.zeros(2 * self._first_leaf)
        self.leaves = self._nodes[self._first_leaf : self._first_leaf + capacity]

    @property
    def total(self) -> float:
        return float(self._nodes[1])

    def set(self, slots: np.ndarray, priorities: np.ndarray) -> None:
        """Of a repeated slot, the last priority stands."""
        _set_leaves(self._nodes, slots + self._first_leaf, priorities.astype(np.float64))

    def find(self, masses: np.ndarray) -> np.ndarray:
        """The slot that holds each point of [0, total]; never one of priority 0."""
        return _find_leaves(self._nodes, masses) - self._first_leaf


@kernel
def _set_leaves(nodes: np.ndarray, leaves: np.ndarray, priorities: np.ndarray) -> None:
    """Parents are summed afresh, not adjusted, so rounding errors cannot build up."""
    for row in range(len(leaves)):
        node = leaves[row]
        nodes[node] = priorities[row]
        while node > 1:
            node //= 2
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]


@kernel
def _find_leaves(nodes: np.ndarray, masses: np.ndarray) -> np.ndarray:
    leaves = np.empty(len(masses), np.int64)
    for row in range(len(masses)):
        node, mass = 1, masses[row]
        while 2 * node < len(nodes):
            node *= 2
            if mass >= nodes[node] and nodes[node + 1] > 0:
                mass -= nodes[node]
                node += 1
        leaves[row] = node
    return leaves
