"""The text of a file that a user saved."""

from surrogate.errors import InputError


def text_of(data: bytes, place: str, way_out: str) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or what Excel and Notepad write in the West."""
    from bs4.dammit import UnicodeDammit

    if not data:
        return ""  # UnicodeDammit would log that it could not be decoded
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{place} is not text. {way_out}")
    return text
