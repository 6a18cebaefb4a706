"""Browsers' sessions. Only hashes are kept, so no row signs anybody in."""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import partial

from sqlalchemy import Delete, Insert, delete, insert, select

from skillseam.store.database import Database
from skillseam.store.tables import sessions

MOST_FOR_A_USER = 100

_rows = sessions.c


@dataclass(frozen=True, repr=False)
class Session:
    cookie_hash: str
    key_hash: str
    owner: str
    token_seal: str
    """Of the token that it was opened with, so that it ends with that token."""
    expires_at: float


class SessionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, session: Session) -> None:
        """Past the limit, the user's oldest ends."""
        self._change(insert(sessions).values(asdict(session)))
        latest_first = select(_rows.cookie_hash).filter_by(owner=session.owner).order_by(_rows.expires_at.desc())
        self._change(delete(sessions).where(_rows.cookie_hash.in_(latest_first.offset(MOST_FOR_A_USER))))

    def live(self, cookie_hashes: Collection[str]) -> dict[str, Session]:
        if not cookie_hashes:
            return {}
        query = select(sessions).where(_rows.cookie_hash.in_(cookie_hashes), _rows.expires_at > time.time())
        return {row.cookie_hash: Session(*row) for row in self._database.rows(query)}

    def end(self, cookie_hashes: Collection[str]) -> None:
        self._change(delete(sessions).where(_rows.cookie_hash.in_(cookie_hashes)))

    def delete_expired(self, now: float) -> int:
        return self._change(delete(sessions).where(_rows.expires_at <= now))

    def _change(self, statement: Insert | Delete) -> int:
        """Also on a full disk, or nobody could sign in to free it."""

        return self._database.insist(partial(self._database.change, statement))
