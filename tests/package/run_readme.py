"""Runs the README's Python examples, a statement at a time, with the package installed in SITE.

Usage: run_readme.py SITE [--all]

Frameworks and models take long to load, so statements that need them run only with --all: if the
framework is installed, and if GRIFFIN_MODELS lists the model.
"""

import ast
import importlib.util
import os
import re
import sys
from pathlib import Path

import numpy as np

import griffin

README = Path(__file__).parents[2] / "README.md"
site = sys.argv[1]


def can_run(source):
    frameworks = re.findall(r"\b(?:torch|transformers|jax)\b", source)
    models = re.findall(r"'([\w-]+/[\w.-]+)'", source)
    if "--all" not in sys.argv:
        return not frameworks and not models
    listed = os.environ.get("GRIFFIN_MODELS", "").split()
    return all(map(importlib.util.find_spec, frameworks)) and set(models) <= set(listed)


def check(name, value):
    if name == "keys":
        assert value.shape == (3, 33)
        assert bytes(value[0]).hex().startswith("0279be667ef9dcbbac55a06295ce870b")
    elif name == "y":  # Rows of ones are their own RMS norm.
        np.testing.assert_allclose(np.asarray(value), np.ones((4, 64)), rtol=1e-5)
    elif name == "text":
        assert len(value.split()) > 5


(module,) = Path(site).glob("griffin/_native.*.so")
assert Path(griffin._native.__file__) == module
assert (".abi3." in module.name) == (sys.version_info >= (3, 12))

names = {}
for example in re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL):
    for source in map(ast.unparse, ast.parse(example).body):
        runs = can_run(source)
        print("Running:" if runs else "Left out:", source, flush=True)
        if runs:
            exec(source, names)
            if assigned := re.match(r"(\w+) = ", source):
                check(assigned[1], names[assigned[1]])
assert "keys" in names
