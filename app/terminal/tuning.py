"""Settings of Python for sayso's own process. A screen must echo keys while threads work."""

import gc
import sys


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
