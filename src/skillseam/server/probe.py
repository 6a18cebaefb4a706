"""`/healthz`, for a server's load balancer and a worker's orchestrator. It is open, so it tells only yes or no."""

from fastapi import APIRouter, FastAPI, Request, Response

from skillseam.observing.health import Readiness
from skillseam.protocol.shape import Shape

router = APIRouter(tags=["status"])


class Health(Shape):
    ok: bool


@router.get("/healthz", responses={503: {"model": Health, "description": "Not ready; the log says why."}})
async def health(request: Request, response: Response, ready: str | None = None) -> Health:
    """Whether the process is alive. With `?ready`, whether its stores answer and it is not draining."""
    readiness: Readiness = request.app.state.readiness
    ok = ready is None or await readiness.ready()
    response.status_code = 200 if ok else 503
    return Health(ok=ok)


def probe_app(readiness: Readiness) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    app.state.readiness = readiness
    app.include_router(router)
    return app
