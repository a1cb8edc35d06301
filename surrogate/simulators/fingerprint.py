"""Digests that tell whether a simulator has changed since its runs were stored."""

import hashlib
import sysconfig
from pathlib import Path
from typing import Any

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1] / "_")[:-1],
)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def is_users_file(path: str) -> bool:
    return not path.startswith(_LIBRARIES)


def code_digest(function: Any) -> str:
    code = getattr(function, "__code__", None)
    return digest(repr((code.co_code, code.co_names) if code else type(function).__name__))
