"""CPU seconds to read and to search a long PDF and Word file: python benchmarks/documents.py [--pages N]"""

import argparse
import tempfile
import time
from pathlib import Path

import docx
from reportlab.pdfgen.canvas import Canvas

from skillseam.readers.documents.document import Request
from skillseam.readers.documents.jobs import read

LINES_A_COLUMN = 50


def write_pdf(path: Path, pages: int) -> None:
    canvas = Canvas(str(path))
    for page in range(pages):
        canvas.setFont("Helvetica", 10)
        for left in (40, 310):
            for line in range(LINES_A_COLUMN):
                canvas.drawString(left, 780 - 14 * line, f"Clause {page}.{line} binds the parties to act in good faith")
        canvas.showPage()
    canvas.save()


def write_docx(path: Path, pages: int) -> None:
    document = docx.Document()
    for page in range(pages):
        document.add_heading(f"Section {page}")
        for line in range(10):
            document.add_paragraph(f"Clause {page}.{line} binds the parties to act in good faith. " * 10)
    document.save(str(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=200)
    pages = parser.parse_args().pages
    with tempfile.TemporaryDirectory() as folder:
        for name, write in (("long.pdf", write_pdf), ("long.docx", write_docx)):
            path = Path(folder, name)
            write(path, pages)
            for step, search in (("first read", ""), ("search", "what binds a party in clause 7.3?")):
                started = time.process_time()
                read(Request(path, name, 9000, search=search))
                print(f"{name}, {pages} pages, {step}: {time.process_time() - started:.3f} s")


if __name__ == "__main__":
    main()
