"""Programs that many skills use: how texts call them, and how to install them."""

import sys

from skillseam.skills.infer.names import words

# Part of the shell, or of any Unix.
EVERYWHERE = words(
    """alias awk base64 basename bash bc bg break builtin cat cd chgrp chmod chown cksum clear cmp column comm command
    continue cp cut date dd declare df diff dirname disown do done du echo egrep elif else env esac eval exec exit
    expand export expr false fg fgrep fi file find fmt fold for function getopts grep groups gunzip gzip hash head help
    hexdump history hostname id if in install jobs join kill less let ln local logout ls man mapfile md5 md5sum mkdir
    mkfifo mktemp more mv nano nice nl nohup nproc od paste pgrep pkill popd printenv printf ps pushd pwd read readarray
    readlink readonly realpath return rev rm rmdir sed select seq set sh sha1sum sha256sum shasum shift shopt shuf sleep
    sort source split stat stty su sudo sync tac tail tar tee test then time timeout top touch tput tr trap true
    truncate tty type typeset ulimit umask unalias uname uniq unset until uptime vi vim wait watch wc whereis which
    while whoami xargs xxd yes pip pip3 open xdg-open start code deactivate systemctl launchctl journalctl crontab"""
)
INSTALLERS = words(
    "brew apt apt-get yum dnf pacman apk zypper snap winget choco scoop port conda mamba nvm rustup pipx"
)
# A guide shows these at work on the user's own project, which says nothing of what the skill needs.
PROJECT_TOOLS = words(
    """git npm pnpm yarn cargo go make cmake mvn gradle gradlew pytest tsc eslint prettier jest vitest ruff mypy black
    poetry bundle rails composer flutter dart swift xcodebuild xcrun adb pod rustc gcc g++ clang javac lsof netstat ss
    ping dig nslookup tree rg"""
)
MAC_ONLY = words("osascript pbcopy pbpaste screencapture sips mdfind mdls afplay xcodebuild xcrun")

# By program: its package for apt and for Homebrew.
_PACKAGES = {
    name: (name, name)
    for name in words(
        "curl wget git jq yq gh ffmpeg pandoc qpdf tmux sox zip unzip rsync ruby perl php make cmake yt-dlp zsh openssl"
    )
} | {
    "python3": ("python3", "python"),
    **dict.fromkeys(("node", "npm", "npx"), ("nodejs npm", "node")),
    "ffprobe": ("ffmpeg", "ffmpeg"),
    **dict.fromkeys(("soffice", "libreoffice"), ("libreoffice", "--cask libreoffice")),
    **dict.fromkeys(("pdftotext", "pdftoppm", "pdfimages", "pdfinfo"), ("poppler-utils", "poppler")),
    **dict.fromkeys(("magick", "convert"), ("imagemagick", "imagemagick")),
    **dict.fromkeys(("pdflatex", "xelatex"), ("texlive-xetex", "--cask mactex")),
    **dict.fromkeys(("chrome", "chromium"), ("chromium", "--cask google-chrome")),
    "tesseract": ("tesseract-ocr", "tesseract"),
    "gs": ("ghostscript", "ghostscript"),
    "dot": ("graphviz", "graphviz"),
    "rg": ("ripgrep", "ripgrep"),
    "sqlite3": ("sqlite3", "sqlite"),
    "psql": ("postgresql-client", "libpq"),
    "mysql": ("default-mysql-client", "mysql-client"),
    "exiftool": ("libimage-exiftool-perl", "exiftool"),
    "pdftk": ("pdftk-java", "pdftk-java"),
    "cwebp": ("webp", "webp"),
    "java": ("default-jre", "openjdk"),
    "go": ("golang", "go"),
    "cargo": ("cargo", "rust"),
    "Rscript": ("r-base", "r"),
    "ssh": ("openssh-client", "openssh"),
    "docker": ("docker.io", "--cask docker"),
}
_ELSEWHERE = {
    **dict.fromkeys(("uv", "uvx"), "pipx install uv"),
    **dict.fromkeys(("bun", "bunx"), "npm install -g bun"),
    **{name: f"npm install -g {name}" for name in ("pnpm", "yarn", "deno")},
    "dotnet": "download https://dotnet.microsoft.com/download",
    "pwsh": "download https://aka.ms/powershell",
    "kubectl": "download https://kubernetes.io/docs/tasks/tools/",
    "aws": "download https://aws.amazon.com/cli/",
    "az": "download https://aka.ms/installazurecli",
    "gcloud": "download https://cloud.google.com/sdk",
    "ollama": "download https://ollama.com/download",
}
KNOWN = frozenset(_PACKAGES.keys() | _ELSEWHERE.keys() | MAC_ONLY)

# As a list of requirements names them. Programs whose names are ordinary words are left out.
IN_PROSE = {name: name for name in KNOWN - words("go make convert dot zip az gs aws cargo npm chromium rg")} | {
    "python": "python3",
    "node.js": "node",
    "nodejs": "node",
    "libreoffice": "soffice",
    "poppler": "pdftotext",
    "imagemagick": "magick",
    "ghostscript": "gs",
    "graphviz": "dot",
    "ripgrep": "rg",
    "powershell": "pwsh",
    "chromium": "chrome",
}
SAME_PROGRAM = {"python": "python3", "py": "python3", "libreoffice": "soffice", "google-chrome": "chrome"}
ALTERNATIVES = {
    "soffice": ("libreoffice",),
    "chrome": ("google-chrome", "chromium", "chromium-browser"),
    "magick": ("convert",),
    "pwsh": ("powershell",),
}


def install_hint(program: str) -> str:
    if program in _PACKAGES:
        apt, brew = _PACKAGES[program]
        return f"brew install {brew}" if sys.platform == "darwin" else f"sudo apt install {apt}"
    return _ELSEWHERE.get(program, "")
