"""How the user would install a program. We only ever suggest it."""

import shutil
import sys

from skillseam.protocol.messages import msg

# Programs, then their package for apt, dnf and brew.
_TABLE = """
soffice libreoffice | libreoffice | libreoffice | --cask libreoffice
pdftotext pdftoppm pdfinfo pdfimages pdftocairo | poppler-utils | poppler-utils | poppler
tesseract | tesseract-ocr | tesseract | tesseract
ffmpeg ffprobe | ffmpeg | ffmpeg-free | ffmpeg
convert magick identify mogrify | imagemagick | ImageMagick | imagemagick
node nodejs npm npx | nodejs npm | nodejs npm | node
dot neato | graphviz | graphviz | graphviz
gs | ghostscript | ghostscript | ghostscript
pdflatex latex bibtex | texlive-latex-extra | texlive-latex | --cask mactex-no-gui
xelatex | texlive-xetex | texlive-xetex | --cask mactex-no-gui
rg | ripgrep | ripgrep | ripgrep
java | default-jre | java-latest-openjdk | openjdk
gcc cc g++ make | build-essential | gcc-c++ make | gcc make
go | golang | golang | go
cargo rustc | cargo | cargo | rust
Rscript | r-base | R | r
sqlite3 | sqlite3 | sqlite | sqlite
exiftool | libimage-exiftool-perl | perl-Image-ExifTool | exiftool
xmllint | libxml2-utils | libxml2 | libxml2
rsvg-convert | librsvg2-bin | librsvg2-tools | librsvg
chromium | chromium | chromium | --cask chromium
inkscape | inkscape | inkscape | --cask inkscape
chrome | chromium | chromium | --cask google-chrome
psql | postgresql-client | postgresql | libpq
mysql | default-mysql-client | mysql | mysql-client
python3 | python3 | python3 | python
pdftk | pdftk-java | pdftk-java | pdftk-java
cwebp | webp | libwebp-tools | webp
ssh | openssh-client | openssh-clients | openssh
docker | docker.io | moby-engine | --cask docker
"""
_SAME_EVERYWHERE = """
bc cmake curl gh git gnuplot jq openssl pandoc perl php qpdf rsync ruby sox tmux tree unzip wget yq yt-dlp zip zsh
"""
_MANAGERS = {"apt-get": "sudo apt-get install", "dnf": "sudo dnf install", "brew": "brew install"}

_PACKAGES = {program: (program,) * len(_MANAGERS) for program in _SAME_EVERYWHERE.split()} | {
    program: tuple(packages)
    for programs, *packages in (line.split(" | ") for line in _TABLE.strip().splitlines())
    for program in programs.split()
}
# These are also the names of Python packages, which a skill may list.
SYSTEM_PROGRAMS = frozenset(_PACKAGES) - {"yq", "yt-dlp"}


def usual_install(program: str) -> str:
    """By the platform alone, for advice that is cached. Empty for a program that is not in the table."""
    if program not in _PACKAGES:
        return ""
    apt, _, brew = _PACKAGES[program]
    return f"brew install {brew}" if sys.platform == "darwin" else f"sudo apt install {apt}"


def program_fix(program: str, stated: str = "") -> str:
    """`stated` is the skill's own suggestion, which may be for another system than this."""
    for index, (manager, command) in enumerate(_MANAGERS.items()):
        if program in _PACKAGES and (shutil.which(manager) or (manager, sys.platform) == ("brew", "darwin")):
            return msg("Run `{command} {packages}` in your own terminal.", command, _PACKAGES[program][index])
    suggestion = msg(" The skill suggests `{stated}`.", stated) if stated else ""
    return msg("Install {program} on this machine, in a folder on your PATH.{suggestion}", program, suggestion)
