"""Write docs/api.md from the signatures and docstrings of the public names."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import actlab
from actlab.activations import Activation

# The calls that most users need come first, and the building blocks last.
FIRST = ["", ".chemometrics", ".dynamics", ".curves", ".color", ".export", ".experiment"]
INTRODUCTION = """# API reference

`python docs/make_api.py` writes this page from the docstrings. `help(name)` shows the same with
types and examples. [How to choose](choosing.md) says which call suits which task."""


def public_modules() -> list[ModuleType]:
    others = [f".{name}" for name in actlab.__all__ if inspect.ismodule(getattr(actlab, name))]
    return [import_module(f"actlab{name}") for name in dict.fromkeys([*FIRST, *others])]


def public_values() -> list[Any]:
    return [getattr(module, name) for module in public_modules() for name in module.__all__]


def page() -> str:
    modules = public_modules()
    contents = ", ".join(
        f"[{each.__name__}](#{each.__name__.replace('.', '')})" for each in modules
    )
    described: set[int] = set()
    parts = [part for module in modules for part in section(module, described)]
    return "\n\n".join(filter(None, [INTRODUCTION, contents, *parts])) + "\n"


def section(module: ModuleType, described: set[int]) -> Iterator[str]:
    yield f"## {module.__name__}"
    yield prose(module)
    brief: dict[str, list[str]] = {}
    entries = []
    for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
        value = getattr(module, name)
        if inspect.ismodule(value):
            continue
        if id(value) in described:
            brief.setdefault("Described above", []).append(name)
        elif isinstance(value, Activation):
            brief.setdefault("The [catalogue](activations.md#catalogue)", []).append(name)
        elif inspect.isroutine(value) or (inspect.isclass(value) and is_ours(value)):
            described.add(id(value))
            entries += entry(name, value)
        else:
            brief.setdefault("Constants and types", []).append(name)
    for title, names in brief.items():
        yield wrap(f"{title}: {', '.join(f'`{name}`' for name in names)}.")
    yield from entries


def entry(name: str, value: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if inspect.isroutine(value) or has_constructor(value):
        yield f"```text\n{wrap(name + parameters(value), indent='    ')}\n```"
    yield prose(value)
    if inspect.isclass(value):
        yield "\n".join(members(value))


def members(kind: type) -> Iterator[str]:
    """A line for each public method and property, except those listed under a public base."""
    own = [base for base in reversed(kind.__mro__) if is_ours(base)]
    if listed := [base for base in own[:-1] if base in public_values()]:
        yield f"- The members of [`{listed[-1].__name__}`](#{listed[-1].__name__.lower()})"
        own = [base for base in own if not issubclass(listed[-1], base)]
    for name, member in {name: each for base in own for name, each in vars(base).items()}.items():
        is_property = isinstance(member, property | cached_property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        if name.startswith("_") or not (is_property or is_method):
            continue
        call = name if is_property else name + parameters(getattr(kind, name))
        text = prose(getattr(kind, name)).replace("\n\n- ", "\n- ").replace("\n\n", "\n")
        yield f"- `.{call}`" + ("\n" + textwrap.indent(text, "  ") if text else "")


def has_constructor(kind: type) -> bool:
    """Protocols, abstract classes, enumerations and errors are not built from arguments."""
    is_contract = Protocol in kind.__bases__ or inspect.isabstract(kind)
    return not (is_contract or issubclass(kind, Enum | Exception))


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("actlab")


def parameters(function: Any) -> str:
    """The signature without its types, and with functions as defaults given by name."""
    bare = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self" and not each.name.startswith("_")
    ]
    return re.sub(r"<function (\w+)[^>]*>", r"\1", str(inspect.Signature(bare)))


def prose(value: Any) -> str:
    """A docstring as Markdown: its arguments become a list, and its examples are left out."""
    text = inspect.cleandoc(value.__doc__ or "")
    text = re.split(r"^(?:Examples?:|>>>)", text, flags=re.MULTILINE)[0].strip()
    return "\n\n".join(map(paragraph, text.split("\n\n")))


def paragraph(text: str) -> str:
    title, _, body = text.partition("\n")
    if title not in ("Args:", "Attributes:", "Raises:", "Returns:"):
        return text
    items = [" ".join(item.split()) for item in re.split(r"\n(?=\S)", textwrap.dedent(body))]
    if title == "Returns:":
        return wrap(f"Returns: {' '.join(items)}")
    lead = "Raises " if title == "Raises:" else ""
    named = (re.sub(r"^([\w, *]+):", r"`\1`:", item) for item in items)
    return "\n".join(wrap(f"- {lead}{item}", indent="  ") for item in named)


def wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, subsequent_indent=indent, break_on_hyphens=False)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
