"""ClawHub, skills.sh, GitHub's archives and plain files on one loopback server, which refuses what they would."""

import hashlib
import io
import json
import re
import tarfile
import threading
import zipfile
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PAGE = 2


def skill_files(name, body="Be brief.", *, under="", **more):
    """`more` names further files, with __ for a slash and _ for the dot."""
    files = {"SKILL.md": f"---\nname: {name}\ndescription: Does what {name} does.\n---\n{body}\n"}
    files |= {key.replace("__", "/").replace("_", "."): text for key, text in more.items()}
    return {f"{under}/{path}".lstrip("/"): text for path, text in files.items()}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(files, *members, mode="w:gz", **options):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode, **options) as archive:
        for member in members:
            archive.addfile(member)
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text.encode()), 0o4755 if name.endswith(".sh") else 0o644
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def sha256(content):
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


@dataclass
class Listing:
    owner: str
    slug: str
    versions: dict = field(default_factory=dict)
    moderation: dict | None = None
    security: str = "clean"
    download: object = None
    """An answer in place of the zip file."""


class Registry(ThreadingHTTPServer):
    """An answer is bytes, a dict, or a status with its text and perhaps its headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.listings, self.foreign_hits, self.skills_sh, self.files = [], [], [], {}
        self.first = []
        """Answers to the next requests, whatever they ask."""
        self.requests, self.complaints, self.posted = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def publish(self, name, version, files):
        owner, slug = name.split("/")
        listing = next((one for one in self.listings if (one.owner, one.slug) == (owner, slug)), None)
        if listing is None:
            self.listings.append(listing := Listing(owner, slug))
        listing.versions[version] = files
        return listing

    def push(self, repository, files, ref="HEAD"):
        commit = sha256(json.dumps(files))[:40]
        wrapped = {f"{repository.split('/')[1]}-{commit}/{path}": text for path, text in files.items()}
        self.files[f"/codeload/{commit}"] = tarred(wrapped, pax_headers={"comment": commit})
        for name in (ref, commit):
            self.files[f"/{repository}/archive/{name}.tar.gz"] = (302, "", {"Location": f"/codeload/{commit}"})
        return commit

    def answer(self, path, query):
        if self.first:
            return self.first.pop(0)
        if path == "/api/search":
            return self._strict(query, {"q", "limit"}) or {"skills": self.skills_sh}
        if path == "/api/v1/search":
            return self._strict(query, {"q", "limit"}, "nonSuspiciousOnly") or self._search(query)
        if path == "/api/v1/download":
            return self._strict(query, {"slug"}, "ownerHandle", "version") or self._about(query["slug"], "zip", query)
        if found := re.fullmatch(r"/api/v1/skills/([^/]+)(/versions)?(?:/(.+))?", path):
            wanted = "release" if found[3] else "versions" if found[2] else "skill"
            refusal = self._strict(query, set(), "ownerHandle", *(["cursor", "limit"] if wanted == "versions" else []))
            return refusal or self._about(found[1], wanted, query | ({"version": found[3]} if found[3] else {}))
        return self.files.get(path, (404, "Not found"))

    def _strict(self, query, required, *optional):
        if required <= set(query) <= {*required, *optional} and all(query.values()):
            return None
        self.complaints.append(query)
        return 400, "Bad query"

    def _search(self, query):
        hidden = query.get("nonSuspiciousOnly") == "true"
        results = [
            {"score": 1, "slug": one.slug, "ownerHandle": one.owner, "summary": f"About {one.slug}.", "version": None}
            for one in self.listings
            if any(word in one.slug for word in query["q"].split()) and not (hidden and one.moderation)
        ]
        return {"results": [*results, *self.foreign_hits][: int(query["limit"])]}

    def _about(self, slug, wanted, query):
        found = [one for one in self.listings if one.slug == slug and query.get("ownerHandle") in (None, one.owner)]
        if len(found) > 1:
            matches = [{"ownerHandle": one.owner, "slug": slug, "ref": f"@{one.owner}/{slug}"} for one in found]
            return 409, json.dumps({"code": "AMBIGUOUS_SKILL_SLUG", "matches": matches})
        if not found:
            return 404, "Skill not found"
        listing, newest = found[0], list(reversed(found[0].versions))
        if wanted == "skill":
            about = {"skill": {"slug": slug}, "owner": {"handle": listing.owner}}
            about |= {"moderation": listing.moderation} if listing.moderation else {}
            return about | {"latestVersion": {"version": newest[0]} if newest else None}
        if wanted == "versions":
            if "cursor" not in query:  # Only a null cursor ends the list.
                return {"items": [], "nextCursor": "at+0"}
            start = int(query["cursor"].removeprefix("at+"))
            items = [{"version": name, "changelog": f"Notes on {name}"} for name in newest[start : start + PAGE]]
            return {"items": items, "nextCursor": f"at+{start + PAGE}" if newest[start + PAGE :] else None}
        if wanted == "zip" and listing.download:
            return listing.download
        if (version := query.get("version", newest[0])) not in listing.versions:
            return 404, "Version not found"
        files = listing.versions[version]
        if wanted == "zip":
            return zipped(files | {"_meta.json": json.dumps({"slug": slug, "version": version})})
        listed = [{"path": path, "sha256": sha256(text)} for path, text in files.items()]
        return {"version": {"version": version, "files": listed, "security": {"status": listing.security}}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = urlsplit(self.path)
        self.server.requests.append(self.path)
        answer = self.server.answer(unquote(parts.path), dict(parse_qsl(parts.query, keep_blank_values=True)))
        status, body, *headers = answer if isinstance(answer, tuple) else (200, answer)
        kind = "application/json" if isinstance(body, dict) else "text/plain"
        body = body if isinstance(body, bytes) else (json.dumps(body) if isinstance(body, dict) else body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": kind, "Content-Length": len(body)} | dict(*headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.server.posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.do_GET()

    def log_message(self, *_):
        pass
