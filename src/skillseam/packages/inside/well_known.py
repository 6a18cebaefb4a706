"""Well-known programs, and the packages that hold them. No other program's package is ever worked out from its name."""

from fnmatch import fnmatchcase
from typing import NamedTuple

# Programs, then their package on conda-forge, and for apt, dnf and brew. `-` is none, and `=` the first program's name.
# The names after a package are others that an install line may ask for instead.
_TABLE = """
soffice libreoffice | - | libreoffice libreoffice-* | libreoffice | libreoffice
pdftotext pdftoppm pdfinfo pdfimages pdftocairo pdfunite pdfseparate pdffonts pdftohtml pdftops pdfdetach \
| poppler | poppler-utils | poppler-utils | poppler
tesseract | = | tesseract-ocr tesseract-ocr-* | = | tesseract tesseract-lang
ffmpeg ffprobe | = | = | ffmpeg-free ffmpeg | =
convert magick identify mogrify montage composite | imagemagick | imagemagick | ImageMagick | imagemagick
node npm npx | nodejs | nodejs npm | nodejs npm | node
bun bunx | = | - | - | bun oven-sh/bun/bun
deno | = | - | - | =
pnpm | = | - | = | =
yarn | = | - | yarnpkg | =
go gofmt | = | golang golang-go | golang | =
python3 | - | python3 python3-pip python3-venv | python3 python3-pip | python
dot neato circo fdp sfdp twopi | graphviz | graphviz | graphviz | graphviz
gs ps2pdf | ghostscript | ghostscript | ghostscript | ghostscript
pdflatex latex bibtex | - | texlive-latex-extra | texlive-latex | mactex-no-gui
xelatex | - | texlive-xetex | texlive-xetex | mactex-no-gui
docker | - | !docker.io | moby-engine | =
chromium chrome google-chrome | - | chromium chromium-browser | = | chromium google-chrome
rg | ripgrep | ripgrep | ripgrep | ripgrep
fd | fd-find | !fd-find | fd-find | =
java javac | openjdk | default-jre default-jdk openjdk-* | java-latest-openjdk | openjdk
gcc cc g++ c++ | cxx-compiler | !build-essential gcc g++ | gcc-c++ gcc | =
cargo rustc | rust | !cargo rustc | = | rust
Rscript R | r-base | !r-base | R | r
sqlite3 | sqlite | = | sqlite | sqlite
exiftool | = | libimage-exiftool-perl | perl-Image-ExifTool | =
xmllint | libxml2 | libxml2-utils | libxml2 | libxml2
rsvg-convert | librsvg | librsvg2-bin | librsvg2-tools | librsvg
psql pg_dump | postgresql | !postgresql-client | postgresql | libpq
mysql | mysql-client | default-mysql-client | = | mysql-client
pdftk | - | pdftk-java pdftk | pdftk-java | pdftk-java
cwebp dwebp | libwebp | webp | libwebp-tools | webp
ssh scp | openssh | openssh-client | openssh-clients | openssh
7z | p7zip | p7zip-full | p7zip | p7zip
octave | = | = | = | =
xvfb-run Xvfb | - | xvfb | xorg-x11-server-Xvfb | -
openscad | - | = | = | =
inkscape | - | = | = | =
wkhtmltopdf | = | = | = | -
espeak-ng | - | = | = | =
tshark | - | = | wireshark-cli | wireshark
typst | = | - | - | =
tectonic | = | - | - | =
yq | go-yq | - | = | =
mutool | - | mupdf-tools | mupdf | mupdf-tools
xsltproc | libxslt | = | libxslt | libxslt
zbarimg | - | zbar-tools | zbar | zbar
gm | graphicsmagick | graphicsmagick | GraphicsMagick | graphicsmagick
heif-convert | - | libheif-examples | libheif-tools | libheif
avifenc | - | libavif-bin | libavif-tools | libavif
mkvmerge mkvextract | - | mkvtoolnix | mkvtoolnix | mkvtoolnix
opusenc opusdec | - | opus-tools | opus-tools | opus-tools
uuidgen | - | uuid-runtime | util-linux | -
dig nslookup | - | bind9-dnsutils dnsutils | bind-utils | bind
envsubst | gettext | gettext-base | gettext | gettext
hexdump column | - | bsdextrautils | util-linux | -
xz | = | xz-utils | = | =
gpg | gnupg | gnupg | gnupg2 | gnupg
mlr | miller | miller | miller | miller
ctags | - | universal-ctags | = | universal-ctags
ninja | = | ninja-build | ninja-build | =
protoc | libprotobuf | protobuf-compiler | protobuf-compiler | protobuf
mvn | maven | !maven | maven | maven
dotnet | dotnet-sdk | - | - | =
pwsh | powershell | - | - | powershell
kubectl | kubernetes-client | - | kubernetes-client | kubernetes-cli
helm | kubernetes-helm | - | = | =
aws | awscli | !awscli | awscli2 | awscli
terraform | = | - | - | =
quarto | = | - | - | =
actionlint | = | - | - | =
shfmt | go-shfmt | = | = | =
ogr2ogr ogrinfo gdalinfo gdalwarp gdal_translate | gdal | gdal-bin | gdal | gdal
obabel | openbabel | openbabel | openbabel | open-babel
glpsol | glpk | glpk-utils | glpk-utils | glpk
blastn blastp makeblastdb | - | ncbi-blast+ | - | blast
lualatex | - | texlive-luatex | texlive-luatex | mactex-no-gui
ebook-convert | - | !calibre | calibre | calibre
erl erlc escript | erlang | !erlang | erlang | erlang
redis-server redis-cli | = | = | redis | redis
duckdb | duckdb-cli | - | - | =
vhs | = | - | = | =
d2 | = | - | - | =
ast-grep | = | - | - | =
trivy | = | - | - | =
tokei | = | - | = | =
"""
_SAME_EVERYWHERE = """
asciinema bc bzip2 clang cmake cppcheck curl doxygen elixir file fluidsynth fzf gawk gdb gh gifsicle git git-lfs gmsh
gnuplot hugo hyperfine jq lame mafft make mediainfo mkcert nginx openssl optipng pandoc perl php plantuml pngquant
potrace qpdf rclone rsync ruby shellcheck socat sox tmux tree unzip valgrind wget yt-dlp zip zsh zstd
"""
_SAME_BUT_FOR_CONDA = """
antiword bcftools bedtools catdoc cloc dos2unix espeak figlet flac fontforge git-filter-repo jpegoptim lynx ngspice
pdf2svg pdfgrep qrencode samtools unar units unrtf w3m whois xmlstarlet xxd
"""
_ON_PYPI = """
bandit cairosvg codespell docling edge-tts gdown img2pdf jupytext markitdown mkdocs ocrmypdf pdf2docx pip-audit semgrep
sqlfluff trafilatura weasyprint yamllint
"""
ALSO_IN_LIBRARIES = ("bun", "deno", "pnpm", "yarn", "yq", "yt-dlp")
"""PyPI or npm has these programs too, under the same names."""
FROM_LIBRARIES = {
    **{name: f"pypi:{name}" for name in _ON_PYPI.split()},
    **dict.fromkeys(("csvcut", "csvgrep", "csvjson", "csvlook", "csvsql", "csvstat", "in2csv"), "pypi:csvkit"),
    **{name: f"npm:{name}" for name in ("md-to-pdf", "mjml", "prettier", "repomix", "svgo", "tsx")},
    **{name: f"npm:{name}-cli" for name in ("markdownlint", "markmap")},
    "bun": "npm:bun",  # conda-forge's is older, and gives up where it cannot list every folder above its own.
    "marp": "npm:@marp-team/marp-cli",
    "mmdc": "npm:@mermaid-js/mermaid-cli",
}
"""Programs whose makers publish them on PyPI or npm."""
PREFERRED_ON_CONDA = (
    "ffmpeg<9",  # That series has dropped options that skills use, and the one before still gets fixes.
    "sqlite>=3.40",  # An older one overwrites the library of `libsqlite` with its own.
)
_ADVICE_ONLY = "!"
"""Before a Debian package that works only when root sets it up."""


class Program(NamedTuple):
    names: tuple[str, ...]
    conda: tuple[str, ...]
    apt: tuple[str, ...]
    dnf: tuple[str, ...]
    brew: tuple[str, ...]

    @property
    def targets(self) -> tuple[str, ...]:
        """The packages that we can install for it, the best first."""
        from_debian = [f"deb:{name}" for name in self.apt[:1] if not name.startswith(_ADVICE_ONLY)]
        from_makers = [FROM_LIBRARIES[name] for name in self.names[:1] if name in FROM_LIBRARIES]
        return *from_makers, *(f"conda:{name}" for name in self.conda[:1]), *from_debian

    def packages(self, manager: str) -> list[str]:
        return [name.removeprefix(_ADVICE_ONLY) for name in getattr(self, manager)]


def _row(line: str) -> Program:
    names, *columns = (tuple(column.split()) for column in line.split("|"))
    return Program(
        names, *(names[:1] if column == ("=",) else () if column == ("-",) else column for column in columns)
    )


_ROWS = [
    *map(_row, _TABLE.strip().splitlines()),
    *(_row(f"{name}|=|=|=|=") for name in _SAME_EVERYWHERE.split()),
    *(_row(f"{name}|-|=|=|=") for name in _SAME_BUT_FOR_CONDA.split()),
]
WELL_KNOWN = {name: row for row in _ROWS for name in row.names}


def program_in(manager: str, package: str) -> Program | None:
    """By what `apt`, `dnf` or `brew` calls its package."""
    return next((row for row in _ROWS if any(fnmatchcase(package, name) for name in row.packages(manager))), None)
