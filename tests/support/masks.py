"""A mask's tag differs from home to home, so tests compare text without it."""

import re


def untagged(text):
    return re.sub(r"\[masked:[0-9a-f]{8}\]", "[masked]", text)
