"""What each schedule says. Temporal holds only when, so that no message enters its history."""

import hashlib

from sqlalchemy import delete, insert, select

from skillseam.protocol.shape import Shape
from skillseam.store.database import Database
from skillseam.store.tables import schedules


class Schedule(Shape):
    owner: str
    name: str
    cron: str
    time_zone: str
    text: str
    agent: str | None = None

    @property
    def key(self) -> str:
        return hashlib.sha256(f"{self.owner}\0{self.name}".encode()).hexdigest()[:20]


class ScheduleStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, schedule: Schedule) -> None:
        with self._database.transaction() as connection:
            connection.execute(delete(schedules).filter_by(key=schedule.key))
            connection.execute(insert(schedules), dict(schedule) | {"key": schedule.key})

    def get(self, key: str) -> Schedule | None:
        return next(iter(self.where(key=key)), None)

    def delete(self, key: str) -> None:
        self._database.change(delete(schedules).filter_by(key=key))

    def where(self, **values: str) -> list[Schedule]:
        rows = self._database.rows(select(schedules).filter_by(**values).order_by(schedules.c.name))
        return [Schedule.model_validate(row._asdict()) for row in rows]
