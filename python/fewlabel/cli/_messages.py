"""Text for a terminal. Quick to import, as a message may be due before all else is loaded."""

import os
import sys

_LONGEST_LIST = 30


def printable(text: str) -> str:
    """With escapes in place of what a terminal would act on."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def listed(title: str, lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - _LONGEST_LIST:,} more, which --json lists"] if lines[_LONGEST_LIST:] else []
    return [title, *lines[:_LONGEST_LIST], *more]


def tell(message: object) -> None:
    """One line on standard error."""
    print(f"fewlabel: {printable(' '.join(str(message).splitlines()))}", file=sys.stderr)


def discard_output() -> None:
    """Once standard output has failed, as Python flushes it again when it ends."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
