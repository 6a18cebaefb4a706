"""The audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query

from skillseam.server.dependencies import Admin, TheStores
from skillseam.server.shapes import MAX_SEQ
from skillseam.store.audit import AuditEntry

router = APIRouter(tags=["users"])


@router.get("/api/audit")
async def list_audit(
    stores: TheStores,
    _: Admin,
    user: Annotated[str | None, Query(max_length=100, description="Done by or to this user, by name or id.")] = None,
    before: Annotated[int | None, Query(ge=0, le=MAX_SEQ, description="An entry's `id`, for the next page.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[AuditEntry]:
    """Grants, revocations, installs, key changes and user changes, latest first."""
    return stores.audit.latest_first(limit, before=before, user=None if user is None else stores.users.id_of(user))
