"""Optional dependencies."""

import importlib.util
from collections.abc import Mapping

from carepath.errors import InputError


def require(extra: str, modules: Mapping[str, str]) -> None:
    """Check for an extra without importing it. `modules` maps import names to package names."""
    missing = [package for module, package in modules.items() if not _installed(module)]
    if missing:
        raise InputError(
            f"This needs {', '.join(missing)}, from CarePath's extra `{extra}`. Add it as you "
            f"installed CarePath:\n  pip install '.[{extra}]'\n  pip install 'FILE.whl[{extra}]'\n"
            f"  pip install 'carepath[{extra}] @ git+URL'"
        )


def _installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False
