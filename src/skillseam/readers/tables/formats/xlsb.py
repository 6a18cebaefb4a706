"""The records of a binary workbook, as [MS-XLSB] describes them."""

import io
import struct
from collections.abc import Iterator
from typing import IO

from skillseam.protocol.messages import msg
from skillseam.readers import limits

ROW, ERROR_CELL, ERROR_FORMULA, COLUMNS, SHEET, MERGE = 0, 3, 11, 60, 156, 176
ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}


def records(stream: IO[bytes], *kinds: int) -> Iterator[tuple[int, bytes]]:
    """Those of these kinds. Each starts with its kind and its size, in seven bits a byte."""
    stream = io.BufferedReader(stream)  # type: ignore[type-var]  # An archive is slow to read by the byte.
    while (kind := _number(stream, 2)) is not None:
        size = _number(stream, 4) or 0
        if size > limits.MAX_TEXT_BYTES:
            raise ValueError(msg("a record is too long"))
        content = stream.read(size)
        if kind in kinds:
            yield kind, content


def _number(stream: IO[bytes], most_bytes: int) -> int | None:
    number = 0
    for place in range(most_bytes):
        if not (byte := stream.read(1)):
            return None
        number |= (byte[0] & 0x7F) << 7 * place
        if byte[0] < 0x80:
            break
    return number


def sheet_links(workbook: IO[bytes]) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and the id of the link to its part."""
    for _, content in records(workbook, SHEET):
        link, rest = _text(content[8:])
        yield _text(rest)[0], link


def _text(content: bytes) -> tuple[str, bytes]:
    end = 4 + 2 * max(0, struct.unpack_from("<i", content)[0])
    return content[4:end].decode("utf-16-le", "replace"), content[end:]
