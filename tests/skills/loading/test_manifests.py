from textwrap import dedent, indent

import pytest

SCRIPT = {"scripts/run.py": "import pandas\nprint(1)"}
KEYED = "```bash\nexport TIDES_API_KEY=...\n```"


def front(manifest):
    return "metadata:\n  skillseam:\n" + indent(dedent(manifest).strip(), "    ")


def test_a_manifest_states_every_field(shelf):
    manifest = """
        type: document
        fileTypes: [CSV, .tsv]
        requiresFiles: true
        risk: high
        render: {card: generic}
        triggerHints: [ebb]
        outputKinds: [image]
        needs:
          env: [TIDES_KEY, {name: TIDES_URL, optional: true}]
          programs: [{name: gs, alternatives: [gswin], install: brew install ghostscript}]
          pythonPackages: ["pandas>=2,<4"]
          npmPackages: sharp@1
          hosts: ["*.tides.org"]
          folders: [~/Charts]
          browser: true
          os: [macos, linux]
    """
    skill = shelf.load(front=front(manifest), files=SCRIPT)
    assert skill.warnings == ()
    assert (skill.skill_type, skill.supported_file_types, skill.requires_files) == ("document", (".csv", ".tsv"), True)
    assert (skill.risk_level, skill.result_shape, skill.trigger_hints) == ("high", "generic", ("ebb",))
    assert (skill.output_kinds, skill.requires_env) == (("image",), ("TIDES_KEY",))
    declared = {need.name: need for need in skill.needs if need.declared}
    assert declared.keys() == {
        "TIDES_KEY",
        "TIDES_URL",
        "gs",
        "pandas",
        "sharp",
        "*.tides.org",
        "~/Charts",
        "browser",
        "darwin",
    }
    assert (declared["pandas"].spec, declared["pandas"].used_by) == ("pandas>=2,<4", ("scripts/run.py",))
    assert str(skill.evidence["skillType"][0]) == "SKILL.md:6: type: document"


def test_a_manifest_may_be_a_string_as_the_standard_asks(shelf):
    assert shelf.load(front='metadata:\n  skillseam: \'{"type": "search"}\'').skill_type == "search"


@pytest.mark.parametrize(
    "overlay", ["```yaml\nrequires: {bins: [jq]}\n```", "skillseam:\n\tneeds:\n\t\tprograms:\xa0jq"]
)
def test_an_overlay_may_be_pasted_from_elsewhere(shelf, overlay):
    skill = shelf.load(overlay=overlay)
    assert (skill.requires_runtime, skill.warnings) == (("jq",), ())


def test_a_template_is_split_into_arguments_with_typed_parameters(shelf):
    manifest = """
        entrypoints:
          heights:
            description: Print heights.
            command: scripts/run.py "{harbour}" --title 'High water' --days {days} --out={out} {metric}
            parameters:
              harbour: string
              days: {type: integer, default: 3, choices: [1, 3]}
              out: {type: file, required: false}
              metric: boolean
    """
    skill = shelf.load(front=front(manifest), files=SCRIPT)
    (entrypoint,) = skill.entrypoints
    assert entrypoint.command == (
        *("python3", "{skillDir}/scripts/run.py", "{harbour}", "--title", "High water"),
        *("--days", "{days}", "--out={out}", "{metric}"),
    )
    described = [(each.type, each.required, each.default, each.choices) for each in entrypoint.parameters]
    assert described == [
        ("string", True, None, ()),
        ("integer", False, 3, (1, 3)),
        ("file", False, None, ()),
        ("boolean", False, None, ()),
    ]
    assert (skill.default_entrypoint, skill.call_pattern) == ("heights", "template")


def test_a_command_may_be_a_list(shelf):
    overlay = "entrypoints: [{name: go, command: [jq, -n, {filter}], parameters: [{name: filter}]}]"
    skill = shelf.load(overlay=overlay)
    assert (skill.entrypoints[0].command, skill.requires_runtime) == (("jq", "-n", "{filter}"), ("jq",))


def test_the_overlay_beats_the_frontmatter_which_beats_inference(shelf):
    options = {"description": "Read PDF files.", "front": front("type: search\nrisk: high")}
    assert shelf.load(**options).skill_type == "search"
    skill = shelf.load(**options, overlay="# Mine\ntype: browser")
    assert (skill.skill_type, skill.result_shape, skill.risk_level) == ("browser", "browser", "high")
    assert str(skill.evidence["skillType"][0]) == f"{shelf.overlays}/tides.yaml:2: type: browser"


@pytest.mark.parametrize(
    "overlay",
    [
        "remove: {env: TIDES_API_KEY, pythonPackages: [Pandas], entrypoints: run}",
        "remove: {env: ['TIDES_*'], pythonPackages: '*', entrypoints: '*'}",
        "needs: {env: [], pythonPackages: []}\nentrypoints: []",
    ],
)
def test_an_overlay_removes_a_wrong_inference_and_what_followed_from_it(shelf, overlay):
    assert shelf.load(body=KEYED, files=SCRIPT).risk_level == "medium"
    skill = shelf.load(body=KEYED, files=SCRIPT, overlay=overlay)
    assert (skill.requires_env, skill.needs_of("python_package"), skill.warnings) == ((), [], ())
    assert (skill.risk_level, skill.default_entrypoint, skill.call_pattern) == ("low", None, "instructions")


def test_an_overlay_takes_effect_on_the_next_scan_and_keeps_the_fingerprint(shelf):
    shelf.write(body=KEYED)
    library, overlay = shelf.library(), shelf.overlays / "tides.yaml"
    (plain,) = library.scan().skills
    overlay.write_text("needs: {env: [{name: TIDES_API_KEY, optional: yes}]}")
    (eased,) = library.scan().skills
    assert (eased.requires_env, eased.fingerprint) == ((), plain.fingerprint)
    overlay.write_text("type: api")
    assert library.scan().skills[0].skill_type == "api"
    overlay.unlink()
    assert library.scan().skills[0] is plain


def test_an_overlay_belongs_to_one_key_among_namesakes(shelf):
    shelf.write("a/report")
    shelf.write("b/report")
    key = shelf.library().scan().skills[1].skill_key
    (shelf.overlays / f"{key}.yaml").write_text("type: api")
    assert {each.skill_key: each.skill_type for each in shelf.library().scan().skills} == {
        "report": "command",
        key: "api",
    }


def entry(command, parameters="{x: string}"):
    return f"entrypoints:\n  go:\n    parameters: {parameters}\n    command: |\n      {command}"


@pytest.mark.parametrize(
    ("flaw", "key", "advice"),
    [
        ("type: spaceship", "type", "document, browser"),
        ("fileTipes: [.csv]", "fileTipes", "fileTypes"),
        ("env: [A]", "env", "under `needs`"),
        ("needs: {keys: [A]}", "needs.keys", "env, programs"),
        ("needs: {env: [not a name]}", "needs.env", "variable's name"),
        ("needs: {hosts: ['*']}", "needs.hosts", "host such as"),
        ("needs: {pythonPackages: ['--index-url=x']}", "needs.pythonPackages", "registry"),
        ("needs: {scripts: [../x.py]}", "needs.scripts", "inside"),
        ("remove: {env: [ABSENT]}", "remove.env", "lacks"),
        ("defaultEntrypoint: absent", "defaultEntrypoint", "not one of"),
        (entry("jq {y}"), "entrypoints.go.command", "{y}"),
        (entry("jq ."), "entrypoints.go.command", "{x}"),
        (entry("jq {x} | head"), "entrypoints.go.command", "needs a shell"),
        (entry("bash -c 'echo {x}'"), "entrypoints.go.command", "run as code"),
        (entry("{x} --help"), "entrypoints.go.command", "start with a program"),
        (entry("jq '{x}"), "entrypoints.go.command", "unclosed"),
        (entry("jq --out {x}", "{x: {required: no}}"), "entrypoints.go.command", "--out={x}"),
        (entry("jq {x}", "{x: {type: integer, default: many}}"), "entrypoints.go.parameters.x", "integer"),
        (entry("jq {x}", "{x: {kind: file}}"), "entrypoints.go.parameters.x.kind", "type"),
    ],
)
def test_a_flaw_is_a_warning_that_names_its_key_and_spares_the_rest(shelf, flaw, key, advice):
    skill = shelf.load(overlay=f"{flaw}\nrisk: high")
    (warning,) = skill.warnings
    assert warning.startswith(f"`{key}` in {shelf.overlays}/tides.yaml")
    assert advice in warning
    assert (skill.risk_level, skill.entrypoints) == ("high", ())


@pytest.mark.parametrize("overlay", ["type: [api\nrisk: high", "just words"])
def test_an_unreadable_overlay_leaves_the_skill_as_it_was(shelf, overlay):
    skill = shelf.load(overlay=overlay)
    assert (skill.skill_type, len(skill.warnings)) == ("command", 1)
    assert "tides.yaml is ignored" in skill.warnings[0]
