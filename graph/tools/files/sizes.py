"""File sizes as people read them."""

MB = 1024 * 1024


def readable_size(size: int) -> str:
    if size < 1024:
        return f"{size} bytes"
    amount, unit = (size / MB, "MB") if size >= MB else (size / 1024, "KB")
    return f"{round(amount, 1):g} {unit}"
