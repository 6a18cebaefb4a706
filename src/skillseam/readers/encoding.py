"""Has moved to `skillseam.system.encoding`."""

from skillseam.system.encoding import decode_text, opening_text

__all__ = ["decode_text", "opening_text"]
