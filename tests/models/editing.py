"""Damage an archive in a way that its checksums cannot show."""

import numpy as np
from hypothesis import strategies as st


def edited(archive, data):
    if data.draw(st.booleans()):
        _edit_metadata(archive.metadata, data)
        return archive
    name = data.draw(st.sampled_from(sorted(name for name, array in archive.arrays.items() if array.size)))
    array = archive.arrays[name]
    if data.draw(st.integers(0, 3)):
        array.view(np.uint8).flat[data.draw(st.integers(0, array.nbytes - 1))] = data.draw(
            st.integers(0, 255)
        )
    else:
        variants = [array[1:], array[:0], array[::-1], array[None], array.astype(np.int8), array.repeat(2, 0)]
        archive.arrays[name] = variants[data.draw(st.integers(0, len(variants) - 1))]
    return archive


def _edit_metadata(branch, data):
    while True:
        key = data.draw(st.sampled_from(sorted(branch) if isinstance(branch, dict) else range(len(branch))))
        if not (isinstance(branch[key], dict | list) and branch[key] and data.draw(st.integers(0, 5))):
            break
        branch = branch[key]
    branch[key] = data.draw(st.sampled_from([None, -1, 0, 3, 10**30, 0.5, float("nan"), "x", [], {}, True]))
