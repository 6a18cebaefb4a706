"""Signs requests with this machine's credentials for a cloud, whose library is loaded on first use."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from yarl import URL

from skillseam.llm.clouds import AZURE, BEDROCK, VERTEX, Cloud, aws_region
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg

CREDENTIAL_SECONDS = 60


class Unsigned(NamedTuple):
    method: str
    url: URL
    headers: Mapping[str, str]
    body: bytes | None


Signer = Callable[[Unsigned], dict[str, str]]
"""Gives the headers to add. It may block."""


class CloudAuth:
    def __init__(self, cloud: Cloud, label: str) -> None:
        self._cloud, self._label = cloud, label
        self._signer: Signer | None = None
        self._lock = threading.Lock()
        self.secrets: deque[str] = deque(maxlen=8)
        """The latest that were sent, which a refusal may quote."""

    async def headers_for(self, request: Unsigned) -> dict[str, str]:
        try:
            async with asyncio.timeout(CREDENTIAL_SECONDS):
                return await asyncio.to_thread(self._sign, request)
        except ImportError:
            raise self._cloud.not_installed(self._label) from None
        except SkillseamError:
            raise
        except Exception as fault:
            self._signer = None
            # Only its kind, since a library's words may quote a private key or a token request.
            message = msg("No usable credentials for {label} were found ({name}).", self._label, type(fault).__name__)
            raise SkillseamError("auth", "key_missing", message, self._cloud.how_to_sign_in, True) from None

    def forget(self) -> None:
        """After a refusal, so that a new sign-in counts with no restart."""
        self._signer = None

    def _sign(self, request: Unsigned) -> dict[str, str]:
        with self._lock:
            self._signer = signer = self._signer or _SIGNERS[self._cloud](request.url)
            headers = signer(request)
        token = headers.get("X-Amz-Security-Token") or headers["Authorization"].rpartition(" ")[2]
        if token not in self.secrets:
            self.secrets.append(token)
        return headers


def _azure(url: URL) -> Signer:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    logging.getLogger("azure.identity").addHandler(_UNHEARD)  # Or it prints a page beside our error.
    host = url.host or ""
    country = host.rpartition(".azure.")[2] if host.endswith((".azure.us", ".azure.cn")) else "com"
    audience = "ai" if "/anthropic/" in url.path else "cognitiveservices"
    token = get_bearer_token_provider(DefaultAzureCredential(), f"https://{audience}.azure.{country}/.default")
    return lambda _: {"Authorization": f"Bearer {token()}"}


def _bedrock(url: URL) -> Signer:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.exceptions import NoCredentialsError
    from botocore.session import Session

    if not (region := aws_region(host := url.host or "")):
        message = msg("A request to Bedrock is signed for a region, and none is set.")
        raise SkillseamError("config", "config_invalid", message, msg("Set {source}.", BEDROCK.needs))
    if (credentials := Session().get_credentials()) is None:
        raise NoCredentialsError
    service = "bedrock" if "bedrock-runtime" in host else "bedrock-mantle"

    def sign(request: Unsigned) -> dict[str, str]:
        # A proxy may change other headers, which would break a signature over them.
        kept = {name: value for name, value in request.headers.items() if name.lower().startswith(_SIGNED_BY_AWS)}
        signed = AWSRequest(request.method, str(request.url), kept, request.body)
        SigV4Auth(credentials.get_frozen_credentials(), service, region).add_auth(signed)
        return dict(signed.headers)

    return sign


def _vertex(url: URL) -> Signer:
    import google.auth
    from google.auth.transport.requests import Request

    fetch = partial(Request(), timeout=CREDENTIAL_SECONDS)
    credentials: Any = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])[0]

    def sign(request: Unsigned) -> dict[str, str]:
        headers: dict[str, str] = {}
        credentials.before_request(fetch, request.method, str(request.url), headers)
        return {name.title(): value for name, value in headers.items()}

    return sign


_SIGNED_BY_AWS = ("content-type", "x-amz")
_UNHEARD = logging.NullHandler()
_SIGNERS: dict[Cloud, Callable[[URL], Signer]] = {AZURE: _azure, BEDROCK: _bedrock, VERTEX: _vertex}
