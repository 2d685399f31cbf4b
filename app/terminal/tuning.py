"""Settings of Python for sayso's own process. A screen must echo keys while threads work.

All use of the private parts of `dataclasses` is in this module.
"""

import dataclasses
import gc
import inspect
import re
import sys
from typing import Any

_process_class: Any = vars(dataclasses)["_process_class"]
_FACTORY = re.compile(r"(def __create_fn__\(.*\):\n)((?: .*\n)+) return (\(?)[\w,]+\)?")
_METHOD = re.compile(r"((?: @.*\n)? def (\w+)\(.*\n(?:  .*\n)+)")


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
    Most never run, so from now on each is compiled when it is first looked up."""
    module: Any = dataclasses
    module.exec, module._process_class = _define_factory, _make_dataclass


def _make_dataclass(kind: type, *options: object, **named: object) -> type:
    if kind.__doc__:
        return _process_class(kind, *options, **named)
    kind.__doc__ = kind.__name__  # Or one would be written now, which looks `__init__` up.
    made: Any = _process_class(kind, *options, **named)
    made.__doc__ = _Signature()
    return made


class _Signature:
    """The docstring that a dataclass gets if it has none."""

    def __get__(self, instance: object, kind: type) -> str:
        try:
            return kind.__name__ + str(inspect.signature(kind)).replace(" -> None", "")
        except (TypeError, ValueError):
            return kind.__name__


def _define_factory(source: str, scope: dict[str, Any], defined: dict[str, Any]) -> None:
    """`source` is a function that makes one method, or from Python 3.13 a tuple of them all."""
    factory = _FACTORY.fullmatch(source)
    methods: list[tuple[str, str]] = _METHOD.findall(factory[2]) if factory else []
    if not factory or "".join(text for text, _ in methods) != factory[2]:
        return exec(source, scope, defined)  # A later Python may write it differently.
    head, is_tuple = sys.intern(factory[1]), bool(factory[3])

    def create(**values: object) -> object:
        made = tuple(_Method(sys.intern(name), head, text, scope, values) for text, name in methods)
        return made if is_tuple else made[0]

    defined["__create_fn__"] = create
    return None


class _Method:
    """Stands in a class for one of its methods, and puts that in its place when it is wanted."""

    __slots__ = ("__dict__", "__name__", "_head", "_real", "_scope", "_text", "_values")

    def __init__(
        self, name: str, head: str, text: str, scope: dict[str, Any], values: dict[str, object]
    ) -> None:
        self.__name__, self._head, self._text = name, head, text
        self._scope, self._values = scope, values
        self._real: Any = None

    def __get__(self, instance: object, kind: type) -> Any:
        owner = next((c for c in kind.__mro__ if vars(c).get(self.__name__) is self), None)
        real = self._real = self._real or self._compile(owner)
        if owner:
            real.__qualname__ = f"{owner.__qualname__}.{self.__name__}"
            type.__setattr__(owner, self.__name__, real)
        return real.__get__(instance, kind)

    def __call__(self, instance: object, *arguments: object, **named: object) -> object:
        """Before Python 3.13, `__repr__` is called through a wrapper."""
        return self.__get__(instance, type(instance))(*arguments, **named)

    def _compile(self, owner: type | None) -> Any:
        values, defined = self._values, dict[str, Any]()
        if owner and "__class__" in values:  # With slots, that class has since been replaced.
            values = values | {"__class__": owner}
        exec(f"{self._head}{self._text} return {self.__name__}", self._scope, defined)
        real = defined["__create_fn__"](**values)
        for name, value in vars(self).items():
            setattr(real, name, value)
        return real
