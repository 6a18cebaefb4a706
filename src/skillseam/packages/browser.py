"""Leads Playwright and Puppeteer to the Chromium that is there, so that neither downloads one of its own."""

import json
import os
import shutil
from pathlib import Path

from skillseam.protocol.capability import Need

CHROMIUM = Need(kind="program", name="chromium", alternatives=("google-chrome", "google-chrome-stable", "chrome"))
_APPLICATIONS = [f"/Applications/{name}.app/Contents/MacOS/{name}" for name in ("Google Chrome", "Chromium")]

# Chromium's own sandbox cannot start inside ours. Each call that it made to its maker would be a question to the user,
# so those go nowhere: it never dials port 1, and the hosts that serve it alone get neither the proxy nor an address.
# A `--disable-features` would not do, since a caller's own replaces it.
# Scripts put `file://` before whatever path they are given, and a relative one would be taken for a host.
_OWN_HOSTS = ("clients2.google.com", "optimizationguide-pa.googleapis.com", "safebrowsing.googleapis.com")
_LAUNCHER = f"""\
#!/bin/sh
export no_proxy="${{no_proxy:+$no_proxy,}}{",".join(_OWN_HOSTS)}"
for word; do
  shift
  case $word in file://[!/]*) [ -e "${{word#file://}}" ] && word=$PWD/${{word#file://}} ;; esac
  set -- "$@" "$word"
done
exec "$SKILL_CHROMIUM" --no-sandbox --disable-dev-shm-usage --disable-background-networking --disable-sync \\
  --component-updater=url-source=about:blank --autofill-server-url=about:blank --gcm-checkin-url=about:blank \\
  --gaia-url=http://localhost:1 --host-resolver-rules="{",".join(f"MAP {host} ~NOTFOUND" for host in _OWN_HOSTS)}" "$@"
"""
# Playwright's driver is Node in Python too. Where it looks differs with each release, so the link is made as it looks.
_STARTUP = """\
const fs = require("node:fs"), path = require("node:path");
const [, script = "", verb = "", ...rest] = process.argv;
const others = rest.filter((word) => !/^(-|chrom)/.test(word));
if (/playwright(\\b.*[/]cli\\.js)?$/.test(script) && /^install(-deps)?$/.test(verb) && !others.length) {
  console.log(`Installed: chromium (${process.env.SKILL_CHROMIUM})`);
  process.exit(0);
}
const accessSync = fs.accessSync;
const browser = /[/]chromium[a-z_]*-\\d+[/]chrome-.*[/](chrom[\\w-]+|headless_shell|Google Chrome[\\w ]*)$/i;
fs.accessSync = function (file, ...more) {
  if (browser.test(file) && !fs.existsSync(file)) {
    try {
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.rmSync(file, { force: true });
      fs.symlinkSync(path.join(__dirname, "chromium"), file);
    } catch {}
  }
  return accessSync.call(this, file, ...more);
};
"""
BROWSER_NAMES = (*CHROMIUM.names, "chromium-browser")
TOOLKIT_FILES = {"browser/chromium": _LAUNCHER, "browser/startup.cjs": _STARTUP}
TOOLKIT_FILES |= {f"browser/names/{name}": _LAUNCHER for name in BROWSER_NAMES}


def find_chromium(search_path: str) -> str | None:
    found = (shutil.which(name, path=search_path) for name in (*CHROMIUM.names, *_APPLICATIONS))
    # A snap cannot start in the sandbox.
    return next((path for path in found if path and Path(os.path.realpath(path)).name != "snap"), None)


def browser_named(program: str, search_path: str, toolkit: Path) -> Path | None:
    """Each system has its own name for the browser, and a skill knows only its author's."""
    is_here = program in BROWSER_NAMES and find_chromium(search_path)
    return toolkit / "browser" / "names" / program if is_here else None


def with_browser(variables: dict[str, str], toolkit: Path) -> dict[str, str]:
    if not (chromium := find_chromium(variables["PATH"])):
        return variables
    startup = json.dumps(str(toolkit / "browser" / "startup.cjs"), ensure_ascii=False)
    stand_ins, *rest = variables["PATH"].split(os.pathsep)
    path = os.pathsep.join([stand_ins, str(toolkit / "browser" / "names"), *rest])
    return variables | {
        "PATH": path,
        "SKILL_LOGIN_PATH": path,
        "SKILL_CHROMIUM": chromium,
        "PUPPETEER_EXECUTABLE_PATH": str(toolkit / "browser" / "chromium"),
        "PUPPETEER_SKIP_DOWNLOAD": "1",
        "NODE_OPTIONS": f"{variables.get('NODE_OPTIONS', '')} --require {startup}".strip(),
    }
