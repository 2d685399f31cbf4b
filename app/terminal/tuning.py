"""Settings of Python for sayso's own process. A screen must echo keys while threads work.

All use of the private parts of `dataclasses` is in this module.
"""

import dataclasses
import gc
import re
import sys
from collections.abc import Callable
from typing import Any

_FACTORY = re.compile(r"(def __create_fn__\(.*\):\n)((?: .*\n)+) return (\(?)[\w,]+\)?")
_METHOD = re.compile(r"((?: @.*\n)? def (\w+)\(.*\n(?:  .*\n)+)")
_SELDOM_CALLED = {"__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__"}


def without_screen() -> None:
    """A large change is many small objects, which all stay in use, so collect seldom."""
    gc.set_threshold(50_000)


def before_start() -> None:
    """Nearly all that imports allocate is kept, so collecting among it is wasted time."""
    gc.set_threshold(1_000_000)
    # A key passes three threads on its way to the screen, and each may wait this long to run.
    sys.setswitchinterval(0.001)


def after_start() -> None:
    gc.freeze()
    # A full collection stops the screen for tens of milliseconds, and finds little.
    gc.set_threshold(700, 10, 100)


def defer_dataclass_methods() -> None:
    """`dataclasses` compiles up to six methods for each class, which is a fifth of the start.
    Few besides `__init__` ever run, so from now on those are compiled at their first call."""
    vars(dataclasses)["exec"] = _define_factory


def _define_factory(source: str, scope: dict[str, Any], defined: dict[str, Any]) -> None:
    """`source` is a function that makes one method, or from Python 3.13 a tuple of them all."""
    factory = _FACTORY.fullmatch(source)
    methods: list[tuple[str, str]] = _METHOD.findall(factory[2]) if factory else []
    if not factory or "".join(text for text, _ in methods) != factory[2]:
        return exec(source, scope, defined)  # A later Python may write it differently.

    def create(**values: object) -> object:
        made = tuple(
            _method(name, f"{factory[1]}{text} return {name}", scope, values)
            for text, name in methods
        )
        return made if factory[3] else made[0]

    defined["__create_fn__"] = create


def _method(
    name: str, source: str, scope: dict[str, Any], values: dict[str, object]
) -> Callable[..., object]:
    real: Callable[..., object] | None = None

    def compiled(values: dict[str, object]) -> Callable[..., object]:
        defined: dict[str, Any] = {}
        exec(source, scope, defined)
        return defined["__create_fn__"](**values)

    def stand_in(self: object, *arguments: object) -> object:
        nonlocal real
        if real is None:
            owner = next((c for c in type(self).__mro__ if vars(c).get(name) is stand_in), None)
            # With slots, the class that `values` names has since been replaced.
            real = compiled(values | {"__class__": owner} if "__class__" in values and owner else values)
            if owner:
                setattr(owner, name, real)
        return real(self, *arguments)

    stand_in.__name__ = name
    return stand_in if name in _SELDOM_CALLED else compiled(values)
