"""Settings that must be in place before Numba is imported."""

import hashlib
import os
from pathlib import Path

from hypothesis import settings

ROOT = Path(__file__).parent.parent


def _kernel_digest():
    """Numba's cache misses edits to a callee in another file, so its folder is named after all kernels."""
    sources = (path.read_bytes() for path in sorted((ROOT / "src").rglob("*.py")))
    kernels = (text for text in sources if b"numba" in text or b"mixwell.compiling" in text)
    return hashlib.sha256(b"".join(kernels)).hexdigest()[:16]


os.environ["NUMBA_CACHE_DIR"] = str(ROOT / "build" / "numba" / _kernel_digest())
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The tests already run side by side.
os.environ["PYTHONPATH"] = str(ROOT / "src")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
