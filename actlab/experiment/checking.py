"""Read a config, and report all of its mistakes at once."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

import pandas as pd
from pydantic import ValidationError

from actlab.experiment.kinds import KINDS
from actlab.phrases import counted
from actlab.runs.sources import Config, check_unseen, read_source, settle_columns, sources
from actlab.runs.values import Custom, Range, Section, nearest, one_of

ConfigLike = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Mapping[str, Any] | None


class Checked(NamedTuple):
    """A resolved config, and the table of each section that names a file."""

    config: Config
    tables: dict[str, pd.DataFrame]


def read_config(
    config: ConfigLike, *, overrides: Overrides = None, custom: Custom | None = None
) -> Config:
    """Check a config against its data, and return it with ranges and defaults written out.

    Args:
        config: A TOML file, or the same as a mapping.
        overrides: Values to replace, under keys such as "grid.hidden" or just "hidden".
        custom: Your own activations, Flax modules and optimisers, by name.

    Raises:
        ValueError: It lists every mistake with its key.
    """
    return check(config, overrides, custom or {}).config


def check(
    config: ConfigLike,
    overrides: Overrides,
    custom: Custom,
    tables: Mapping[str, pd.DataFrame] | None = None,
) -> Checked:
    """As `read_config`, but keep the tables. Those in `tables` have been read already."""
    is_file = not isinstance(config, Mapping)
    raw = _load(Path(config)) if is_file else _plain(config)
    folder, subject = (Path(config).parent, config) if is_file else (Path(), "The experiment")
    changes, tables = _plain(overrides or {}), dict(tables or {})
    try:
        raw["kind"] = one_of(changes.pop("kind", raw.get("kind", "sweep")), KINDS)
    except ValueError as error:
        raise ValueError(_report(subject, [f"kind: {error}"])) from None
    kind = KINDS[raw["kind"]]
    for key, value in changes.items():
        _override(raw, kind.schema, key, value)

    mistakes = list(_mend_keys(raw, kind.schema, kind.schema))
    seed = raw["seed"] if type(raw.get("seed")) is int and raw["seed"] >= 0 else 0
    context = {"folder": folder, "custom": custom, "seed": seed}
    resolved, faults = _validated(kind.schema, raw, context)
    mistakes += faults
    mistakes += _read_sources(resolved or _sound_sources(kind.schema, raw, context), tables)
    if mistakes:
        raise ValueError(_report(subject, mistakes))
    kind.settle(resolved)
    return Checked(resolved, tables)


def _load(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}. Name a TOML file.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None


def _plain(value: Any) -> Any:
    """Copy Python's values as those that TOML has."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _override(raw: dict[str, Any], schema: type[Section], key: str, value: Any) -> None:
    *parents, name = key.split(".")
    if not parents and name not in _keys(schema):
        everything = [each for section in _sections(schema).values() for each in _keys(section)]
        parents = _homes(schema, name if name in everything else nearest(name, everything))[:1]
    table = raw
    for parent in parents:
        if not isinstance(table := table.setdefault(parent, {}), dict):
            raise ValueError(f"Cannot set {key}, because {parent} is not a single table.")
    table[name] = value


def _mend_keys(
    table: dict[str, Any], schema: type[Section], root: type[Section], prefix: str = ""
) -> Iterator[str]:
    """Yield unknown keys, and respell them in place so that their values are checked too."""
    known = _keys(schema)
    for key in [key for key in table if key not in known]:
        value = table.pop(key)
        if homes := _homes(root, key) or ["the top of the file"] * (key in _keys(root)):
            hint = f"It belongs under {homes[0]}."
        elif close := nearest(key, known):
            hint = f"Did you mean {close!r}?"
            table.setdefault(close, value)
        else:
            hint = f"Choose from {', '.join(known)}."
        yield f"{prefix}{key}: There is no such key. {hint}"
    for key, value in table.items():
        inner = _sections(schema).get(key, Range if prefix == "grid." else None)
        entries = enumerate(value) if isinstance(value, list) else [(None, value)]
        for at, entry in entries:
            if inner and isinstance(entry, dict):
                place = key if at is None else f"{key}[{at}]"
                yield from _mend_keys(entry, inner, root, f"{prefix}{place}.")


def _keys(schema: type[Section]) -> list[str]:
    return [field.alias or name for name, field in schema.model_fields.items()]


def _sections(schema: type[Section]) -> dict[str, type[Section]]:
    return {
        name: each
        for name, field in schema.model_fields.items()
        for each in (field.annotation, *get_args(field.annotation))
        if isinstance(each, type) and issubclass(each, Section)
    }


def _homes(schema: type[Section], key: str | None) -> list[str]:
    return [name for name, section in _sections(schema).items() if key in _keys(section)]


def _validated(
    schema: type[Section], raw: dict[str, Any], context: dict[str, Any]
) -> tuple[Config, list[str]]:
    try:
        return _plain(schema.model_validate(raw, context=context).model_dump()), []
    except ValidationError as errors:
        return {}, list(dict.fromkeys(map(_describe, errors.errors())))


def _read_sources(config: Config, tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    """Add each section's table to `tables`, and yield what is wrong with files and columns."""
    needed: dict[str, Any] = {}  # the columns that the test file must have too
    for key, source in sources(config):
        try:
            tables[key] = tables[key] if key in tables else read_source(source)
        except ValueError as error:
            yield f"{key}: {error}"
            continue
        if key != "test":
            yield from (mistakes := settle_columns(key, source, tables[key]))
            roles = () if mistakes else source.keys() & {"target", "inputs", "outputs"}
            needed = {role: source[role] for role in roles}
        elif needed:
            yield from (mistakes := settle_columns(key, needed, tables[key]))
            if "target" in needed and not mistakes:
                try:
                    check_unseen(tables[key], tables["data"], config["data"])
                except ValueError as error:
                    yield f"{key}: {error}"


def _sound_sources(schema: type[Section], raw: dict[str, Any], context: dict[str, Any]) -> Config:
    """Return those sections that name a file and have no mistake, to check their columns too."""
    sound: Config = {}
    for name, section in _sections(schema).items():
        if name in ("data", "test") and isinstance(given := raw.get(name), dict | list):
            entries = given if isinstance(given, list) else [given]
            checked = [_validated(section, each, context)[0] for each in entries]
            if all(checked):
                sound[name] = checked if isinstance(given, list) else checked[0]
    return sound


def _describe(error: Any) -> str:
    # A position in a list is left out, since the message quotes the value; a table's is kept.
    parts = [*error["loc"]]
    while parts and isinstance(parts[-1], int) and not isinstance(error["input"], dict):
        parts.pop()
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)[1:]
    match error["type"]:
        case "value_error":
            return f"{key}: {error['ctx']['error']}"
        case "missing":
            return f"{key}: This is required."
        case "model_type":
            return f"{key}: This should be a table of keys, not {error['input']!r}."
    return f"{key}: {error['msg'].replace(' after validation', '')}; it is {error['input']!r}."


def _report(subject: Any, mistakes: list[str]) -> str:
    return "\n  ".join([f"{subject} has {counted(len(mistakes), 'mistake')}.", *mistakes])
