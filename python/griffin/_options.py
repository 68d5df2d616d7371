"""Checks of an option's type, whose errors name the option and never show its value."""

import operator
from typing import SupportsFloat, SupportsIndex

from ._types import Error


def real(name: str, value: SupportsFloat) -> float:
    if type(value) is float:  # The usual case, in which a small call would feel the checks.
        return value
    if not hasattr(value, "__float__") or getattr(value, "ndim", 0) > 0:
        raise wrong_type(name, value, "a number")
    return float(value)


def integer(name: str, value: SupportsIndex, bits: int = 64) -> int:
    if not hasattr(value, "__index__"):
        raise wrong_type(name, value, "an integer")
    number = operator.index(value)
    if number.bit_length() >= bits:
        raise Error(f"{name} does not fit in {bits} bits")
    return number


def flag(name: str, value: object) -> bool:
    if hasattr(value, "__len__"):  # Such as a mask, or the text "false".
        raise wrong_type(name, value, "True or False")
    return bool(value)


def check_unicode(text: object, name: str) -> None:
    if not isinstance(text, str):
        raise wrong_type(name, text, "a str")
    try:
        str.encode(text)
    except UnicodeEncodeError as error:
        raise Error(f"{name} is not valid Unicode at index {error.start}") from error


def wrong_type(name: str, value: object, wanted: str) -> TypeError:
    return TypeError(f"{name} is of type {type(value).__name__}, but must be {wanted}")
