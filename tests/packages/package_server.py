"""A Python index and an npm registry on loopback, serving tiny packages that a test builds."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


def wheel(name, version, files, requires=(), program=None, extra=None, tag="py3-none-any"):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    metadata += [f"Provides-Extra: {extra}"] if extra else []
    files = files | {
        f"{info}/METADATA": "\n".join(metadata) + "\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{program}\n" if program else "",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in (files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in files)}).items():
            archive.writestr(path, text)
    return f"{info.removesuffix('.dist-info')}-py3-none-any.whl", data.getvalue()


def tarball(top, files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{top}/{path}")
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def source_project(name, while_building=""):
    """A package with no wheel. Its module's SEEN is whatever `while_building` leaves in `seen`."""
    filename, data = wheel(name, "1.0", {})
    backend = f"""
import os, zipfile
def build_wheel(folder, *_, **__):
    seen = ""
    {while_building}
    path = os.path.join(folder, {filename!r})
    with open(path, "wb") as file:
        file.write({data!r})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("{name}.py", f"SEEN = {{seen!r}}")
    return {filename!r}
"""
    project = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    return {"pyproject.toml": project, "backend.py": backend}


class PackageServer:
    def __init__(self):
        self.requests = []
        self.authorization = None
        self.files_address = None
        self.is_down = False
        self.drops = ()
        """The start of the paths that get no answer."""
        self.plain = {}
        """Any other files, by path."""
        self.uploaded = {}
        """By file name, the day of each that is not from today."""
        self.on_request = lambda path: None
        self._files, self._projects, self._modules = {}, {}, {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.address = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def python(self, name, version="1.0", module=None, requires=(), program=None, files=None, extra=None):
        module = module or name.replace("-", "_")
        code = f"VERSION = {version!r}\ndef main():\n    import sys; print({name!r}, *sys.argv[1:])\n"
        entry = program and f"{program} = {module}:main"
        self._offer(name, *wheel(name, version, {f"{module}.py": code} | (files or {}), requires, entry, extra))

    def python_source(self, name, while_building=""):
        self._offer(name, f"{name}-1.0.tar.gz", tarball(f"{name}-1.0", source_project(name, while_building)))

    def node(self, name, version="1.0.0", files=None, **manifest):
        manifest = {"name": name, "version": version} | manifest
        files = {"package.json": json.dumps(manifest), "index.js": f"exports.version = '{version}';"} | (files or {})
        filename, data = f"{name.replace('/', '-')}-{version}.tgz", tarball("package", files)
        self._files[filename] = data
        dist = {"tarball": f"{self.address}/files/{filename}", "shasum": hashlib.sha1(data).hexdigest()}
        self._modules.setdefault(name, {})[version] = manifest | {"dist": dist}

    def demand_login(self, user, password):
        self.authorization = f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"

    def _offer(self, name, filename, data):
        self._files[filename] = data
        self._projects.setdefault(name, []).append(filename)

    def _answer(self, path):
        if content := self.plain.get(path.replace("/./", "/")):
            return "application/octet-stream", content
        area, _, name = path.strip("/").partition("/")
        if area == "files" and name in self._files:
            return "application/octet-stream", self._files[name]
        if area == "simple" and name in self._projects:
            link = f'<a href="{self.files_address or ""}/files/{{0}}" data-upload-time="{{1}}T00:00:00Z">{{0}}</a>'
            links = (link.format(file, self.uploaded.get(file, date.today())) for file in self._projects[name])
            return "text/html", "".join(links).encode()
        if area == "npm" and (versions := self._modules.get(name)):
            document = {"name": name, "versions": versions, "dist-tags": {"latest": list(versions)[-1]}}
            return "application/json", json.dumps(document).encode()
        return None

    def _handler(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path = unquote(urlsplit(self.path).path)  # A whole address comes when this serves as a proxy.
                owner.requests.append((self.command, path))
                owner.on_request(path)
                if owner.is_down or path.startswith(owner.drops):
                    return
                allowed = owner.authorization in (None, self.headers.get("Authorization"))
                answer = owner._answer(path) if allowed else None
                kind, body = answer or ("text/plain", b"")
                self.send_response(200 if answer else 404 if allowed else 401)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Cache-Control", "max-age=3600" if "/files/" in path else "no-cache")
                self.end_headers()
                self.wfile.write(body if self.command == "GET" else b"")

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        return Handler
