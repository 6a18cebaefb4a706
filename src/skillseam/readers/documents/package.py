"""The XML parts of a Word or PowerPoint file, and the links between them."""

import posixpath
import zipfile
import zlib
from dataclasses import dataclass
from urllib.parse import unquote

from lxml import etree

from skillseam.protocol.messages import msg
from skillseam.readers import limits
from skillseam.readers.sniff import damaged

Element = etree._Element


def tag(element: Element) -> str:
    """Names are compared without their namespace, which differs in files saved as Strict Open XML."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """Where a name is there both with a namespace and without, as `r:id` and `id` are, the former."""
    if element is None:
        return ""
    qualified = (value for key, value in element.items() if str(key).endswith("}" + name))
    return str(next(qualified, None) or element.get(name, ""))


def _qualified(path: str) -> str:
    return "/".join(f"{{*}}{step}" if step.isalnum() else step for step in path.split("/"))


def find(element: Element | None, path: str) -> Element | None:
    return None if element is None else element.find(_qualified(path))


def find_all(element: Element | None, path: str) -> list[Element]:
    return [] if element is None else element.findall(_qualified(path))


def value(element: Element | None, path: str) -> str:
    return attribute(find(element, path), "val")


def number(text: str | None, default: int = 0) -> int:
    try:
        return int(text or "")
    except ValueError:
        return default


def is_on(element: Element | None) -> bool:
    return element is not None and attribute(element, "val") not in ("0", "false", "off")


def chosen_alternative(element: Element) -> Element:
    """Newer content is stored twice: as it is, and as a fallback for older programs."""
    with_text = (branch for branch in element if any(text.text for text in branch.iter("{*}t")))
    charts = (branch for branch in element if find(branch, ".//chart") is not None)
    return next(charts, next(with_text, element[-1] if len(element) else element))


@dataclass(frozen=True)
class Link:
    kind: str
    target: str
    external: bool


class Package:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self.name = name
        self._archive = archive
        self._members = {m.filename.replace("\\", "/").lstrip("/").lower(): m for m in archive.infolist()}
        self._parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=False)

    def main_part(self) -> "Part":
        parts = Part(self, "", etree.Element("package")).related("officeDocument")
        if not parts:
            raise damaged(self.name, msg("its main part is missing"))
        return parts[0]

    def read(self, path: str) -> bytes | None:
        member = self._members.get(path.lower()) or self._members.get(unquote(path).lower())
        if member is None:
            return None
        message = msg("The text of {name}", self.name)
        limits.check_size(message, member.file_size, limits.MAX_XML_BYTES, verb=msg("unpacks to"))
        try:
            return self._archive.read(member)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError):
            raise damaged(self.name, msg("its part {path} cannot be unpacked", path)) from None

    def parse(self, path: str) -> Element | None:
        data = self.read(path)
        try:
            return etree.fromstring(data, self._parser) if data else None
        except etree.XMLSyntaxError as fault:
            raise damaged(self.name, msg("its part {path} is not valid XML ({msg})", path, fault.msg)) from None


class Part:
    def __init__(self, package: Package, path: str, root: Element) -> None:
        self.package = package
        self.root = root
        self.links: dict[str, Link] = {}
        folder, file = posixpath.split(path)
        for link in find_all(package.parse(posixpath.join(folder, "_rels", f"{file}.rels")), "Relationship"):
            target, external = link.get("Target", ""), link.get("TargetMode") == "External"
            if not external:
                target = posixpath.normpath(posixpath.join("/", folder, target.replace("\\", "/"))).lstrip("/")
            self.links[link.get("Id", "")] = Link(link.get("Type", "").rpartition("/")[2], target, external)

    def follow(self, link_id: str) -> "Part | None":
        link = self.links.get(link_id)
        root = self.package.parse(link.target) if link and not link.external else None
        return Part(self.package, link.target, root) if link and root is not None else None

    def related(self, kind: str) -> "list[Part]":
        return [part for key, link in self.links.items() if link.kind == kind and (part := self.follow(key))]

    def related_root(self, kind: str) -> Element | None:
        return next((part.root for part in self.related(kind)), None)

    def address(self, link_id: str) -> str:
        link = self.links.get(link_id)
        return link.target if link and link.external else ""
