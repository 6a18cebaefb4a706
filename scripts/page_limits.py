"""docs/limits.md. Each row names a module, and every figure in it is one of that module's constants."""

from collections.abc import Iterator
from datetime import timedelta
from importlib import import_module
from string import Formatter

from markup import table

HEAD = """\
# Limits

`scripts/reference.py` writes this page from the source's constants. Limits that you can change are
[settings](reference.md#settings)."""

LIMITS = {
    "Conversations": """
        conversations.checks | A message | {MAX_MESSAGE_CHARACTERS} characters
        store.attachments | Attachments | {MAX_FILES} a message, {MAX_BYTES} each
        conversations.rules | Waiting messages | {MOST_WAITING}
        chat.naming | Skills named in a message | {MAX_NAMED}
        chat.planner | Calls in a step | {MAX_CALLS_A_STEP}
        chat.history | A result, for the model | {RESULT_CHARACTERS} characters at a time
        chat.compaction | A skill's instructions | {INSTRUCTION_CHARACTERS} characters
        chat.shortlist | The shortlist | {SHORTLIST_LENGTH} skills, {OFFER_BYTES}
        skills.context_files | `AGENTS.md` | {FILE_BYTES} ({SMALL_FILE_BYTES} for a small model), {MAX_IMPORTS} imports
        conversations.subagents | Subagents | {MOST_AT_ONCE} at once, {MOST_IN_A_TURN} a turn, {DEEPEST} deep
        conversations.subagents | A subagent's steps | {MOST_STEPS}
        tools.long_jobs | A plan | {MAX_PLAN_STEPS} steps
        store.notes | Notes | {MOST_NOTES}, of {LONGEST_NOTE} characters
        tools.memory.prompt | Notes in the prompt | {NOTES_BYTES} ({SMALL_NOTES_BYTES} for a small model)
        conversations.schedules.book | Schedules, but an admin's | {MOST_SCHEDULES}
        conversations.schedules.tool | A schedule's message, from chat | {LONGEST_TEXT} characters
        conversations.schedules.timing | A schedule's cron line | {LONGEST_CRON} characters
        seams.context | Calls within calls | {MAX_CALL_DEPTH} deep
    """,
    "Models": """
        llm.pictures | A picture | {MAX_FILE_BYTES}, scaled to {MAX_SIDE} pixels a side
        llm.retry | A wait that a server asks for | {MAX_WAIT_SECONDS}
        llm.matrix | Refusals are remembered | {KEPT_SECONDS}
        llm.matrix | A list of models is kept | {HOSTED_LISTING_SECONDS}; your own server's {OWN_LISTING_SECONDS}
        llm.embedded.service | The embedded model | {CONTEXT_TOKENS} tokens, {SMALL_REPLY_TOKENS} a reply
    """,
    "Commands": """
        tools.shell.service | A command line | {MAX_COMMAND_BYTES}
        tools.processes.process | `timeout` | {MAX_TIMEOUT} seconds
        tools.processes.output | Output in a result | {MAX_SHOWN_BYTES}
        sandbox.limits | A command is ended past | {Limits.processes} processes, {Limits.output} bytes of output
        sandbox.launch | Commands at once | {_MOST_AT_ONCE}
        net.proxy | A command's connections | {_MOST_CONNECTIONS} at once
        tools.processes.table | Lasting processes | {MOST_IN_A_CONVERSATION} a conversation, {MOST_OF_A_USER} a user
        tools.processes.table | All lasting processes | {MOST_IN_A_RUNTIME}, each for {LONGEST_LIFE_SECONDS}
        tools.processes.service | One `write` | {MAX_WRITTEN_BYTES}
        sandbox.tether | A terminal | {TERMINAL_COLUMNS} columns, {TERMINAL_ROWS} rows
        tools.shell.lending | A skill's files, lent to the workspace | {MAX_FILES}, {MAX_BYTES}
        tools.shell.own_copy | A skill that gets a lasting copy | {MAX_FILES} files, {MAX_BYTES}
        skills.inline | Commands in a skill's text | {MAX_COMMANDS}, {COMMAND_SECONDS} each
        skills.hooks | Hooks | {MAX_HOOKS} a skill, {MAX_SECONDS} each
        tools.skills.hooks | What a hook adds | {CONTEXT_CHARACTERS} characters
        packages.permissions | Packages in an install | {MAX_INSTALLS}
        packages.build | An install's step | {TIMEOUT_SECONDS}
        packages.command_files | Code read for imports | {MAX_SOURCES} files, {MAX_TOTAL_CHARACTERS} characters
        packages.builds | A build of libraries serves further skills | {FRESH_SECONDS}
        packages.disk | Kept unused | Builds {UNKNOWN_SECONDS}, downloads {DOWNLOADS_SECONDS}
    """,
    "Files and undo": """
        tools.files.reading | `file_read` | {MAX_READ_BYTES}, {MAX_CHARS} characters a call
        tools.files.service | `file_write`, `file_edit` | {MAX_WRITE_BYTES}
        tools.changes.report | A call's artifacts | {MAX_ARTIFACTS}
        tools.shell.run | Artifacts from `/tmp` | {MAX_TMP_ARTIFACTS}
        chat.deliverables | Deliverables | {MOST_DELIVERABLES}
        conversations.file_list | Files in a zip | {MOST_FILES}
        tools.changes.report | A result's diffs | {MAX_SHOWN_CHANGES}, {MAX_ALL_DIFFS_CHARS} characters in all
        tools.changes.diff | A file with a diff | {MAX_DIFFED_BYTES}
        tools.changes.index | Entries that undo follows | {MAX_ENTRIES}
        store.env_files | `.env` files | {MAX_FOLDERS} folders, {MAX_FILE_BYTES} each, {MAX_SECRETS} secrets
        tools.shell.key_files | A file searched for keys | {MAX_READ_BYTES}
    """,
    "Tables and documents": """
        readers.limits | A file | {MAX_FILE_BYTES}; unpacked {MAX_UNPACKED_BYTES}, in {MAX_ARCHIVE_MEMBERS} parts
        readers.limits | A document | {MAX_PAGES} pages; text {MAX_TEXT_BYTES}; an XML part {MAX_XML_BYTES}
        readers.limits | A picture | {MAX_PICTURE_BYTES}, {MAX_PICTURE_PIXELS} pixels
        readers.limits | A table | {MAX_CELLS} cells; HTML, XML or JSON {MAX_MARKUP_BYTES}
        readers.tables.formats.grid | Columns | {MAX_COLUMNS}
        readers.tables.load | Sheets | {MAX_SHEETS}
        readers.tables.layout.header | A header | {MAX_HEADER_ROWS} rows, within the first {SEARCHED_ROWS}
        readers.tables.answers.profile | Columns with statistics | {DETAILED_COLUMNS}
        readers.limits | A reader's memory | {MAX_READER_MEMORY_BYTES}
        tools.tables.service | A table call | {CALL_SECONDS}
        readers.tables.answers.query | A query | {QUERY_SECONDS}, {QUERY_MEMORY}
        readers.tables.answers.chart | A chart | {MAX_POINTS[bar]} bars, {MAX_POINTS[line]} points
        readers.tables.cache | Parsed tables are kept | {MAX_IDLE_SECONDS} unused, up to {MAX_CACHE_BYTES}
        tools.documents.service | A document call | {CALL_SECONDS}, {PAGES_AT_ONCE} pictures
        tools.documents.service | Its characters | {CHARS_IN_CHAT} in chat, {CHARS_OUTSIDE_CHAT} outside
        tools.documents.meaning | Passages searched by meaning | {MOST_PASSAGES}
    """,
    "Skills": """
        skills.folder | A skill | {MAX_FILES} files, {MAX_BYTES}; `SKILL.md` {MAX_TEXT_BYTES}
        skills.discovery | Folders searched below one | {MAX_FOLDERS}
        skills.frontmatter | Frontmatter | {MAX_FRONTMATTER_LINES} lines
        skills.plain_yaml | YAML | {MAX_DEPTH} deep, {MAX_NODES} values
        skills.loader | A description | {MAX_DESCRIPTION} characters
        skills.infer.lines | Text read for inference | {MAX_LINES} lines of {MAX_LINE_LENGTH} characters
        skills.infer.scripts | Scripts read for inference | {MAX_SCRIPTS}, {MAX_TEXT_IN_ALL} characters
        skills.draft | Needs of one kind | {MAX_NEEDS_OF_A_KIND}
        skills.infer.entrypoints | Inferred entrypoints | {MAX_ENTRYPOINTS}
        skills.ranking.profile | Instructions read for ranking | {BODY_CHARACTERS} characters
        skills.ranking.request | A message, for ranking | {END_CHARACTERS} characters from each end
        skills.install.tree | A source | {MAX_DOWNLOAD_BYTES} to download, {MAX_DEPTH} folders deep
        skills.install.tree | A source, unpacked | {MAX_BYTES}, {MAX_ARCHIVE_MEMBERS} files
        skills.install.downloads | A download | {DOWNLOAD_SECONDS}, {TRIES} tries
        skills.install.fetching | Skills in an install | {MAX_SKILLS}
        skills.install.staging | A review is kept | {KEPT_SECONDS}
        skills.install.registries | A registry's search | {SEARCH_SECONDS}
        skills.vetting.files | Vetting reads | {MAX_FILE_BYTES} a file, {MAX_BYTES_IN_ALL} in all
        skills.vetting.scan | Vetting | {MAX_FINDINGS_A_RULE} findings a rule, {MAX_DECODING_DEPTH} encodings deep
        skills.testing.cases | Cases | {MAX_CASES}
    """,
    "The web and MCP": """
        tools.search.service | A search | {MAX_QUERY_CHARACTERS} characters, {MAX_DOMAINS} domains
        net.search.backends | Its results | {_MOST_RESULTS}
        tools.http.service | `http_request` | {CALL_SECONDS}, {MAX_REPLY_BYTES}
        tools.http.result | A reply that is not saved as a file | {INLINE_BYTES}
        net.fetch | Redirects | {MAX_REDIRECTS}
        net.browser.pool | Browsers | {MAX_BROWSERS}
        net.browser.profile | Tabs | {MAX_TABS}
        tools.browser.browsing | A browser call | {MAX_STEPS} steps, {CALL_SECONDS}
        net.browser.traffic | Waiting for a site | {LOAD_SECONDS}
        net.browser.look | A page | {MAX_HTML_CHARS} characters, {MAX_FRAMES} frames
        net.browser.downloads | A call's downloads | {MAX_FILES}, {MAX_BYTES}, {MAX_SECONDS}
        tools.browser.uploads | An upload | {MAX_FILES} files, {MAX_BYTES}
        tools.browser.visit | With no browser | A page {MAX_FETCHED_PAGE_BYTES}, a file {MAX_FETCHED_BYTES}
        tools.mcp.config | MCP servers | {MAX_SERVERS}
        tools.mcp.connection | A server's tools | {MAX_TOOLS}
        tools.mcp.service | MCP tools sent to a model | {BUDGET_TOOLS}, {BUDGET_BYTES}
        tools.mcp.results | An MCP result | {MAX_INLINE_CHARACTERS} characters, {MAX_FILES} files of {MAX_FILE_BYTES}
        mcp_server.replies | For an MCP host | {MAX_PICTURES} pictures, resources of {MAX_RESOURCE_BYTES}
    """,
    "The server": """
        server.app | A request, but an upload | {MAX_BODY_BYTES}
        server.api.openai | A request to `/v1` | {MAX_REQUEST_BYTES}
        server.api.openai_request | Its messages | {MAX_MESSAGES}
        server.sessions | A sign-in | {SESSION_SECONDS}
        store.sessions | A user's sign-ins | {MOST_FOR_A_USER}
        manage.jobs | Set-ups, tests and downloads | {MOST_RUNNING} at once; {MOST_OF_ONE_USER} of a non-admin
        manage.home.retention | Unsent uploads, empty conversations | {UNSENT_DAYS} days
        manage.home.retention | Files in `runs/` | {RUNS_DAYS} days
        server.rendering.markdown | Formatted characters | {MOST_FORMATTED} of Markdown, {MOST_COLOURED} of code
        server.previews.subject | A previewed document | {MOST_BYTES}
        server.previews.pdf_pages | Its pages | {MOST_PAGES}
        server.previews.sheets | A previewed sheet | {MOST_ROWS} rows, {MOST_COLUMNS} columns, {MOST_CELLS} cells
        server.previews.sheets | What a preview reads of a CSV file | {MOST_CHARACTERS} characters
        server.previews.texts | Previewed text | {MOST_TEXT_BYTES}
        server.previews.artifacts | An HTML preview | {MOST_HOSTS} hosts, {TICKET_SECONDS}
        team.temporal.workflows | A worker is taken for dead after | {HEARTBEAT_TIMEOUT}
        store.shared_files | A shared file's path | {LONGEST_PATH} bytes
    """,
}
SIZES = {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "MB": 10**6, "kB": 1000, "KiB": 1024, "bytes": 1}
TIMES = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


class _Figures(Formatter):
    """A constant's name gives its unit."""

    def get_field(self, field_name, args, kwargs):
        value, name = super().get_field(field_name, args, kwargs)
        if isinstance(value, timedelta):
            return _measured(value.total_seconds(), TIMES), name
        if units := SIZES if "BYTES" in name else TIMES if "SECONDS" in name else None:
            return _measured(value, units), name
        return value if isinstance(value, str) else f"{value:,}", name


def _measured(value: float, units: dict[str, int]) -> str:
    unit = next(unit for unit, size in units.items() if value % size == 0)
    count = int(value // units[unit])
    return f"{count:,} {unit.removesuffix('s') if count == 1 else unit}"


def page() -> Iterator[str]:
    yield HEAD
    for area, lines in LIMITS.items():
        rows = []
        for module, what, template in (one.strip().split(" | ") for one in lines.strip().splitlines()):
            rows.append((what, _Figures().vformat(template, (), vars(import_module(f"skillseam.{module}")))))
        yield f"## {area}"
        yield table(("What", "Limit"), rows)
