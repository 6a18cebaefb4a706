"""The process that builds the index. It saves as it goes, so it may be killed at any moment."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.shape import JsonObject
from skillseam.skills.ranking.encoder import Encoder
from skillseam.skills.ranking.profile import Profile
from skillseam.skills.ranking.store import Store
from skillseam.skills.ranking.vectors import Embedder, Model
from skillseam.skills.ranking.word_index import WORDS, word_entry
from skillseam.system.child import Report, run_as_child

_BATCH = 8
_LOCK_SECONDS = 30


def build(store: Store, profiles: Sequence[Profile], by_meaning: bool) -> None:
    _fill(store, WORDS, profiles, lambda profile: word_entry(profile, profile.read_body()))
    if by_meaning:
        from skillseam.skills.ranking.download import fetch_model

        model = Model(fetch_model())
        embedder = Embedder(Encoder(model.folder, store))
        store.remember("model", str(model.folder))
        store.remember("fault", "")
        _fill(store, model.summaries, profiles, embedder.summary)
        _fill(store, model.details, profiles, embedder.details)


def _fill(store: Store, kind: str, profiles: Sequence[Profile], make: Callable[[Profile], bytes]) -> None:
    saved = set(store.get(kind, [profile.key for profile in profiles]))
    missing = [profile for profile in profiles if profile.key not in saved]
    for start in range(0, len(missing), _BATCH):
        batch = missing[start : start + _BATCH]
        done_elsewhere = store.get(kind, [profile.key for profile in batch])
        if not store.put(kind, {profile.key: make(profile) for profile in batch if profile.key not in done_elsewhere}):
            message = msg("The index cannot be saved in {parent}.", store.path.parent)
            fix = msg("Make it a folder with room that you can write to.")
            raise SkillseamError("skill", "index_failed", message, fix)


def main(job: JsonObject, _: Report) -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    store = Store(Path(job["cache"]), _LOCK_SECONDS)
    try:
        build(store, [Profile(*row) for row in job["profiles"]], job["byMeaning"])
    except SkillseamError as fault:
        store.remember("fault", str(fault))
        sys.exit(f"\n{fault}")


if __name__ == "__main__":
    run_as_child(main)
