"""Has LibreOffice, where it is installed, compute the formulas that a script wrote with no values."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

SECONDS = 120
_USUAL_PLACES = ("/Applications/LibreOffice.app/Contents/MacOS", r"C:\Program Files\LibreOffice\program")
_SETTINGS = {
    ("Common/Security/Scripting", "DisableMacrosExecution"): "true",
    ("Common/Security/Scripting", "MacroSecurityLevel"): "3",
    ("Common/Security/Scripting", "DisableActiveContent"): "true",
    ("Common/Security/Scripting", "BlockUntrustedRefererLinks"): "true",
    ("Calc/Content/Update", "Link"): "1",  # Never.
    ("Calc/Formula/Load", "OOXMLRecalcMode"): "0",  # Always.
    ("Calc/Formula/Load", "ODFRecalcMode"): "0",
}


def find_libreoffice() -> str | None:
    path = os.pathsep.join([os.environ.get("PATH", ""), *_USUAL_PLACES])
    return shutil.which("soffice", path=path) or shutil.which("libreoffice", path=path)


def recalculate(path: Path, kind: str, scratch: Path) -> Path | None:
    """A computed copy as xlsx, made under a fresh profile with macros and links off; None if that fails."""
    program = find_libreoffice()
    if program is None:
        return None
    profile = scratch / "office"
    (profile / "user").mkdir(parents=True)
    items = "".join(
        f'<item oor:path="/org.openoffice.Office.{group}"><prop oor:name="{name}"><value>{value}</value></prop></item>'
        for (group, name), value in _SETTINGS.items()
    )
    settings = f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>'
    (profile / "user" / "registrymodifications.xcu").write_text(settings, encoding="ascii")
    copy = shutil.copyfile(path, scratch / f"written.{kind}")
    options = ["--headless", "--norestore", "--convert-to", "xlsx", "--outdir", str(scratch / "computed")]
    variables = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    # The timeout ends only the launcher. A limit on CPU time reaches the process that it starts.
    limited = ["/bin/sh", "-c", f'ulimit -t {SECONDS}; exec "$@"', "sh"] if os.name == "posix" else []
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        subprocess.run(
            [*limited, program, f"-env:UserInstallation={profile.as_uri()}", *options, str(copy)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=variables | {"HOME": str(profile), "TMPDIR": str(scratch), "LC_ALL": "C.UTF-8"},
            timeout=SECONDS,
        )
    computed = scratch / "computed" / "written.xlsx"
    return computed if computed.exists() else None
