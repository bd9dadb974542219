"""Making `import paddle` give `fluid_compat.paddle`, with one module object per name."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import sys
from types import CodeType, ModuleType
from typing import Any

from .quiet import quiet_jax

HOME = "fluid_compat."


class _Alias:
    """Finds `paddle.x` by importing `fluid_compat.paddle.x`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name.partition(".")[0] != "paddle":
            return None
        real = sys.modules.get(HOME + name)
        spec = real.__spec__ if real else importlib.util.find_spec(HOME + name)
        if spec is None:
            return None
        alias = importlib.machinery.ModuleSpec(name, self, origin=spec.origin)  # type: ignore[arg-type]
        alias.submodule_search_locations = spec.submodule_search_locations
        return alias

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # The import system returns whatever sys.modules holds afterwards.
        sys.modules[module.__name__] = importlib.import_module(HOME + module.__name__)
        # Importing one of these anew would put it over a function of its name, as in layers.rnn.
        for name, loaded in list(sys.modules.items()):
            if name.startswith(HOME + "paddle."):
                sys.modules.setdefault(name.removeprefix(HOME), loaded)

    def get_code(self, name: str) -> CodeType:
        """For `-m paddle.x`: run the real module, whose relative imports then work."""
        source = f"import runpy; runpy.run_module({HOME + name!r}, None, '__main__', True)"
        return compile(source, __file__, "exec")


def install() -> None:
    """Make `import paddle` give this package's API, even where real Paddle is installed."""
    loaded = sys.modules.get("paddle")
    if loaded is not None and loaded.__name__ != HOME + "paddle":
        raise RuntimeError(
            "another paddle is already imported; call fluid_compat.install() before "
            "`import paddle`, or use `from fluid_compat import fluid`"
        )
    if not any(isinstance(finder, _Alias) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Alias())
    quiet_jax()
