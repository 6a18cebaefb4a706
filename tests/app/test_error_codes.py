import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = "\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))


def code_expressions(nodes):
    """Whatever the source passes for a parameter named `code`, or assigns to that name."""
    places = {"SkillseamError": {1}}
    for function in (node for node in nodes if isinstance(node, ast.FunctionDef)):
        names = [parameter.arg for parameter in function.args.args if parameter.arg not in ("self", "cls")]
        if "code" in names:
            places.setdefault(function.name, set()).add(names.index("code"))
    for node in nodes:
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            yield from (node.args[place] for place in places.get(name, ()) if place < len(node.args))
            yield from (keyword.value for keyword in node.keywords if keyword.arg == "code")
        elif isinstance(node, ast.Assign):
            targets, values = (getattr(side, "elts", [side]) for side in (node.targets[0], node.value))
            yield from (value for to, value in zip(targets, values, strict=False) if getattr(to, "id", "") == "code")


def texts(expression):
    if isinstance(expression, ast.IfExp):
        return texts(expression.body) + texts(expression.orelse)
    return [expression.value] if isinstance(expression, ast.Constant) and isinstance(expression.value, str) else []


def test_every_error_code_is_documented_and_the_table_lists_none_that_is_gone():
    source = [path.read_text() for path in (ROOT / "src/skillseam").rglob("*.py")]
    nodes = [node for text in source for node in ast.walk(ast.parse(text))]
    codes = {text for found in code_expressions(nodes) for text in texts(found) if re.fullmatch("[a-z_]+", text)}
    assert {"file_missing", "rate_limited", "interrupted", "skill_unreadable"} <= codes
    assert {code for code in codes if f"`{code}`" not in PAGES} == set()

    first_cells = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/errors.md").read_text().partition("\n## ")[2])
    listed = {code for cell in first_cells for code in re.findall(r"`(\w+)`", cell)}
    assert listed and {code for code in listed if not any(f'"{code}"' in text for text in source)} == set()
