"""A zip of one JSON manifest and .npy arrays. Nothing in it is ever executed."""

import hashlib
import json
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from mixwell.aliases import FilePath

from .atomic import atomic_write

MAX_UNPACKED_BYTES = 16 * 2**30
_MAX_MANIFEST_BYTES = 256 * 2**20
_MAX_DEFLATE_RATIO = 1032  # A bound of the deflate format: a member that claims more is lying.
_PLAIN_DTYPE_KINDS = "biufcSUMm"
_MANIFEST, _CHECKSUM = "mixwell.json", "checksum"

# What zipfile, zlib, json and NumPy's header parser raise on bytes that they did not write.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


class Archive(NamedTuple):
    """An archive's contents. Whoever wrote this `kind` must still check that they make sense.

    Attributes
    ----------
    kind, version, metadata, arrays
        As they were given to `write_archive`.
    """

    kind: str
    version: int
    metadata: dict[str, Any]
    arrays: dict[str, np.ndarray]


def write_archive(
    path: FilePath,
    kind: str,
    version: int,
    metadata: dict[str, Any],
    arrays: dict[str, np.ndarray],
    *,
    private: bool = False,
) -> None:
    """Write an archive atomically. The same contents always give the same bytes.

    Parameters
    ----------
    path : str or path
    kind : str
        What the archive holds. `read_kind` refuses any other kind.
    version : int
        The version of that kind's format.
    metadata : dict
        Numbers, text, lists and dicts, which are stored as JSON.
    arrays : dict of str to ndarray
        Of any dtype that needs no pickle.
    private : bool, default False
        Let only the owner read the file, as `atomic_write` does.
    """
    manifest = json.dumps({"kind": kind, "version": version, "metadata": metadata}, default=_to_builtin)
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    for name, array in arrays.items():
        if array.dtype.kind not in _PLAIN_DTYPE_KINDS:
            raise ValueError(f"cannot store array {name!r}: its type, {array.dtype}, would need pickle.")
    array_bytes = sum(array.nbytes + 1024 for array in arrays.values())  # Leave room for each header.
    _require_within_limits(len(manifest), len(manifest) + array_bytes + 1024)

    with atomic_write(path, private=private) as file, zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            archive.compression = zipfile.ZIP_DEFLATED if _compresses_well(array) else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(_CHECKSUM), _checksum(archive))


def read_archive(path: FilePath) -> Archive:
    """Read what `write_archive` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Archive

    Raises
    ------
    ValueError
        If the file is truncated, edited, too large or something else.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_members(archive, os.fstat(file.fileno()).st_size)
                return _unpack(archive)
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is damaged, or was not saved by mixwell ({error}). Copy or save it again."
            ) from error


def _to_builtin(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ValueError(f"cannot store a {type(value).__name__}: only numbers, text, lists and dicts are saved.")


def _compresses_well(array: np.ndarray) -> bool:
    """Deflating noise takes ten times as long as storing it and saves little, so try a sample first."""
    middle = array.size // 2
    sample = array.flat[max(0, middle - 8192) : middle + 8192].tobytes()
    return len(zlib.compress(sample, 1)) < 0.75 * len(sample)


def _checksum(archive: zipfile.ZipFile) -> bytes:
    """Zip checks each member against its CRC; this ties the CRCs together, so that repacked edits show."""
    members = sorted((m.filename, m.file_size, m.CRC) for m in archive.infolist() if m.filename != _CHECKSUM)
    return hashlib.sha256(json.dumps(members).encode()).hexdigest().encode()


def _require_within_limits(manifest_bytes: int, total_bytes: int) -> None:
    if manifest_bytes > _MAX_MANIFEST_BYTES or total_bytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"the file would unpack to {total_bytes / 2**30:.1f} GiB, and the limit is "
            f"{MAX_UNPACKED_BYTES // 2**30} GiB, of which {_MAX_MANIFEST_BYTES // 2**20} MiB for JSON"
        )


def _check_members(archive: zipfile.ZipFile, file_bytes: int) -> None:
    members = archive.infolist()
    if not {_MANIFEST, _CHECKSUM} <= set(archive.namelist()):
        raise ValueError("it has no manifest")
    _require_within_limits(archive.getinfo(_MANIFEST).file_size, sum(m.file_size for m in members))
    ratios = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: _MAX_DEFLATE_RATIO}
    if sum(m.compress_size for m in members) > file_bytes or any(
        m.compress_type not in ratios or m.file_size > m.compress_size * ratios[m.compress_type]
        for m in members
    ):
        raise ValueError("it claims more data than it holds")
    with archive.open(_CHECKSUM) as member:
        if member.read(128) != _checksum(archive):
            raise ValueError("its contents changed after it was saved")


def _unpack(archive: zipfile.ZipFile) -> Archive:
    with archive.open(_MANIFEST) as member:
        manifest = json.loads(member.read(archive.getinfo(_MANIFEST).file_size))
    match manifest:
        case {"kind": str(kind), "version": int(version), "metadata": dict(metadata)}:
            members = (m for m in archive.infolist() if m.filename not in (_MANIFEST, _CHECKSUM))
            arrays = {m.filename.removesuffix(".npy"): _read_array(archive, m) for m in members}
            return Archive(kind, version, metadata, arrays)
    raise ValueError("its manifest is incomplete")


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(info) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # NumPy allocates whatever the header asks for, so compare that with the member's size first.
        claimed_bytes = member.tell() + math.prod(shape) * dtype.itemsize
        if dtype.kind not in _PLAIN_DTYPE_KINDS or dtype.itemsize == 0 or claimed_bytes != info.file_size:
            raise ValueError(f"array {info.filename!r} does not match its header")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def typed(arrays: Mapping[str, np.ndarray], name: str, dtype: Any, *trailing: int) -> np.ndarray:
    """One of an archive's arrays, fit for compiled code. Its first axis may have any length."""
    found = arrays[name]
    if found.dtype != dtype or found.ndim == 0 or found.shape[1:] != trailing:
        raise ValueError(f"array {name!r} has the wrong type or shape")
    # A stored bool can be any byte, and the kernels and their checks must agree on it.
    return found.view(np.uint8) != 0 if dtype == np.bool_ else np.ascontiguousarray(found)


def arrays_under(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """Those whose names begin so, without that beginning."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


@contextmanager
def read_kind(
    path: FilePath,
    kind: str,
    version: int,
    remedy: str = "Copy or save it again.",
    migrations: Mapping[int, Callable[..., tuple[dict[str, Any], dict[str, np.ndarray]]]] | None = None,
) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """An archive's metadata and arrays. Whatever goes wrong in making sense of them is reported as damage.

    `migrations` bring the contents of each earlier version to this one.
    """
    found = read_archive(path)
    if found.kind != kind:
        raise ValueError(f"{path} holds a {found.kind!r}, not a {kind}.")
    if found.version != version and found.version not in (migrations or {}):
        raise ValueError(
            f"{path} has format version {found.version}, and this mixwell reads {version}. Upgrade mixwell."
        )
    try:
        contents = found.metadata, found.arrays
        yield migrations[found.version](*contents) if migrations and found.version != version else contents
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged ({error}). {remedy}") from error
