"""A finder gives the spans of a text that are to be masked, in order.

Every repeat in a pattern is bounded, or possessive and anchored at the start of its run, so that
no text takes more than linear time.
"""

import re
from collections.abc import Callable, Iterator

Span = tuple[int, int, str]
"""A value's start and end, and the kind of its mask."""
Finder = Callable[[str], Iterator[Span]]

# In JSON text, the "n" of "\n" is no part of the word that follows.
WORD_START = r"(?:(?<![A-Za-z0-9_\\])|(?<=\\[nrt]))"


def mentions(words: str) -> Callable[[str], bool]:
    """Far quicker than a pattern. `words` are in lower case, with `|` between them."""
    hints = words.split("|")
    return lambda text: any(map(text.lower().__contains__, hints))


def finder(
    kind: str, pattern: str, accepts: Callable[[str], bool] = bool, *, needs: str = ""
) -> Finder:
    """Of the last group that matched, or else the whole match. `needs` is as for `mentions`."""
    matches, may_match = re.compile(pattern, re.ASCII).finditer, mentions(needs)

    def find(text: str) -> Iterator[Span]:
        for match in matches(text) if not needs or may_match(text) else ():
            if accepts(match[match.lastindex or 0]):
                yield (*match.span(match.lastindex or 0), kind)

    return find
