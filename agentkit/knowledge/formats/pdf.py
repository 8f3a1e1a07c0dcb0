"""The text of a PDF, through PDFium."""

import threading
from collections import defaultdict
from contextlib import closing
from typing import Any

from agentkit.errors import MissingExtraError
from agentkit.knowledge.formats.input import Input
from agentkit.knowledge.formats.markup import not_headings

PAGE_BREAK = "\n\f\n"

_PDFIUM = threading.Lock()  # PDFium is not thread-safe, even across documents.
# PDFium marks a hyphen at the end of a line with one of these, and has already joined the lines.
_HYPHENS = dict.fromkeys(map(ord, "\x02\ufffe"))


def extract(given: Input) -> tuple[str, str]:
    """Give the title and the text. Pages are parted by a form feed, and bookmarked lines are headings."""
    try:
        import pypdfium2 as pdfium
    except ImportError as error:
        raise MissingExtraError(f"Reading {given.name}", "pdf") from error
    try:
        with _PDFIUM, given.open() as file, closing(pdfium.PdfDocument(file)) as document:
            title, headings = document.get_metadata_value("Title"), _headings(document)
            pages = [_page(document, number, headings[number]) for number in range(len(document))]
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise given.error("is encrypted. Save a copy without the password.") from error
        raise given.error("is damaged or not a PDF.") from error
    blank = [str(number) for number, page in enumerate(pages, 1) if not page]
    if len(blank) == len(pages):
        raise given.error("holds no text. If it is a scan, run OCR on it first.")
    if blank:
        listed = ", ".join(blank[:10]) + (f" and {len(blank) - 10:,} more" if len(blank) > 10 else "")
        given.notes.append(f"{given.name}: no text on page {listed}. A scanned page needs OCR.")
    # A lone page ends with a break, which is how its passages come to have a page number.
    return title, PAGE_BREAK.join(pages if len(pages) > 1 else [*pages, ""])


def _headings(document: Any) -> defaultdict[int, dict[str, int]]:
    """Give each page's bookmarks, with their levels."""
    found: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for bookmark in document.get_toc():
        if destination := bookmark.get_dest():
            found[destination.get_index()][_key(bookmark.get_title())] = min(bookmark.level + 1, 6)
    return found


def _page(document: Any, number: int, headings: dict[str, int]) -> str:
    with closing(document[number]) as page, closing(page.get_textpage()) as text:
        lines = [
            not_headings(line.rstrip()) for line in text.get_text_range().translate(_HYPHENS).splitlines()
        ]
    for at, line in enumerate(lines):
        if (key := _key(line)) and (level := headings.pop(key, None)):
            lines[at] = f"\n{'#' * level} {line}\n"
    return "\n".join(lines).lstrip("\n").rstrip()


def _key(heading: str) -> str:
    """Keep the letters only, since a bookmark often lacks its section's number."""
    return "".join(filter(str.isalpha, heading.casefold()))
