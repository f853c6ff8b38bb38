"""Rules for the fields and arrays of a file, with messages that say which one was broken."""

import reprlib
from collections.abc import Callable, Container
from typing import Any, NamedTuple

import numpy as np

Forms = dict[str, tuple[str, tuple[int, ...]]]  # each array's dtype and shape

INT32 = 2**31 - 1
INT53 = 2**53


class Rule(NamedTuple):
    wanted: str
    holds: Callable[[Any], bool]


def whole(least: int, most: int) -> Rule:
    wanted = f"a whole number from {least} to {most}"
    return Rule(wanted, lambda value: type(value) is int and least <= value <= most)


def number(least: float, most: float) -> Rule:
    wanted = f"a number from {least:g} to {most:g}"
    return Rule(wanted, lambda value: type(value) in (int, float) and least <= value <= most)


def list_of(item: Rule) -> Rule:
    wanted = f"a list, each item {item.wanted}"
    return Rule(wanted, lambda value: type(value) is list and all(map(item.holds, value)))


def row(*items: Rule) -> Rule:
    def holds(value: Any) -> bool:
        fits = type(value) is list and len(value) == len(items)
        return fits and all(item.holds(part) for item, part in zip(items, value, strict=True))

    return Rule(f"[{', '.join(item.wanted for item in items)}]", holds)


def optional(rule: Rule) -> Rule:
    return Rule(f"null or {rule.wanted}", lambda value: value is None or rule.holds(value))


def of_type(kind: type, wanted: str) -> Rule:
    return Rule(wanted, lambda value: type(value) is kind)


FLAG = of_type(bool, "true or false")
TEXT = of_type(str, "text")
OBJECT = of_type(dict, "an object")


def check_fields(
    where: str, found: dict[str, Any], rules: dict[str, Rule], may_lack: Container[str] = ()
) -> None:
    for name, rule in rules.items():
        if name not in found and name not in may_lack:
            raise ValueError(f"{where}{name} is missing")
        if name in found and not rule.holds(found[name]):
            raise ValueError(f"{where}{name} is {reprlib.repr(found[name])}, not {rule.wanted}")


def forms_of(arrays: dict[str, np.ndarray]) -> Forms:
    return {name: (array.dtype.name, array.shape) for name, array in arrays.items()}


def length_of(forms: Forms, name: str, least: int = 0, most: int = INT53) -> int:
    if name not in forms:
        raise ValueError(f"the array {name} is missing")
    if not (shape := forms[name][1]) or not least <= shape[0] <= most:
        raise ValueError(f"the array {name} has the shape {shape}, not {least} to {most} rows")
    return shape[0]


def check_forms(found: Forms, expected: Forms) -> None:
    for name in expected | found:
        if name not in found:
            raise ValueError(f"the array {name} is missing")
        if name not in expected:
            raise ValueError(f"the array {reprlib.repr(name)} does not belong in this model")
        if found[name] != expected[name]:
            has, needs = (f"{dtype} {shape}" for dtype, shape in (found[name], expected[name]))
            raise ValueError(f"the array {name} is {has:.80}, not {needs}")
