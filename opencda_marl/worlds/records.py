"""Fast copying and clearing of NumPy structured arrays, which hold the cars and the battalions.

NumPy copies a record field by field, many times more slowly than it copies the record's bytes.
"""

from typing import Any

import numpy as np


def as_raw(records: np.ndarray) -> np.ndarray:
    """A view of the same shape in which each record is one block of bytes."""
    return records.view((np.void, records.itemsize))


def get(records: np.ndarray, index: Any) -> np.ndarray:
    """`records[index]`."""
    return as_raw(records)[index].view(records.dtype)


def put(records: np.ndarray, index: Any, values: np.ndarray) -> None:
    """`records[index] = values`."""
    as_raw(records)[index] = as_raw(values)


def clear(records: np.ndarray, rows: Any) -> None:
    """`records[rows] = 0`, for whole rows of a two-dimensional array."""
    records.view(np.uint8)[rows] = 0


def widened(records: np.ndarray, columns: int) -> np.ndarray:
    """The array, padded with zeros along its second axis to at least that many columns."""
    if columns <= records.shape[1]:
        return records
    wider = np.zeros((len(records), columns, *records.shape[2:]), records.dtype)
    put(wider, np.s_[:, : records.shape[1]], records)
    return wider
