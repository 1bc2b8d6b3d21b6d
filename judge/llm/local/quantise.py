"""llama.cpp's Q5_K blocks, which the gguf package can read but not write."""

import numpy as np
from numpy.typing import NDArray

GROUPS, GROUP_SIZE = 8, 32
HIGHEST_WEIGHT, HIGHEST_SCALE = 31, 63


def to_q5_k(rows: NDArray[np.float32]) -> NDArray[np.uint8]:
    """A weight is read back as its group's step times five bits, less its group's offset."""
    groups = rows.reshape(-1, GROUPS, GROUP_SIZE)
    offset_unit, offsets = _in_six_bits(np.maximum(0, -groups.min(axis=2, keepdims=True)))
    raised = groups + offset_unit.astype(np.float32) * offsets
    step_unit, steps = _in_six_bits(raised.max(axis=2, keepdims=True) / HIGHEST_WEIGHT)
    weights = _rounded(raised, step_unit.astype(np.float32) * steps, HIGHEST_WEIGHT)

    group_numbers = np.arange(GROUPS, dtype=np.uint8).reshape(GROUPS, 1)
    fields = [
        step_unit.view(np.uint8),
        offset_unit.view(np.uint8),
        steps[:, :4] | (steps[:, 4:] >> 4 << 6),
        offsets[:, :4] | (offsets[:, 4:] >> 4 << 6),
        (steps[:, 4:] & 15) | (offsets[:, 4:] << 4),
        np.bitwise_or.reduce(weights >> 4 << group_numbers, axis=1),
        (weights[:, 0::2] & 15) | (weights[:, 1::2] << 4),
    ]
    blocks = np.concatenate([field.reshape(len(groups), -1) for field in fields], axis=1)
    return np.asarray(blocks, np.uint8).reshape(len(rows), -1)


def _in_six_bits(values: NDArray[np.float32]) -> tuple[NDArray[np.float16], NDArray[np.uint8]]:
    """A unit for each block, and its groups' values as multiples of that."""
    unit = (values.max(axis=1, keepdims=True) / HIGHEST_SCALE).astype(np.float16)
    return unit, _rounded(values, unit.astype(np.float32), HIGHEST_SCALE)


def _rounded(
    values: NDArray[np.float32], unit: NDArray[np.float32], highest: int
) -> NDArray[np.uint8]:
    multiples = np.rint(values / np.where(unit > 0, unit, np.float32(1)))
    return np.asarray(multiples.clip(0, highest), np.uint8)
