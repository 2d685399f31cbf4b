"""Builds in a new folder. From `build/`, a wheel would take an earlier version's modules too."""

import tempfile

from setuptools import setup

with tempfile.TemporaryDirectory() as folder:
    setup(options={"build": {"build_base": folder}})
