"""Checks of an option's type, whose errors name the option and never show its value."""

import operator
from typing import SupportsFloat, SupportsIndex


def real(name: str, value: SupportsFloat) -> float:
    if not hasattr(value, "__float__"):
        raise wrong_type(name, value, "a number")
    return float(value)


def integer(name: str, value: SupportsIndex) -> int:
    if not hasattr(value, "__index__"):
        raise wrong_type(name, value, "an integer")
    return operator.index(value)


def wrong_type(name: str, value: object, wanted: str) -> TypeError:
    return TypeError(f"{name} is of type {type(value).__name__}, but must be {wanted}")
