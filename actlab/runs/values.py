"""The values in a config: ranges, and the names of activations, trainers and networks."""

import math
import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationInfo,
    model_validator,
)

from actlab import activations
from actlab.activations.storage import PROBES
from actlab.checks import real_number, whole_number
from actlab.data import Preprocessing
from actlab.families.names import FAMILIES, family_of
from actlab.families.options import MOST_UNITS
from actlab.training.choice import TRAINERS

Custom = Mapping[str, Any]
"""A user's own activations, Flax modules and optimisers, by the names that a config uses."""

CUSTOM = "custom:"
LONGEST_RANGE = 10_000

_Count = Annotated[int, Field(ge=1, le=LONGEST_RANGE)]


class Section(BaseModel):
    """A TOML table. An unknown key is a mistake, and so is "3" in place of 3."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _note_own_names(cls, given: Any, info: ValidationInfo) -> Any:
        """Let each value's check see which names the whole config marks as the user's own."""
        if info.context is not None:
            info.context.setdefault("marked", set()).update(_marked_in(given))
        return given


class Range(Section):
    """Numbers between two ends: by a `step`, a `count` of evenly spaced ones, or `samples`."""

    start: float = Field(alias="from")
    to: float
    step: Annotated[float, Field(gt=0)] | None = None
    count: _Count | None = None
    samples: _Count | None = None
    log: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(each is not None for each in (self.step, self.count, self.samples)) > 1:
            raise ValueError("Give only one of step, count and samples.")
        if self.start > self.to:
            raise ValueError("The range must run upward.")
        if self.log and (self.start <= 0 or not (self.count or self.samples)):
            raise ValueError("A log range needs positive ends, and a count or samples.")
        is_stepped = not (self.count or self.samples)
        if is_stepped and self.to - self.start >= LONGEST_RANGE * (self.step or 1):
            raise ValueError(f"The range has more than {LONGEST_RANGE:,} values.")
        return self

    def values(self, rng: np.random.Generator, whole: bool) -> list[float] | list[int]:
        """Return the numbers. More samples keep the earlier ones, so that their fits are reused."""
        low, high = np.log([self.start, self.to]) if self.log else (self.start, self.to)
        if self.samples:
            points, digits = rng.uniform(low, high, self.samples), 4
        elif self.count:
            points, digits = np.linspace(low, high, self.count), 6
        else:
            step = self.step or 1
            points, digits = low + step * np.arange(math.floor((high - low) / step + 1e-9) + 1), 12
        points = np.exp(points) if self.log else points
        if whole:
            return [round(each) for each in points.tolist()]
        return [float(f"{each:.{digits}g}") for each in points]


def axis(check: Callable[..., Any], whole: bool = False) -> GetPydanticSchema:
    """Read a grid's key, which is a value, a range or a list of them, as a list without repeats."""

    def expand(given: Any, info: ValidationInfo) -> list[Any]:
        if given == []:
            raise ValueError("The list is empty. Give at least one value.")
        return [value for each in listed(given) for value in spread(each, info)]

    def spread(value: Any, info: ValidationInfo) -> list[Any]:
        if whole and (match := re.fullmatch(r"(\d+):(\d+)(?::(\d+))?", str(value))):
            value = {"from": int(match[1]), "to": int(match[2]), "step": int(match[3] or 1)}
        if isinstance(value, dict):
            stream = zlib.crc32(str(info.field_name).encode())  # each key draws its own samples
            rng = np.random.default_rng([(info.context or {}).get("seed", 0), stream])
            return Range.model_validate(value).values(rng, whole)
        return [value]

    each_checked = Annotated[
        list[Annotated[Any, AfterValidator(check)]],
        BeforeValidator(expand),
        AfterValidator(lambda values: list(dict.fromkeys(values))),
    ]
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(each_checked))


def listed(value: Any) -> list[Any]:
    """Let one value stand for a list of one."""
    return value if isinstance(value, list) else [value]


def nearest(word: Any, known: Iterable[str]) -> str | None:
    """Return the closest spelling, if any is close."""
    return next(iter(get_close_matches(str(word).lower(), list(known), n=1)), None)


def one_of(word: Any, known: Iterable[str]) -> str:
    """Check a choice, whatever its case."""
    if str(word).lower() in (known := list(known)):
        return word.lower()
    hint = f" Did you mean {close!r}?" if (close := nearest(word, known)) else ""
    raise ValueError(f"{word!r} is not a choice.{hint} Choose from {', '.join(known)}.")


def choice(*known: str) -> AfterValidator:
    """Read a key that takes one of some words."""
    return AfterValidator(lambda word: one_of(word, known))


def hidden(value: Any) -> int | str:
    """Check 8, "8x4" or [8, 4], and return it as a run table has it."""
    if isinstance(value, str) and re.fullmatch(r"\d+(x\d+)*", value):
        value = [int(units) for units in value.split("x")]
    layers = [whole_number(units, "A size", most=MOST_UNITS) for units in listed(value) or [0]]
    return layers[0] if len(layers) == 1 else "x".join(map(str, layers))


def steepness(value: Any) -> Any:
    return by_layer(lambda each: real_number(each, "A steepness"), value)


def weight_decay(value: Any) -> float | str:
    if str(value).lower() == "auto":
        return "auto"
    return real_number(value, "A weight decay", zero=True, also='"auto" or ')


def learning_rate(value: Any) -> float | str:
    return value if value == "none" else real_number(value, "A learning rate")


def preprocessing(value: Any) -> str:
    return value if value == "auto" else str(Preprocessing.parse(value))


def activation(value: Any, info: ValidationInfo) -> Any:
    """Check a name, or a list with one for each layer, and spell it as the catalogue does."""

    def named(name: Any) -> str:
        if not isinstance(name, str):
            raise ValueError(f'An activation is a name such as "tanh", not {name!r}.')
        try:
            built_in = activations.get(name)
        except ValueError as error:
            if not (marked := _supplied(name, info)):
                cause = str(error).partition(" Choose from")[0]  # the list is long
                raise ValueError(f"{cause} `actlab activations` lists them. {_OWN}") from None
            activations.get(resolve(marked, _custom(info)))
            return marked
        # The catalogue's spelling is the one that the run folder's config will have.
        for written, part in zip(name.split("+"), built_in.parts, strict=True):
            for word in (written.strip(), part.name):
                if word in _custom(info) and not _is_same_curve(_custom(info)[word], part):
                    _refuse_two_meanings(word, f"activation {part.name}", info)
        return built_in.name

    return by_layer(named, value)


def trainer(name: str, info: ValidationInfo) -> str:
    known = ("auto", *TRAINERS)
    if name.lower() not in known and (marked := _supplied(name, info)):
        return marked
    for word in (name, name.lower()):
        _refuse_two_meanings(word, "trainer", info)
    return one_of(name, known)


def network(name: str, info: ValidationInfo) -> str:
    family, known = name.partition(":")[0].strip(), ("mlp", *FAMILIES)
    if family.lower() not in known and (marked := _supplied(name, info)):
        return marked
    if not family[:1].isdigit():  # notation starts with a size
        one_of(family, known)
    family_of(name)
    _refuse_two_meanings(name, "network", info)
    return name


def resolve(value: Any, custom: Custom) -> Any:
    """Replace each "custom:name" in a checked value by what the user supplied."""
    if isinstance(value, list | tuple):
        return type(value)(resolve(each, custom) for each in value)
    return custom[value.removeprefix(CUSTOM)] if str(value).startswith(CUSTOM) else value


_OWN = "Your own comes from --module FILE.py, or from custom={name: function} in Python."


def _supplied(name: str, info: ValidationInfo) -> str | None:
    """Return a name marked as the user's own, if they supplied it."""
    bare = name.removeprefix(CUSTOM)
    if bare in _custom(info):
        return CUSTOM + bare
    if name != bare:
        raise ValueError(f"{bare!r} is code, which a config does not hold. {_OWN}")
    return None


def _refuse_two_meanings(name: str, what: str, info: ValidationInfo) -> None:
    """Refuse a built-in name that the user's code also has, unless the config tells them apart."""
    code = _custom(info).get(name)
    is_code = callable(code) or hasattr(code, "update")
    if is_code and name not in (info.context or {}).get("marked", ()):
        raise ValueError(
            f"{name!r} is the built-in {what}, and also the name of your own code. Write "
            f'"{CUSTOM}{name}" to use yours, or rename yours to use the built-in one.'
        )


def _marked_in(value: Any) -> set[str]:
    if isinstance(value, str):
        return {value.removeprefix(CUSTOM)} if value.startswith(CUSTOM) else set()
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {name for part in parts for name in _marked_in(part)}


def _is_same_curve(code: Any, built_in: activations.Activation) -> bool:
    """A module that only imports tanh, say, leaves no doubt about what "tanh" means."""
    try:
        return np.allclose(activations.get(code)(PROBES), built_in(PROBES), atol=1e-6)
    except ValueError:
        return False


def _custom(info: ValidationInfo) -> Custom:
    return (info.context or {}).get("custom", {})


def by_layer(check: Callable[[Any], Any], value: Any) -> Any:
    """Check one value, or a list with one for each layer or input."""
    return tuple(map(check, value)) if isinstance(value, list) and value else check(value)


def keywords(config: Mapping[str, Any], custom: Custom, *sections: str) -> dict[str, Any]:
    """Return the values of some sections as Python has them: a list is a grid, a tuple layers."""
    given = {key: value for name in sections for key, value in config[name].items()}
    for key in given.keys() & {"hidden", "activation", "steepness", "delay"}:
        given[key] = [tuple(each) if isinstance(each, list) else each for each in given[key]]
    if "learning_rate" in given:
        given["learning_rate"] = [None if r == "none" else r for r in given["learning_rate"]]
    for key in given.keys() & {"activation", "output_activation", "network", "trainer"}:
        given[key] = resolve(given[key], custom)
    return given | {"seed": config["seed"]}
