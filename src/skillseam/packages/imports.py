"""The modules that a piece of Python or JavaScript imports. The code is parsed, never run."""

import ast
import re
import sys
import textwrap
import warnings

_PYTHON_IMPORT = re.compile(r"(?:^|;)[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import\b|import[ \t]+([\w.]+))", re.M)
_NODE_IMPORT = re.compile(r"""\b(?:require\s*\(|import\s*\(?|from)\s*["'`]([\w@.][\w@./:-]*)["'`]""")
_NODE_MODULES = """
assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain events fs
http http2 https inspector module net os path perf_hooks process punycode querystring readline repl stream
string_decoder timers tls tty url util v8 vm wasi worker_threads zlib bun
"""
NODE_BUILT_IN = frozenset(_NODE_MODULES.split())


def python_imports(source: str) -> list[str]:
    """Dotted names outside the standard library. `from a import b` gives `a.b`; a relative one keeps its dots."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(textwrap.dedent(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        names = [match[1] or match[2] for match in _PYTHON_IMPORT.finditer(source)]
    else:
        names = [name for node in ast.walk(tree) for name in _imported_by(node)]
    return [name for name in dict.fromkeys(names) if name.partition(".")[0] not in sys.stdlib_module_names]


def _imported_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=module, names=names, level=level):
            return ["." * level + ".".join(filter(None, [module, alias.name])) for alias in names]
        case ast.Call(
            func=ast.Name(id="__import__" | "import_module") | ast.Attribute(attr="import_module"),
            args=[ast.Constant(value=str(name)), *_],
        ):
            return [name]
    return []


def node_imports(source: str) -> list[str]:
    """Relative paths as they are written, and packages by their names."""
    names = (name if name.startswith(".") else package_of_import(name) for name in _NODE_IMPORT.findall(source))
    return [name for name in dict.fromkeys(names) if ":" not in name and name not in NODE_BUILT_IN]


def package_of_import(specifier: str) -> str:
    return "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])
