"""Lists and ranges as they are typed on a command line."""

import re
import tomllib
from datetime import date, time
from typing import Annotated, Any

import typer

_LONGEST_RANGE = 10_000


def option(metavar: str, text: str) -> Any:
    """Declare an option whose help states its own default."""
    return typer.Option(metavar=metavar, help=text, show_default=False)


def setting(text: str) -> tuple[str, Any]:
    """Read "key=value". The value is TOML, with quotes and a list's brackets optional."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise ValueError(f"--set: cannot read {text!r}. Write KEY=VALUE, as in hidden=2,4,8.")

    def toml(word: str) -> Any:
        try:
            read = tomllib.loads(f"value = {word}")["value"]
        except tomllib.TOMLDecodeError:
            return float(word) if re.fullmatch(r"\.\d+|\d+\.", word) else word
        return word if isinstance(read, date | time) else read  # 10:50:10 is a range

    parts = words(value) or []
    is_list = len(parts) > 1 and toml(value) == value
    return key, list(map(toml, parts)) if is_list else toml(value)


def words(text: str | None) -> list[str] | None:
    """Read "sigmoid, tanh"."""
    return None if text is None else [word.strip() for word in text.split(",") if word.strip()]


def numbers(text: str | None, option: str) -> list[float | str] | None:
    """Read "0.5,1,2". The word "auto" passes, for the option that knows it to judge."""

    def number(word: str) -> float | str:
        try:
            return word if word.lower() == "auto" else float(word)
        except ValueError:
            raise ValueError(f"{option}: {word!r} is not a number. Write 0.5,1,2.") from None

    return None if text is None else [number(word) for word in words(text) or ()]


def layer_sizes(text: str | None) -> list[Any] | None:
    """Read "2,4,8", the range "5:25" or "4:24:4" with its end included, and layers as "8x4"."""
    return None if text is None else [size for word in words(text) or () for size in _sizes(word)]


def _sizes(word: str) -> list[Any]:
    if re.fullmatch(r"\d+([xX×]\d+)*", word):
        return [tuple(int(units) for units in re.split("[xX×]", word))]
    if match := re.fullmatch(r"(\d+):(\d+)(?::0*([1-9]\d*))?", word):
        sizes = range(int(match[1]), int(match[2]) + 1, int(match[3] or 1))
        if not sizes or sizes[_LONGEST_RANGE:]:
            raise ValueError(
                f"--hidden: the range {word} must run upward, over 1 to {_LONGEST_RANGE:,} sizes."
            )
        return list(sizes)
    raise ValueError(
        f"--hidden: cannot read {word!r}. Write sizes as 2,4,8, a range as 5:25 or 4:24:4, "
        "and two layers as 8x4."
    )


Force = Annotated[
    bool, typer.Option("--force", help="Replace other results in DIR, or write among other files.")
]


Cache = Annotated[
    bool, typer.Option(envvar="ACTLAB_CACHE", help="Keep compiled programs for next time.")
]


def enable_cache() -> None:
    """Keep compiled programs, if there is somewhere to keep them."""
    from actlab.engine import enable_compilation_cache

    try:
        enable_compilation_cache()
    except OSError as error:  # a read-only home folder should cost time, not the sweep
        typer.echo(f"Compiled programs will not be kept: {error}.", err=True)
