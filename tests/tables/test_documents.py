"""Reports as Word, pdflatex and Chromium write them."""

import shutil
import subprocess
import zipfile

import docx
import pypdf
import pytest
from docx.oxml import parse_xml
from PIL import Image

from carepath._util.files.documents import read_document
from carepath.errors import InputError

SPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)
LABS = [["项目", "Before", "After"], ["EBV DNA", "4000", "20"], ["血红蛋白", "", "11.2"]]


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word(path, *paragraphs):
    document = docx.Document()
    for inner in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {SPACES}>{inner}</w:p>"))
    document.save(path)
    return path


def latex(folder, body):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    Image.new("L", (60, 80), 200).save(folder / "scan.png")
    (folder / "r.tex").write_text(
        r"\documentclass{article}\usepackage{graphicx}\begin{document}" + body + r"\end{document}"
    )
    subprocess.run(["pdflatex", "-interaction=batchmode", "r"], cwd=folder, capture_output=True)
    return folder / "r.pdf"


def column_of(text, cell):
    return next(line.index(cell) for line in text.splitlines() if cell in line)


def test_text_files(tmp_path):
    (tmp_path / "a.TXT").write_bytes("鼻咽癌\r\nT3\r\n".encode("gbk"))
    (tmp_path / "b.md").write_text("# 鼻咽癌\n", encoding="utf-16")
    assert read_document(tmp_path / "a.TXT", "gbk") == "鼻咽癌\nT3"
    assert read_document(tmp_path / "b.md") == "# 鼻咽癌"
    with pytest.raises(InputError, match=r"a\.TXT is not utf-8 text.*cohort\.encoding"):
        read_document(tmp_path / "a.TXT")


def test_word_keeps_rows_and_headers_and_leaves_out_comments(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Pathology"
    first = document.add_paragraph("Size <2 cm & <b> firm")
    document.add_comment(first.runs, text="Relapsed in 2026")
    for row, cells in zip(document.add_table(3, 3).rows, LABS, strict=True):
        for cell, text in zip(row.cells, cells, strict=True):
            cell.text = text
    document.save(tmp_path / "r.docx")
    assert read_document(tmp_path / "r.docx").splitlines() == [
        "Pathology",
        "Size <2 cm & <b> firm",
        "| 项目 | Before | After |",
        "| EBV DNA | 4000 | 20 |",
        "| 血红蛋白 |  | 11.2 |",
    ]


def math(kind, **parts):
    inner = "".join(f"<m:{k}><m:r><m:t>{text}</m:t></m:r></m:{k}>" for k, text in parts.items())
    space = "http://schemas.openxmlformats.org/officeDocument/2006/math"
    return f'<m:oMath xmlns:m="{space}"><m:{kind}>{inner}</m:{kind}></m:oMath>'


RAISED = '<w:position w:val="8"/><w:sz w:val="19"/>'  # as LibreOffice 7.4 saves a superscript
BOX = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"


@pytest.mark.parametrize(
    ("inner", "text"),
    [
        (
            f"{run('Stage ')}<w:del><w:r><w:delText>T2</w:delText></w:r></w:del>"
            f"<w:ins>{run('T3')}</w:ins>",
            "Stage T3",
        ),
        (
            f"<w:moveFrom>{run('N1 ')}</w:moveFrom>{run('T3 ')}<w:moveTo>{run('N1')}</w:moveTo>",
            "T3 N1",
        ),
        (run("3") + "<w:r><w:noBreakHyphen/></w:r>" + run("4 cm"), "3-4 cm"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>' + run("5 cm"), "≥5 cm"),
        ('<w:r><w:sym w:font="Wingdings 2" w:char="0052"/></w:r>' + run("是"), "☑是"),
        (run("T2", "<w:dstrike/>") + run(" T3"), "~~T2~~ T3"),
        (run("T3") + run(" died", "<w:vanish/>"), "T3"),
        (run("T3") + run(" N1", '<w:vanish w:val="0"/>'), "T3 N1"),
        (run("10") + run("5", '<w:vertAlign w:val="superscript"/>'), "10^5"),
        (run("10") + run("1", RAISED) + run("2", RAISED) + run("/L"), "10^12/L"),
        (run("T", '<w:position w:val="1"/>') + run("3", '<w:position w:val="-2"/>'), "T3"),
        (math("sSup", e="10", sup="9"), "10^9"),
        (math("f", num="3", den="12"), "3/12"),
        (run("T2", "<w:strike/>") + run(" T3", '<w:strike w:val="0"/>'), "~~T2~~ T3"),
        (
            f"<w:r><mc:AlternateContent><mc:Choice><w:drawing>{BOX}</w:drawing></mc:Choice>"
            f"<mc:Fallback><w:pict>{BOX}</w:pict></mc:Fallback></mc:AlternateContent></w:r>",
            "Boxed",
        ),
    ],
)
def test_word_reads_as_it_prints(tmp_path, inner, text):
    assert read_document(word(tmp_path / "r.docx", inner)) == text


def test_word_file_from_a_small_generator(tmp_path):
    body = f"<w:body><w:p><w:hyperlink>{run('T')}</w:hyperlink>{run('3')}</w:p></w:body>"
    with (
        zipfile.ZipFile(word(tmp_path / "full.docx")) as full,
        zipfile.ZipFile(tmp_path / "r.docx", "w") as small,
    ):
        for name in ("[Content_Types].xml", "_rels/.rels"):
            small.writestr(name, full.read(name))
        small.writestr("word/document.xml", f"<w:document {SPACES}>{body}</w:document>")
    assert read_document(tmp_path / "r.docx") == "T3"


def test_a_scan_pasted_under_a_letterhead_is_no_note(tmp_path):
    Image.new("L", (60, 80)).save(tmp_path / "scan.png")
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Pathology"
    document.add_picture(str(tmp_path / "scan.png"))
    document.save(tmp_path / "r.docx")
    with pytest.raises(InputError, match=r"r\.docx holds no text"):
        read_document(tmp_path / "r.docx")


def test_pdflatex(tmp_path):
    table = r"\begin{tabular}{lll}Node&Left&Right\\II&12&8\\III&&15\end{tabular}"
    text = read_document(latex(tmp_path, rf"Diffuse infiltration, $10^5$ copies.\par{table}"))
    assert [line.split() for line in text.splitlines() if line][:4] == [
        ["Diffuse", "infiltration,", "10^5", "copies."],
        ["Node", "Left", "Right"],
        ["II", "12", "8"],
        ["III", "15"],
    ]
    assert column_of(text, "15") == column_of(text, "Right")


@pytest.mark.browser
def test_chromium(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    rows = "".join("<tr><td>" + "<td>".join(row) for row in LABS)
    page = f"<meta charset=utf-8><p>长径大于一厘米 10<sup>9</sup>/L<table>{rows}</table>"
    (tmp_path / "r.html").write_text(page, encoding="utf-8")
    flags = ["--headless", "--no-sandbox", "--no-pdf-header-footer", "--print-to-pdf=r.pdf"]
    subprocess.run([chromium, *flags, "r.html"], cwd=tmp_path, capture_output=True, check=True)
    text = read_document(tmp_path / "r.pdf")
    assert [line.split() for line in text.splitlines() if line] == [
        ["长径大于一厘米", "10^9/L"],
        ["项目", "Before", "After"],
        ["EBV", "DNA", "4000", "20"],
        ["血红蛋白", "11.2"],
    ]
    assert column_of(text, "11.2") == column_of(text, "After")


@pytest.mark.parametrize("stamp", [r"\thispagestyle{empty}", "Fax, page 2 of 2"])
def test_one_scanned_page_is_named(tmp_path, stamp):
    scan = r"\includegraphics[width=16cm,height=19cm]{scan}"
    with pytest.raises(InputError, match=r"r\.pdf has no readable text on page 2,"):
        read_document(
            latex(tmp_path, rf"Findings.\newpage\smash{{\raisebox{{-19cm}}{{{scan}}}}}{stamp}")
        )


def test_only_a_password_to_open_stops_a_pdf(tmp_path):
    plain = latex(tmp_path, r"\pagestyle{empty}Findings.\newpage\null")
    for name, password in (("locked.pdf", "secret"), ("no-copying.pdf", "")):
        writer = pypdf.PdfWriter(clone_from=plain)
        writer.encrypt(password, "owner", algorithm="AES-128")
        writer.write(tmp_path / name)
    assert read_document(tmp_path / "no-copying.pdf") == "Findings."
    with pytest.raises(InputError, match=r"locked\.pdf has a password"):
        read_document(tmp_path / "locked.pdf")


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_turned_page_is_not_read_across_its_lines(tmp_path, angle):
    writer = pypdf.PdfWriter(clone_from=latex(tmp_path, "Findings."))
    writer.pages[0].rotate(angle)
    writer.write(tmp_path / "turned.pdf")
    with pytest.raises(InputError, match="page 1 is not upright"):
        read_document(tmp_path / "turned.pdf")


def test_an_unknown_symbol_is_named(tmp_path):
    with pytest.raises(InputError, match=r"symbol of the font Webdings \(F061\)"):
        read_document(
            word(tmp_path / "r.docx", '<w:r><w:sym w:font="Webdings" w:char="F061"/></w:r>')
        )


def test_a_filled_form_is_not_read_without_its_entries(tmp_path):
    field = r"\pdfannot width 2cm height 1cm {/Subtype/Widget/FT/Tx/T(stage)/V(T3)}"
    with pytest.raises(InputError, match=r"r\.pdf is a form"):
        read_document(latex(tmp_path, f"Stage: {field}"))


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("r.txt", b" \n", "holds no text"),
        ("r.txt", b"text\0\0", "holds bytes that are no text"),
        ("r.pdf", b"", "cannot be read"),
        ("r.pdf", b"%PDF-1.4\n1 0 obj", "cannot be read"),
        ("r.docx", b"PK\x03\x04", "cannot be read"),
        ("r.docx", b"\xd0\xcf\x11\xe0", "has a password"),
        ("r.rtf", b"text", "is no document"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, problem):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} {problem}"):
        read_document(tmp_path / name)
