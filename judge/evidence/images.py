"""Scale down or tile a submission's images, so that they fit the judge's size limits."""

import base64
import io
import math
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

from judge.core.files import Contents, File, Gap, Image
from judge.core.notices import how_judged
from judge.formats.file_text import UnreadableError

if TYPE_CHECKING:
    from PIL.Image import Image as PillowImage

MAX_IMAGES = 20
MAX_TILES = 40
MAX_IMAGES_BASE64 = 20_000_000
MAX_IMAGE_BASE64 = 5_000_000  # the lower of the two providers' limits
MAX_PIXELS = 64_000_000
MOST_TILES_OF_ONE = 12
# A longer image is tiled, since scaling it to fit would make its text unreadable.
TILED_FROM_RATIO = 2.2
# Tiles overlap by this many pixels, so that each line of text is whole in one of them.
OVERLAP = 48
JPEG_QUALITY = 88
PREVIEW_BASE64, PREVIEW_SIDE, PREVIEW_QUALITY = 200_000, 1280, 75

_TOO_MANY = f"past the limit of {MAX_IMAGES} images, {MAX_TILES} tiles or 15 MB of them"
_TOO_LARGE = f"an image over the limit of {MAX_PIXELS // 10**6} million pixels"


def with_images_fitted(contents: Contents, longest_side: int) -> Contents:
    """Scale or tile each image to fit the judge, and turn those that can't be shown into gaps."""
    files, left_out = [], list(contents.left_out)
    images = tiles = size = 0
    for file in contents.files:
        try:
            if file.image:
                images += 1
                if images > MAX_IMAGES:
                    raise UnreadableError(_TOO_MANY)
                image = _fitted(file.image, longest_side)
                tiles, size = tiles + len(image.shown), size + image.shown_size
                if tiles > MAX_TILES or size > MAX_IMAGES_BASE64:
                    raise UnreadableError(_TOO_MANY)
                file = _with_remark(file, image)
            files.append(file)
        except UnreadableError as error:
            reason = str(error)
            left_out.append(
                Gap(
                    file=file.path, reason=reason, bears_on="any", change=file.change, textless=True
                )
            )
    return replace(contents, files=tuple(files), left_out=tuple(left_out))


def preview(image: Image) -> Image | None:
    """Return a copy that is small enough for a report, or None if a large image can't be read."""
    if len(image.base64) <= PREVIEW_BASE64:
        return image
    import PIL.Image

    try:
        picture = _open(image)
        small = _jpeg(_scaled(picture, PREVIEW_SIDE), PREVIEW_QUALITY)
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return None
    return min(image, small, key=lambda one: len(one.base64))


def _open(image: Image) -> "PillowImage":
    import PIL.Image

    with warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning):
        return PIL.Image.open(io.BytesIO(base64.b64decode(image.base64)))


def _with_remark(file: File, image: Image) -> File:
    if not image.tiles:
        return replace(file, image=image)
    how = "scaled down" if len(image.tiles) == 1 else "in tiles"
    return replace(file, image=image).noting(how_judged(f"a large image, shown {how}"))


def _fitted(image: Image, side: int) -> Image:
    """Return the image, with tiles if it is too large to send, or raise `UnreadableError`."""
    import PIL.Image

    is_light = len(image.base64) <= MAX_IMAGE_BASE64
    try:
        picture = _open(image)
    except PIL.Image.DecompressionBombError:
        raise UnreadableError(_TOO_LARGE) from None
    except (OSError, ValueError):
        if is_light:
            # The provider may be able to read an image that Pillow can't.
            return image
        raise UnreadableError("a damaged image") from None
    pixels = picture.width * picture.height
    if is_light and max(picture.size) <= side:
        return replace(image, pixels=pixels)
    if pixels > MAX_PIXELS:
        raise UnreadableError(_TOO_LARGE)
    try:
        tiles = _tiles(_scaled(picture, side), side)
        return replace(image, tiles=tuple(_encoded(tile, image.media_type) for tile in tiles))
    except (OSError, ValueError, SyntaxError):
        raise UnreadableError("a damaged image") from None


def _scaled(picture: "PillowImage", side: int) -> "PillowImage":
    """Scale a picture to fit `side`. A long, narrow one stays large enough to be cut into tiles."""
    import PIL.ImageOps

    short, long = sorted(picture.size)
    scale = min(1, side / long)
    if long > short * TILED_FROM_RATIO:
        scale = min(1, side / short, (MOST_TILES_OF_ONE * (side - OVERLAP) + OVERLAP) / long)
    size = (max(1, int(picture.width * scale)), max(1, int(picture.height * scale)))
    picture.draft(None, size)  # a JPEG can be decoded at a fraction of its size
    if picture.mode.startswith("I"):  # 16 bits of grey, which converting would clip to white
        picture = picture.convert("I").point(lambda value: value / 256).convert("L")
    elif picture.mode not in ("L", "RGB", "RGBA"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    return PIL.ImageOps.exif_transpose(picture.resize(size))


def _tiles(picture: "PillowImage", side: int) -> list["PillowImage"]:
    """Cut a picture along its longer side into overlapping tiles."""
    width, height = picture.size
    step = side - OVERLAP
    starts = [n * step for n in range(max(1, math.ceil((max(width, height) - OVERLAP) / step)))]
    if height >= width:
        return [picture.crop((0, top, width, min(height, top + side))) for top in starts]
    return [picture.crop((left, 0, min(width, left + side), height)) for left in starts]


def _encoded(tile: "PillowImage", media_type: str) -> Image:
    """Encode a tile as PNG, or as JPEG if the original was one or the PNG would be too large."""
    pixels, file = tile.width * tile.height, io.BytesIO()
    if media_type != "image/jpeg":
        tile.save(file, "PNG", compress_level=3)
        if len(data := base64.b64encode(file.getvalue())) <= MAX_IMAGE_BASE64 // 2:
            return Image(media_type="image/png", base64=data.decode(), pixels=pixels)
    return _jpeg(tile, JPEG_QUALITY)


def _jpeg(picture: "PillowImage", quality: int) -> Image:
    import PIL.Image

    opaque, file = PIL.Image.new("RGB", picture.size, "white"), io.BytesIO()
    opaque.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    opaque.save(file, "JPEG", quality=quality)
    data = base64.b64encode(file.getvalue()).decode()
    return Image(media_type="image/jpeg", base64=data, pixels=picture.width * picture.height)
