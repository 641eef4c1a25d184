"""Sizes and counts, as people read them."""


def format_size(size: float) -> str:
    """A number of bytes in decimal units, as pip shows it: "987 B", "1.2 kB", "294 MB"."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5 or unit == "GB":
            break
        size /= 1000
    decimals = 1 if unit != "B" and size < 99.95 else 0
    return f"{size:.{decimals}f} {unit}"


def counted(number: int, noun: str) -> str:
    """Such as "1 file" or "2,000 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
