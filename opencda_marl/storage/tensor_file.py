"""Files of tensors and plain values, read without running code or swelling in memory."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from opencda_marl.errors import CheckpointError

MAX_VALUES = 5_000_000  # besides those inside tensors
MAX_EXPANSION = 100  # torch does not compress, so only a crafted file grows much as it is read
NOT_FROM_1X = "Checkpoints of OpenCDA-MARL 1.x cannot be used; train again from their config"
_FOLDER_FLAG = 0x10

# Tags for NumPy values, which `weights_only` loading does not allow as such.
_ARRAY, _RECORDS = "__array__", "__records__"


def load_tensors(path: Path, member: io.BytesIO | None = None) -> Any:
    """What `torch.save` wrote to a file, or to a `member` taken from it, if it is plain data."""
    if not path.is_file():
        raise CheckpointError(f"{path}: no such checkpoint file")
    try:
        with member or path.open("rb") as file:
            if file.read(1) == pickle.PROTO:
                raise pickle.UnpicklingError("a bare pickle")
            most_bytes = MAX_EXPANSION * file.seek(0, io.SEEK_END)
            _verify_archive(zipfile.ZipFile(file), most_bytes)
            file.seek(0)
            content = torch.load(file, map_location="cpu", weights_only=True)
        _require_bounded_size(content, most_bytes)
    except pickle.UnpicklingError as error:
        raise CheckpointError(
            f"{path} holds pickled Python objects, which could run code; it was not loaded. "
            + NOT_FROM_1X
        ) from error
    except Exception as error:  # a damaged archive can fail in almost any way
        cause = str(error).partition("\n")[0]
        raise CheckpointError(f"{path} is damaged or not a checkpoint: {cause}") from error
    return content


def _verify_archive(archive: zipfile.ZipFile, most_bytes: int) -> None:
    """torch does not verify the checksums, and would load flipped bits as weights."""
    if sum(member.file_size for member in archive.infolist()) > most_bytes:
        raise ValueError(f"it unpacks to over the limit of {MAX_EXPANSION} times its size")
    for member in archive.infolist():
        if member.external_attr & _FOLDER_FLAG:  # torch would skip it, and leave its tensor unset
            raise zipfile.BadZipFile(f"{member.filename} is marked as a folder")
    if (damaged := archive.testzip()) is not None:
        raise zipfile.BadZipFile(f"bad checksum in {damaged}")


def _require_bounded_size(content: Any, most_bytes: int) -> None:
    """A small file can expand hugely, by repeating a list or by a tensor with a stride of 0."""
    waiting, values, tensor_bytes = [content], 1, 0
    while waiting:
        value = waiting.pop()
        if isinstance(value, torch.Tensor):
            tensor_bytes += value.numel() * value.element_size()
        elif isinstance(value, dict | list | tuple):
            values += len(value)
            waiting += value.values() if isinstance(value, dict) else value
        if values > MAX_VALUES or tensor_bytes > most_bytes:
            limits = f"{MAX_VALUES:,} values or {MAX_EXPANSION} times its size"
            raise ValueError(f"it expands to over the limit of {limits}")


def to_tensors(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: to_tensors(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_tensors(item) for item in value]
    if isinstance(value, np.ndarray):
        if value.dtype.names:
            return {
                _RECORDS: {name: torch.tensor(value[name].copy()) for name in value.dtype.names}
            }
        return {_ARRAY: torch.from_numpy(np.ascontiguousarray(value))}
    if isinstance(value, torch.Tensor):
        return value.detach().cpu()
    return value.item() if isinstance(value, np.generic) else value


def from_tensors(value: Any) -> Any:
    if isinstance(value, list):
        return [from_tensors(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY in value:
        return value[_ARRAY].numpy()
    if _RECORDS in value:
        columns = {name: tensor.numpy() for name, tensor in value[_RECORDS].items()}
        dtype = [(name, column.dtype) for name, column in columns.items()]
        return np.asarray(np.rec.fromarrays(columns.values(), dtype))
    return {key: from_tensors(item) for key, item in value.items()}
