"""The blocks from which to build a report of your own."""

from actlab.display.page import (
    Page,
    bullets,
    code,
    details,
    facts,
    note,
    picture,
    plot,
    row,
    section,
    software,
    table,
    tiles,
    warning,
)

__all__ = [
    "Page",
    "bullets",
    "code",
    "details",
    "facts",
    "note",
    "picture",
    "plot",
    "row",
    "section",
    "software",
    "table",
    "tiles",
    "warning",
]
