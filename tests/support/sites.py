"""Web servers on loopback, and names that only the test resolves."""

import json
import socket
import ssl
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from skillseam.net import hosts


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


class Site:
    """`answer` takes a Seen and gives (status, body) or (status, body, headers). A dict or list is sent as JSON."""

    def __init__(self, answer, tls=None):
        self.answer, self.seen = answer, []
        site = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                site.seen.append(seen := Seen(self.command, url.path, dict(parse_qsl(url.query)), headers, body))
                status, content, *more = site.answer(seen)
                kind = "application/json" if isinstance(content, dict | list) else "text/plain"
                content = json.dumps(content) if isinstance(content, dict | list) else content
                content = content.encode() if isinstance(content, str) else content
                self.send_response(status)
                for name, value in {"Content-Type": kind, "Content-Length": len(content), **dict(*more)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Network:
    """While it is in place, no name is looked up and nothing but loopback can be dialled."""

    def __init__(self, monkeypatch):
        self._monkeypatch, self._sites = monkeypatch, []
        self.names, self.looked_up = set(), []
        real = socket.getaddrinfo

        def resolve(host, *rest, **options):
            self.looked_up.append(host)
            if host not in (*self.names, "127.0.0.1", "localhost"):
                raise socket.gaierror(socket.EAI_NONAME, "unknown to this test")
            return real("127.0.0.1", *rest, **options)

        monkeypatch.setattr(socket, "getaddrinfo", resolve)
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)

    def site(self, answer, name=None, tls=None):
        self._sites.append(site := Site(answer, tls))
        if name:
            self.names.add(name)
            site.address, site.url = f"{name}:{site.port}", site.url.replace("127.0.0.1", name)
        return site

    def pretend_public(self):
        self._monkeypatch.setattr(hosts, "zone_of", lambda _: "public")

    def close(self):
        for site in self._sites:
            site.close()


def in_turn(*answers):
    """Gives each answer once, and then the last for ever. One that is a function is called."""
    left = list(answers)

    def answer(seen):
        given = left.pop(0) if len(left) > 1 else left[0]
        return given(seen) if callable(given) else given

    return answer


def certificate(folder, name):
    """A server's TLS settings for this name, and the file that makes a client trust them."""
    key, trusted = folder / "key.pem", folder / "trusted.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}", "-keyout", key, "-out", trusted]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(trusted, key)
    return tls, trusted
