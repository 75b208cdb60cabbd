"""A config as TOML that is easy to edit, with each list on one line."""

from collections.abc import Mapping
from typing import Any

import tomli_w


def as_toml(config: Mapping[str, Any]) -> str:
    """Write a config's own keys, then its sections."""
    top, sections = {}, []
    for key, value in config.items():
        if isinstance(value, Mapping):
            sections += [f"[{key}]\n{_lines(value)}"] if value else []
        elif isinstance(value, list):
            sections += [f"[[{key}]]\n{_lines(each)}" for each in value]
        else:
            top[key] = value
    return "\n".join([_lines(top), *sections])


def _lines(table: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_value(value)}\n" for key, value in table.items())


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")
