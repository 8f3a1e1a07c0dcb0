import io
import sys
import zipfile

import pytest

from agentkit.errors import InputError, MissingExtraError
from agentkit.knowledge.formats import documents
from agentkit.knowledge.formats.input import Input


@pytest.fixture
def read(tmp_path):
    def document(name, content):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (found,) = documents.read(Input(name, path))
        return found

    return document


def pdf(*pages, bookmark="", trailer=""):
    """Make a PDF whose pages hold these lines. PDFium rebuilds the table of offsets."""
    kids = " ".join(f"{10 + 2 * number} 0 R" for number in range(len(pages)))
    objects = {
        1: f"<</Type/Catalog/Pages 2 0 R{'/Outlines 4 0 R' if bookmark else ''}>>",
        2: f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        3: "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        4: "<</First 5 0 R/Last 5 0 R>>",
        5: f"<</Title({bookmark})/Parent 4 0 R/Dest[10 0 R/Fit]>>",
        6: f"<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>",
    }
    for number, lines in enumerate(pages):
        drawn = "BT /F 12 Tf 20 TL 50 700 Td " + " ".join(f"({line}) '" for line in lines) + " ET"
        objects[10 + 2 * number] = (
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            f"/Contents {11 + 2 * number} 0 R>>"
        )
        objects[11 + 2 * number] = f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream"
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in objects.items())
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF\n".encode()


def docx(body):
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", f"<w:document {namespace}><w:body>{body}</w:body></w:document>")
    return data.getvalue()


def paragraph(text, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'


def test_a_folder_of_documents_is_searchable(kb, tmp_path):
    (tmp_path / "help").mkdir()
    (tmp_path / "help/refunds.md").write_text("# Refunds\n\nTickets are refunded within a week.")
    (tmp_path / "parking.html").write_text("<p>Parking is free on Sundays.")
    (tmp_path / "pets.pdf").write_bytes(pdf(["Guide dogs are welcome."]))
    (tmp_path / "food.docx").write_bytes(docx(paragraph("Popcorn is vegan.")))
    (tmp_path / "blank.md").write_text("\n")
    report = kb.add(tmp_path)
    assert (report.documents, report.notes) == (4, ["blank.md: holds no text."])
    for word, document in {
        "refunded": "help/refunds.md",
        "parking": "parking.html",
        "dogs": "pets.pdf",
        "popcorn": "food.docx",
    }.items():
        assert kb.retrieve(word).passages[0].document == document


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("\n# Learning C#\nText", "Learning C#"),
        ("Refunds\n=======\nText", "Refunds"),
        ('---\ntitle: "Refunds"\n---\n# Other\nText', "Refunds"),
        ("---\nlayout: page\n---\n# Refunds\nText", "Refunds"),
        ("=======\nRefunds\n=======\nText", "Refunds"),
        ("Text\n```\n# a comment\n```", "notes"),
    ],
)
def test_markdown_title(read, text, title):
    assert (read("notes.md", text).title, read("notes.md", text).text) == (title, text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_saved_on_windows_reads_the_same(read, encoding):
    assert read("a.md", "# Café\r\n\r\nDéjà vu.".encode(encoding)) == read("a.md", "# Café\n\nDéjà vu.")


@pytest.mark.parametrize(
    ("head", "text", "encoding"),
    [
        ('<meta charset="windows-1251">', "Возврат денег", "cp1251"),
        ("<meta http-equiv=Content-Type content='text/html; charset=Shift_JIS'>", "返金は①五日", "cp932"),
        ('<?xml version="1.0" encoding="koi8-r"?>', "Возврат", "koi8-r"),
        ('<meta charset="iso-8859-1">', "“Größe”", "cp1252"),
        ('<meta charset="windows-1251">', "Возврат денег", "utf-8"),
        ('<meta charset="utf-8">', "Größe", "utf-16"),
        ('<meta charset="no-such">', "Größe", "cp1252"),
        ("<!doctype html>", "Größe", "cp1252"),
    ],
)
def test_a_page_is_read_in_its_declared_charset_if_its_bytes_agree(read, head, text, encoding):
    assert read("page.html", f"{head}<p>{text}".encode(encoding)).text == text


def test_html_keeps_what_a_reader_sees(read):
    found = read(
        "a.html",
        """<title>Help &amp; more</title><style>p {}</style><nav>Home</nav><script>track()</script>
        <h2>Re<b>funds</b></h2><!-- draft --><p>Within
        a week.<br>No fee.<p hidden>Old<ul><li><p>Card<li>Cash</ul><pre># run\n  refund</pre>""",
    )
    assert found.title == "Help & more"
    assert (
        found.text == "## Refunds\n\nWithin a week.\nNo fee.\n\n- Card\n\n- Cash\n\n```\n# run\n  refund\n```"
    )


LINKS = '<a href="a.html">Back</a> <a href="b.html">On</a>'


@pytest.mark.parametrize(
    "clutter",
    [
        '<div role="navigation"><h3>Go to</h3>Home</div>',
        f'<div class="site-navbar"><table><tr><th>Part II. Tickets<td>{LINKS}</table></div>',
        f'<dl id="TOC"><dt>{LINKS}</dl>',
        '<ul><li><a href="#a">Fees</a><ul><li><a href="#b">Cards</a></ul><li><a href="#c">Cash</a></ul>',
    ],
)
def test_navigation_and_permalinks_are_dropped(read, clutter):
    page = f'{clutter}<h1>Refunds<a href="#top">¶</a></h1>Within a week.{clutter}'
    assert read("a.html", page).text == "# Refunds\n\nWithin a week."


@pytest.mark.parametrize(
    "content",
    [
        f'<div class="with-nav"><p>Soup is served daily. {LINKS}</div>',
        f'<div class="naval stock">Soup {LINKS}</div>',
        "<ul>" + '<li><a href="soup.html">Soup</a>' * 5 + "</ul>",
        "<ul>" + '<li>Soup <a href="#note">1</a>' * 5 + "</ul>",
        "<main>Loading</main><div>Soup is served daily</div>",
        "<dl>Soup<dt>Price<dd>5</dl>",
    ],
)
def test_content_that_resembles_navigation_is_kept(read, content):
    assert "Soup" in read("a.html", content).text


def test_only_the_main_part_of_a_page_is_read(read):
    assert read("a.html", "<p>Log in<main>Refunds take a week.</main><p>© Us").text == "Refunds take a week."


def test_a_defined_term_heads_its_definition(kb, tmp_path):
    more = "<p>" + " ".join(f"It may be set {n} times a day." for n in range(40))
    (tmp_path / "a.html").write_text(
        f"<h2>Options</h2><dl><dt>-r<dt>--retry<dd><pre># once\n```\n# twice</pre>{more} Alpha"
        f"<dl><dt>limit<dd>{more} Beta</dl>{more} Gamma</dl><p># of tries{more} Delta"
    )
    kb.add(tmp_path / "a.html")
    assert [kb.retrieve(word).passages[0].headings for word in ("alpha", "beta", "gamma", "delta")] == [
        ("-r, --retry",),
        ("-r, --retry", "limit"),
        ("-r, --retry",),
        (),
    ]


def test_table_cells_name_their_columns_across_merged_cells(read):
    table = """<table><tr><th rowspan=2>Plan<th colspan=2>Price<tr><th>Month<th>Year
        <tr><td rowspan=2>Basic<td>5<td>50<tr><td><td>45</table>"""
    assert (
        read("a.html", table).text
        == "Plan: Basic; Price Month: 5; Price Year: 50\nPlan: Basic; Price Year: 45"
    )


def test_a_table_used_for_layout_keeps_its_headings(read):
    assert (
        read("a.html", "<table><tr><td><h1>News</h1>Open<td>Daily</table>").text == "# News\n\nOpen\n\nDaily"
    )


def test_sloppy_html_may_nest_deeply(read):
    assert read("a.html", "<font>" * 3000 + "Still here").text == "Still here"


def test_word_headings_and_tables(read):
    rows = "".join(
        "<w:tr>" + "".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) + "</w:tr>"
        for row in (("Plan", "Price"), ("Basic", "5"))
    )
    found = read("a.docx", docx(paragraph("Prices", "Heading1") + f"<w:tbl>{rows}</w:tbl>"))
    assert (found.title, found.text) == ("Prices", "# Prices\n\nPlan | Price\nBasic | 5")


def test_pdf_pages_and_bookmarked_headings(read):
    found = read("a.pdf", pdf(["1 Refunds", "Within a week."], ["No fee."], bookmark="Refunds"))
    assert found.text == "# 1 Refunds\n\nWithin a week.\n\f\nNo fee."


def test_pdf_passages_know_their_page(kb, tmp_path):
    (tmp_path / "a.pdf").write_bytes(
        pdf(["1 Refunds", "Cards"], [], ["# a comment", "Cash"], bookmark="Refunds")
    )
    (tmp_path / "b.pdf").write_bytes(pdf(["Cheques"]))
    kb.add(tmp_path)
    found = [kb.retrieve(word).passages[0] for word in ("cards", "cash", "cheques")]
    assert [(passage.page, passage.headings) for passage in found] == [(1, ()), (3, ()), (1, ())]


def test_a_scan_in_a_folder_is_reported_and_the_rest_is_read(kb, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(pdf([]))
    (tmp_path / "text.pdf").write_bytes(pdf(["Cash"]))
    with pytest.raises(InputError, match=r"scan\.pdf: holds no text.*OCR"):
        kb.add(tmp_path)
    assert kb.retrieve("cash").passages


def test_a_huge_file_is_refused_before_it_is_decoded(kb, tmp_path):
    with (tmp_path / "huge.md").open("wb") as file:
        file.truncate(200_000_001)
    with pytest.raises(InputError, match=r"huge\.md: has 200,000,001 bytes; the limit"):
        kb.add(tmp_path / "huge.md")


def test_pdf_pages_without_text_are_reported(kb, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf(["Cover"], []))
    assert "no text on page 2" in str(kb.add(tmp_path / "a.pdf"))


def test_pdf_without_its_extra_gives_the_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(MissingExtraError, match=r"\[pdf\]"):
        read("a.pdf", pdf(["Text"]))


BAD = [
    ("scan.pdf", pdf([], []), "holds no text.*OCR"),
    ("locked.pdf", pdf(["Text"], trailer="/Encrypt 6 0 R/ID[(a)(a)]"), "encrypted"),
    ("broken.pdf", b"%PDF-1.4 and no more", "damaged"),
    ("empty.pdf", b"", "damaged"),
    ("broken.docx", b"not a zip", "damaged"),
    ("unclosed.docx", docx("<w:p>"), "damaged"),
    ("deep.docx", docx("<w:ins>" * 5000 + "</w:ins>" * 5000), "nested"),
    ("deep.html", b"\n" + b"<div>" * 200_000, "line 2.*nested"),
    ("headings.html", b"<h1><b>" * 500, "nested"),
    ("app.html", b"<script>render()</script>", "holds no text"),
    ("empty.md", b"", "holds no text"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=[name for name, *_ in BAD])
def test_a_bad_document_names_its_cause(kb, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"^{name}.*{cause}"):
        kb.add(tmp_path / name)
