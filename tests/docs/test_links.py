import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.pages import ROOT, Page

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
FOLDERS = (".ci", "alembic", "deploy", "dicom_node", "docs", "hilum", "tests", "training", "worker")


def resolves(page, link):
    path = page.path.parent / unquote(link.path) if link.path else page.path
    return path.exists() and (not link.fragment or link.fragment in Page(path).anchors())


@pytest.mark.parametrize("name", PAGES)
def test_every_link_and_every_file_that_a_page_names_is_there(name):
    page = Page(name)
    links = [link for link in map(urlsplit, page.links()) if not link.scheme]
    assert [link.geturl() for link in links if not resolves(page, link)] == []
    paths = [word for code in page.code() for word in code.split() if re.fullmatch(r"[\w.-]+/[\w./*-]*", word)]
    assert [path for path in paths if path.split("/")[0] in FOLDERS and not any(ROOT.glob(path))] == []


def test_every_page_that_the_code_names_is_there():
    sources = [
        path for folder in FOLDERS for kind in ("py", "toml", "y*ml") for path in ROOT.glob(f"{folder}/**/*.{kind}")
    ]
    named = {name for path in sources for name in re.findall(r"\bdocs/[\w-]+\.md", path.read_text())}
    assert named and named <= set(PAGES)
