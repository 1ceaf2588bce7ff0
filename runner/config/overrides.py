"""Words of the form `key=value`, as the axes of a sweep."""

import itertools
import os
from collections.abc import Iterable
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, QuotedString
from hydra.errors import HydraException

from runner.config.composer import Composer, Text
from runner.core.errors import BadInput

MOST_JOBS = 100_000

# Each key with its values. A key keeps Hydra's prefix, if it has one: `+`, `++` or `~`.
Axes = dict[str, list[Any]]

# Free text. Hydra's grammar would refuse accents and brackets in it, and read 007 as a number.
_WHOLE_TEXT = ("label", "save", "hydra.run.dir", "hydra.sweep.dir")
_LISTED_TEXT = ("device", "input.a", "input.b", "input.c")


def parse_overrides(words: Iterable[str], composer: Composer) -> Axes:
    axes: Axes = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not equals and not key.startswith("~"):
            raise BadInput(f"'{word}' is neither a command nor key=value: see --help")
        if key in _WHOLE_TEXT + _LISTED_TEXT:
            axes[key] = [_literal(key, x) for x in _texts(key, text)]
        else:
            axes[key] = _values(word, composer)
    return axes


def _texts(key: str, text: str) -> list[str]:
    """Commas make a sweep, except within quotes or in the name of a file that exists."""
    if len(text) > 1 and text[0] in "'\"" and text[-1] == text[0] and text[0] not in text[1:-1]:
        return [text[1:-1]]
    if key in _WHOLE_TEXT or os.path.lexists(os.path.expanduser(text)):  # noqa: PTH111
        return [text]
    return [x for part in text.split(",") for x in _texts(key, part)] if "," in text else [text]


def _literal(key: str, text: str) -> object:
    """Hydra's folders may interpolate, as in `${now:%H}`. Any other text stays as it is."""
    if key.startswith("hydra."):
        return text
    return None if text == "null" and key != "label" else Text(text)


def _values(word: str, composer: Composer) -> list[Any]:
    try:
        override = OverridesParser.create().parse_override(word)
        value = override.value()
        if isinstance(value, Glob):
            values = value.filter(list(composer.options(override.key_or_group)))
        elif override.is_sweep_override():
            values = list(itertools.islice(override.sweep_iterator(), MOST_JOBS + 1))
        else:
            values = [value]
    except (HydraException, ValueError):
        raise BadInput(f"cannot read '{word}': write key=value, or key=a,b,c with -m") from None
    if not values:
        raise BadInput(f"'{word}' gives no values: give at least one")
    return [x.text if isinstance(x, QuotedString) else x for x in values]
