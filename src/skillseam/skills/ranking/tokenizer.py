"""The embedding model's unigram tokenizer.

The `tokenizers` library spends most of a second and 300 MB on this vocabulary, which every one-shot command would pay.
A sorted list of the pieces, kept in the store, is ready at once.
"""

import json
import marshal
import unicodedata
from array import array
from bisect import bisect_left
from pathlib import Path

from skillseam.skills.ranking.store import Store

START, END, UNKNOWN = 0, 2, 3
_UNKNOWN_SCORE = -30.0
"""Less likely than any piece."""
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u200e\u200f\u2581\ufeff\ufffd"), " ")


class Tokenizer:
    def __init__(self, folder: Path, store: Store) -> None:
        saved = store.get("pieces", [folder.name]).get(folder.name)
        if saved is None:
            saved = _sorted_pieces(folder / "tokenizer.json")
            store.put("pieces", {folder.name: saved})
        pieces, ids, scores = marshal.loads(saved)
        self._pieces: list[str] = pieces.split(" ")
        self._ids, self._scores = array("i", ids), array("d", scores)

    def encode(self, text: str) -> list[int]:
        words = unicodedata.normalize("NFKC", text).translate(_INVISIBLE).split()
        return [START, *(token for word in words for token in self._likeliest_split(f"▁{word}")), END]

    def _likeliest_split(self, word: str) -> list[int]:
        # For each length of prefix: its best score, where its last piece starts, and that piece.
        best = [(0.0, 0, START)] + [(float("-inf"), 0, UNKNOWN)] * len(word)
        for start in range(len(word)):
            so_far, place = best[start][0], 0
            if so_far + _UNKNOWN_SCORE > best[start + 1][0]:
                best[start + 1] = (so_far + _UNKNOWN_SCORE, start, UNKNOWN)
            for end in range(start + 1, len(word) + 1):
                piece = word[start:end]
                place = bisect_left(self._pieces, piece, place)
                if place == len(self._pieces) or not self._pieces[place].startswith(piece):
                    break
                if self._pieces[place] == piece and so_far + self._scores[place] > best[end][0]:
                    best[end] = (so_far + self._scores[place], start, self._ids[place])
        tokens: list[int] = []
        end = len(word)
        while end:
            _, end, token = best[end]
            if token != UNKNOWN or tokens[-1:] != [UNKNOWN]:
                tokens.append(token)
        return tokens[::-1]


def _sorted_pieces(path: Path) -> bytes:
    vocabulary = json.loads(path.read_bytes())["model"]["vocab"]
    # Only special tokens have a score of zero, and text must never spell one.
    rows = sorted(
        (piece, token, score) for token, (piece, score) in enumerate(vocabulary) if score and " " not in piece
    )
    pieces, ids, scores = zip(*rows, strict=True)
    return marshal.dumps((" ".join(pieces), array("i", ids).tobytes(), array("d", scores).tobytes()))
