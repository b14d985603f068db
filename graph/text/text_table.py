"""A table for a terminal or a code block."""


def in_columns(rows: list[list[str]]) -> str:
    """The first column holds names and is set left. The others hold figures and are set right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
