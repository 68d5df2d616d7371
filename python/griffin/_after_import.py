"""Runs a function once the program has imported a package, without importing it."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Watcher:
    """A finder that has the others find the package, and adds the action to its loader."""

    def __init__(self, package: str, action: Callable[[], None]) -> None:
        self._package = package
        self._action = action
        self._asleep = False  # It stays in sys.meta_path, which another thread may be reading.

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != self._package or self._asleep:
            return None
        self._asleep = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asleep = False  # The caller may only be asking whether it is installed.
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:  # A loader may serve several modules.
                self._asleep = True
                self._action()

        spec.loader.exec_module = execute_then_act  # type: ignore[method-assign]
        return spec


def after_import(package: str, action: Callable[[], None]) -> None:
    if sys.modules.get(package) is None:
        sys.meta_path.insert(0, _Watcher(package, action))
    else:
        action()
