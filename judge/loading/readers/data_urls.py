"""Pictures that a page or a notebook holds as base64, in which a judge can read nothing."""

import base64
import re

from judge.loading.readers.reading import Draft

_DATA_URL = re.compile(r"data:image/[\w.+-]{1,20};base64,([A-Za-z0-9+/=]{200,})")
_PHOTO_URL = re.compile(r"(data:image/(?:png|jpe?g|gif|webp);base64,)([A-Za-z0-9+/=]{2000,})")
_CHARACTERS_KEPT = 120


def without_data_urls(text: str, draft: Draft) -> str:
    return _DATA_URL.sub(lambda found: picture_from(found[1], draft), text)


def with_long_data_urls_cut(page: str, draft: Draft) -> str:
    """Each keeps its start, which shows a judge or a check that the picture is embedded."""
    return _PHOTO_URL.sub(
        lambda found: f"{found[1]}{found[2][:_CHARACTERS_KEPT]}...{picture_from(found[2], draft)}",
        page,
    )


def picture_from(encoded: str, draft: Draft) -> str:
    try:
        return draft.picture(base64.b64decode(encoded))
    except ValueError:
        return draft.missing("a damaged picture", textless=True)
