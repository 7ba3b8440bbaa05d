"""Token estimates, for what no usage figure measures. Light enough for hooks to import."""

import binascii

from ctxtoll.core.prices import plain_model

TOKENS_PER_SIGNATURE_CHAR = 0.28
_PIXELS_PER_TOKEN = 750
_HEADER_CHARS = 1 << 17  # A JPEG gives its size only after its metadata.
_PDF_PAGE_TOKENS = 2000
_PDF_PAGE_CHARS = 60_000
_newer_models: dict[str, bool] = {}


def _is_newer(model: str) -> bool:
    """Opus 4.7 brought a finer tokenizer and larger images. A model of no known version counts as new."""
    if model not in _newer_models:
        version = [int(part) for part in plain_model(model).split("-") if part.isdecimal() and len(part) < 3]
        _newer_models[model] = not version or version >= [4, 7]
    return _newer_models[model]


def chars_per_token(model: str = "") -> float:
    return 2.2 if _is_newer(model) else 2.8


def text_tokens(chars: float, model: str = "") -> float:
    return chars / chars_per_token(model)


def thinking_tokens(text_chars: int, signature_chars: int, model: str = "") -> float:
    """The text may be a summary or empty, while the signature encrypts all of the thinking."""
    return max(text_tokens(text_chars, model), signature_chars * TOKENS_PER_SIGNATURE_CHAR)


def image_tokens(base64: str = "", model: str = "") -> float:
    """By the image's pixels, as the API scales them down. An image of unknown size counts as a usual screenshot."""
    longest_edge, most_tokens = (2576, 4784) if _is_newer(model) else (1568, 1600)
    width, height = _dimensions(base64)
    if not (width and height):
        return 1600
    scale = min(1, longest_edge / max(width, height))
    return min(most_tokens, max(1, width * height * scale**2 / _PIXELS_PER_TOKEN))


def document_tokens(base64_chars: int) -> float:
    """A PDF is billed by the page, and its size is only a rough guide to how many it has."""
    return _PDF_PAGE_TOKENS * min(100, max(1, base64_chars / _PDF_PAGE_CHARS))


def _dimensions(base64: str) -> tuple[int, int]:
    try:
        head = binascii.a2b_base64(base64[: _HEADER_CHARS if base64.startswith("/9j/") else 40])
    except ValueError:
        return 0, 0
    number = int.from_bytes
    if head.startswith(b"\x89PNG"):
        return number(head[16:20]), number(head[20:24])
    if head.startswith(b"GIF8"):
        return number(head[6:8], "little"), number(head[8:10], "little")
    at = 2
    while head.startswith(b"\xff\xd8") and len(segment := head[at : at + 9]) == 9 and segment[0] == 0xFF:
        if 0xC0 <= segment[1] <= 0xC2:  # The start of a frame.
            return number(segment[7:9]), number(segment[5:7])
        at += 2 + number(segment[2:4])
    return 0, 0
