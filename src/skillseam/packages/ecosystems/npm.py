"""Node's packages, in a node_modules for each skill. npm fetches their files, and runs their install scripts apart."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit

from skillseam.packages.browser import CHROMIUM
from skillseam.packages.build import Build
from skillseam.packages.command_files import CommandFiles
from skillseam.packages.ecosystem import Ecosystem, Import, Invocation
from skillseam.packages.inside.dialect import Package
from skillseam.packages.inside.manifests import Read, json_object, read_text
from skillseam.packages.inside.npm import NpmDialect, registries_in
from skillseam.packages.programs import program_fix
from skillseam.packages.registries import Registry, certificate_bundle, existing, hide_credentials, hosts_of, proxies_of
from skillseam.protocol.capability import Need
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.system.atomic import write_atomically

NPM_REGISTRY = "https://registry.npmjs.org/"
_NPM_CREDENTIAL = re.compile(r"(^|:)(_auth|_authtoken|_password|username|key|cert|keyfile|certfile)$", re.I)
_NPM_SETTING = re.compile(r"(@[^:]+:)?registry|ca|ca\[\]|cafile|strict-ssl|before|min-release-age|nodedir|fetch-[\w-]+")
_NODE_IMPORT = re.compile(r"""\b(?:require\s*\(|import\s*\(?|from)\s*["'`]([\w@.][\w@./:-]*)["'`]""")
_NODE_MODULES = """
assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain events fs
http http2 https inspector module net os path perf_hooks process punycode querystring readline repl stream
string_decoder timers tls tty url util v8 vm wasi worker_threads zlib bun
"""
NODE_BUILT_IN = frozenset(_NODE_MODULES.split())
_MISSING = re.compile(r"""Cannot find (?:module|package) ['"]([\w@][\w@./-]*)['"]""")
_SURE_IMPORT = re.compile(
    r"""(?m)(?:(?:^|; ?)(?:(?:const|let|var) [^=;()]+= *)?require\(|(?<=["']\)),\s*[^=;()]+= *require\("""
    r"""|(?:^|; ?)import (?!type )(?:[^;'"()]+ from )?)["']([^"']+)"""
)
_NOT_CODE = re.compile(r"(?s)`(?:\\.|[^`\\])*`|/\*.*?\*/|\btry *\{[^}]*\}")
_DRIVES_A_BROWSER = re.compile("playwright|puppeteer|mermaid-cli")
# It would fetch a missing package by itself, and the user would be asked for a host in place of that package.
_FOR_BUN = {"BUN_OPTIONS": "--no-install"}
_NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".jsx", ".tsx")

# NODE_PATH serves `require` alone. This gives `import` the same second place to look.
_NODE_RESOLVER = """\
const { pathToFileURL } = require("node:url");
const parentURL = pathToFileURL(require("node:path").join(process.env.NODE_PATH || "", "..", "package.json")).href;
exports.resolve = (specifier, context, next) => {
  const original = { ...context };
  const retry = (fault) => {
    if (fault.code !== "ERR_MODULE_NOT_FOUND" || /^([./#]|\\w+:)/.test(specifier)) throw fault;
    return next(specifier, { ...original, parentURL });
  };
  try {
    const found = next(specifier, context);
    return found instanceof Promise ? found.catch(retry) : found;
  } catch (fault) {
    return retry(fault);
  }
};
"""
_NODE_STARTUP = """\
const modules = require("node:module");
if (modules.registerHooks) modules.registerHooks(require("./resolver.cjs"));
else if (modules.register && require("node:worker_threads").isMainThread) {
  modules.register("./resolver.mjs", require("node:url").pathToFileURL(__filename));
}
"""


class Npm(NpmDialect, Ecosystem):
    need_kind = "npm_package"
    labels = msg("npm package"), msg("npm packages")
    needed = msg("{skill_key} needs the npm package {spec}")
    trusting = msg("If you trust it, add it to your own ~/.npmrc, as `registry` or `@SCOPE:registry`, and retry.")
    install_hint = "npm (?:install|i)"
    packages_by_program: ClassVar = {
        "marp": ("@marp-team/marp-cli",),
        "mmdc": ("@mermaid-js/mermaid-cli",),
        "playwright": ("@playwright/test",),
        "tsc": ("typescript",),
    }
    runtimes = ("nodejs", "git")
    interpreter_by_suffix = dict.fromkeys(_NODE_SUFFIXES, "node")

    def registry(self, search_path: str, *, credentials: bool) -> Registry:
        return npm_registry(search_path, credentials=credentials)

    async def install(self, build: Build, wanted: Sequence[Package]) -> None:
        if not shutil.which("npm", path=build.search_path):
            message = msg("{name} is a Node package, and npm is not installed.", wanted[0].name)
            raise SkillseamError("skill", "dependency_missing", message, program_fix("npm"))
        packages = list({package.name: package for package in reversed(wanted)}.values())[::-1]
        named = [package for package in packages if not package.site]
        await build.keep_what_goes_together(named, lambda some: _fetch(build, some))
        modules = build.folder / "node_modules"
        lock = modules / ".package-lock.json"
        has_scripts = any(entry.get("hasInstallScript") for entry in _json(lock).get("packages", {}).values())
        lock.unlink(missing_ok=True)  # It records addresses, which may hold the registry's password.
        _write_manifest(build, build.kept)
        for package in (package for package in packages if package.site):
            if reason := await _clone(build, package):
                build.failed[package] = reason
            else:
                build.kept.append(package)
        for manifest in [*modules.glob("*/package.json"), *modules.glob("@*/*/package.json")]:
            build.versions[manifest.parent.relative_to(modules).as_posix()] = str(_json(manifest).get("version", ""))
        if has_scripts or any(package.site for package in build.kept):
            reason = (
                await _npm(build, "rebuild", trusted=False) if build.confined else msg("They run only in a sandbox.")
            )
            if reason:
                build.is_whole = False
                build.emit(msg("Not every install script ran, so a package may be incomplete. {reason}", reason))

    def programs_for(self, package: Package) -> list[Need]:
        programs = [Need(kind="program", name=name) for name in ("npm", *["git"] * bool(package.site))]
        return programs + [CHROMIUM] * bool(_DRIVES_A_BROWSER.search(package.name))

    def sources_of(self, package: Package, listed_in: str, read: Read) -> list[str]:
        settings = read(str(Path(listed_in).with_name(".npmrc"))) if listed_in.endswith("package.json") else None
        return registries_in(settings or "", [package.spec])

    def stand_ins(self, search_path: str) -> list[str]:
        """Only those that the system has, so that `command -v yarn` stays true."""
        return [name for name in self.installers if shutil.which(name, path=search_path)]

    def toolkit_files(self) -> dict[str, str]:
        forward = 'export { resolve } from "./resolver.cjs";\n'
        return {"node/startup.cjs": _NODE_STARTUP, "node/resolver.cjs": _NODE_RESOLVER, "node/resolver.mjs": forward}

    def variables(self, build: Path, toolkit: Path) -> dict[str, str]:
        startup = json.dumps(str(toolkit / "node" / "startup.cjs"), ensure_ascii=False)
        return {"NODE_PATH": str(build / "node_modules"), "NODE_OPTIONS": f"--require {startup}"} | _FOR_BUN

    def invocation(self, program: str, arguments: list[str]) -> Invocation | None:
        if program not in ("node", "nodejs", "tsx", "ts-node", "bun"):
            return None
        rest, code = iter(arguments), list[str]()
        for word in rest:
            if word in ("-v", "--version", "-h", "--help"):
                return Invocation(code)
            if word in ("-e", "--eval", "-p", "--print", "-pe"):
                return Invocation([*code, next(rest, "")])
            if word in ("-r", "--require", "--import", "--loader"):
                code.append(f"require({next(rest, '')!r})")
            elif word == "-" or (not word.startswith("-") and word != "run"):
                return Invocation(code, word)
        return Invocation(code, "-")

    def imports(self, source: str, folder: Path, files: CommandFiles) -> Iterator[Import]:
        pending = [(source, folder)]
        for code, here in pending:
            sure = set(map(package_of_import, _SURE_IMPORT.findall(_NOT_CODE.sub("", code))))
            for name in _imports(code):
                if name.startswith("."):
                    stem = name.removesuffix(".js")
                    ways = [name, *(f"{stem}{index}{suffix}" for index in ("", "/index") for suffix in _NODE_SUFFIXES)]
                    found = files.existing(here / way for way in ways)[:1]
                    pending += [(text, file.parent) for file in found if (text := files.open(file)) is not None]
                elif not files.existing(up / "node_modules" / name / "package.json" for up in (here, *here.parents)):
                    yield Import(name, name in sure)

    def package_of(self, module: str) -> str:
        return module

    def holds(self, build: Path, module: str) -> bool:
        return (build / "node_modules" / module).exists()

    def missing_module(self, output: str, skill: Path | None) -> str | None:
        return package_of_import(found[-1]) if (found := _MISSING.findall(output)) else None


def _imports(source: str) -> list[str]:
    """Relative paths as they are written, and packages by their names."""
    names = (name if name.startswith(".") else package_of_import(name) for name in _NODE_IMPORT.findall(source))
    return [name for name in dict.fromkeys(names) if ":" not in name and name not in NODE_BUILT_IN]


def package_of_import(specifier: str) -> str:
    return "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])


def npm_registry(search_path: str, *, credentials: bool) -> Registry:
    variables = {
        name[11:] if name[11:12] == "/" else name[11:12].lower() + name[12:].lower().replace("_", "-"): value
        for name, value in os.environ.items()
        if name.lower().startswith("npm_config_") and value
    }
    node = shutil.which("node", path=search_path)
    prefix = Path(variables.get("prefix") or (Path(node).resolve().parent.parent if node else "/usr"))
    files = variables.get("globalconfig", prefix / "etc" / "npmrc"), variables.get("userconfig", "~/.npmrc")
    pairs = [pair for name in files for pair in _npmrc(Path(name).expanduser())] + list(variables.items())
    kept = [
        (key, value if credentials else hide_credentials(value))
        for key, value in pairs
        if "\n" not in key + value and (_NPM_SETTING.fullmatch(key) or (credentials and _NPM_CREDENTIAL.search(key)))
    ]
    settings = {"registry": NPM_REGISTRY} | dict(kept)
    extra = Path(name) if (name := os.environ.get("NODE_EXTRA_CA_CERTS")) else certificate_bundle()
    paths = [Path(value).expanduser() for key, value in kept if key.endswith("file")]
    every, sources = dict(pairs), [value for key, value in settings.items() if key.endswith("registry")]
    return Registry(
        address=hide_credentials(settings["registry"]),
        variables={"NODE_EXTRA_CA_CERTS": str(extra)} if extra else {},
        hosts=hosts_of(sources),
        read=existing([*paths, extra]),
        options=[f"{key}={Path(value).expanduser() if key.endswith('file') else value}" for key, value in kept],
        proxies=proxies_of(every.get("https-proxy") or every.get("proxy"), every.get("noproxy")),
        sources=sources,
    )


def _npmrc(path: Path) -> list[tuple[str, str]]:
    text = re.sub(r"\$\{(\w+)\??\}", lambda match: os.environ.get(match[1], ""), read_text(path) or "")
    lines = re.findall(r"(?m)^[ \t]*([^#;\s=][^=\n]*?)[ \t]*=[ \t]*(.*?)(?:[ \t]+[#;].*)?[ \t]*$", text)
    return [(key, value if key.startswith("ca") and "CERT" in value else value.strip("\"'")) for key, value in lines]


async def _fetch(build: Build, packages: Sequence[Package]) -> str | None:
    _write_manifest(build, packages)
    # A git dependency runs its `prepare` script even with --ignore-scripts.
    return await _npm(build, "install", "--ignore-scripts", "--git=false", trusted=True)


async def _clone(build: Build, package: Package) -> str | None:
    if not build.confined:
        return msg("A package from a git address is built only in a sandbox.")
    _write_manifest(build, packages := [*build.kept, package])
    return await _npm(build, "install", "--ignore-scripts", trusted=False, from_git=packages)


def _write_manifest(build: Build, packages: Sequence[Package]) -> None:
    """A package's code may have left a link there, which this does not follow."""
    manifest = {"private": True, "dependencies": {package.name: package.constraint or "*" for package in packages}}
    write_atomically(build.folder / "package.json", json.dumps(manifest).encode())


async def _npm(build: Build, *arguments: str, trusted: bool, from_git: Sequence[Package] = ()) -> str | None:
    registry, side = npm_registry(build.search_path, credentials=trusted), build.side(trusted)
    write_atomically(side / ".npmrc", "\n".join(registry.options).encode())
    argv = [shutil.which("npm", path=build.search_path), *arguments, f"--prefix={build.folder}"]
    argv += [f"--userconfig={side / '.npmrc'}", f"--cache={build.cache(trusted)}", f"--logs-dir={side}"]
    argv += ["--no-package-lock", "--no-audit", "--no-fund", "--fetch-retry-mintimeout=500"]
    # A mirror may keep its files on a host beside its own. Any other was named by a package.
    domain = (urlsplit(registry.address).hostname or "").partition(".")[2]

    def is_sibling(host: str) -> bool:
        # A git host may serve its archives from a name below its own.
        domains = [domain] if trusted else [urlsplit(package.site).hostname or "" for package in from_git]
        return any("." in one and host.partition(":")[0].endswith(f".{one}") for one in domains)

    return await build.run(argv, registry, trusted=trusted, may_follow=is_sibling, from_git=from_git)


def _json(path: Path) -> dict[str, Any]:
    return json_object(read_text(path)) or {}
