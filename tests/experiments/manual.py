"""The commands that the book's manual tells a reader to give."""

import re

from tests.book.contents import text

MANUAL = text("book/reference/commands")


def commands(page):
    """Each ``distlearn reproduce`` in a page, on one line and with loops unrolled."""
    page = page.replace("\\\n", "")
    for loop in re.finditer(r"for (\w+) in (.+?); do\n(.*?)\ndone", page, re.S):
        turns = [loop[3].replace(f"${loop[1]}", value) for value in loop[2].split()]
        page = page.replace(loop[0], "\n".join(turns))
    return re.findall(r"distlearn reproduce \w[^`\n]+", page)
