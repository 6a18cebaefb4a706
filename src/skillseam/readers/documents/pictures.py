"""Pictures and scanned pages, in a form and size that every model that can see accepts."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.readers import limits
from skillseam.readers.sniff import damaged

_MAX_SIDE = 2000
_MAX_SENT_BYTES = 3 * limits.MB  # Under 5 MB once it is in base64.


def prepare_picture(path: Path, name: str, folder: Path) -> Path:
    """A copy, so that the conversation keeps what the model saw. It is upright and holds no metadata."""
    limits.check_size(name, path.stat().st_size, limits.MAX_PICTURE_BYTES, msg("Save a smaller copy."))
    Image.MAX_IMAGE_PIXELS = None  # Ours is checked instead.
    try:
        with Image.open(path) as picture:
            limits.check_count(name, picture.width * picture.height, limits.MAX_PICTURE_PIXELS, msg("pixels"))
            return _save(ImageOps.exif_transpose(picture), folder, lossless=picture.format not in ("JPEG", "MPO"))
    except UnidentifiedImageError:
        message = msg("{name} is a damaged picture, or of a kind such as HEIC that is not supported.", name)
        raise SkillseamError("attachment", "file_unsupported", message, msg("Save it as PNG or JPEG.")) from None
    except OSError:
        raise damaged(name, msg("the picture is incomplete")) from None


def render_pages(path: Path, name: str, pages: Sequence[int], folder: Path) -> list[Path]:
    from skillseam.readers.documents.pdf import open_pdf

    with open_pdf(path, name) as pdf:
        loaded = (pdf[number - 1] for number in pages)
        drawn = (page.render(scale=_MAX_SIDE / max(page.get_size())).to_pil() for page in loaded)
        return [_save(picture, folder, lossless=False) for picture in drawn]


def _save(picture: Image.Image, folder: Path, lossless: bool) -> Path:
    picture = picture.convert("RGBA")
    picture.thumbnail((_MAX_SIDE, _MAX_SIDE))
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    for suffix in ("png", "jpeg") if lossless else ("jpeg",):
        encoded = io.BytesIO()
        flat.save(encoded, suffix, quality=85)
        if encoded.tell() <= _MAX_SENT_BYTES:
            break
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{hashlib.sha256(encoded.getvalue()).hexdigest()[:24]}.{suffix}"
    target.write_bytes(encoded.getvalue())
    return target
