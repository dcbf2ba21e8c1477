"""The code blocks of the manual's pages."""

import re

BLOCK = re.compile(r"^(`{3,})(\w+)\n(.*?)^\1$", re.M | re.S)


def blocks(page, language):
    return [body for _, tag, body in BLOCK.findall(page.read_text("utf-8")) if tag == language]
