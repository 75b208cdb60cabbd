"""A config as TOML that is easy to edit, with each list on one line."""

from collections.abc import Iterator, Mapping
from typing import Any

import tomli_w


def as_toml(config: Mapping[str, Any]) -> str:
    """Write a config's own keys, then its sections."""
    return "\n".join(_tables(config, "", ""))


def is_list_of_tables(value: Any) -> bool:
    """Tell the sections [[data]] from a list of values."""
    return isinstance(value, list) and bool(value) and all(isinstance(v, Mapping) for v in value)


def _tables(table: Mapping[str, Any], heading: str, prefix: str) -> Iterator[str]:
    lines, inner = [], []
    for key, value in table.items():
        name = _line(key, 0).removesuffix(" = 0")  # in quotes, if it needs them
        if isinstance(value, Mapping):
            inner += _tables(value, f"[{prefix}{name}]\n", f"{prefix}{name}.") if value else []
        elif is_list_of_tables(value):
            for each in value:
                inner += _tables(each, f"[[{prefix}{name}]]\n", f"{prefix}{name}.")
        else:
            lines.append(f"{name} = {_value(value)}\n")
    yield heading + "".join(lines)
    yield from inner


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return _line("v", value).removeprefix("v = ")


def _line(key: str, value: Any) -> str:
    return tomli_w.dumps({key: value}).rstrip("\n")
