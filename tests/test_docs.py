"""The generated references are current, and every relative link leads somewhere."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from docs import generate

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them: a repeated heading gets `-1`, `-2` and so on."""
    tokens = parse(page)
    titles = [
        "".join(child.content for child in tokens[at + 1].children)
        for at, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
    slugs = [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]
    return {
        f"{slug}-{repeats}" if (repeats := slugs[:at].count(slug)) else slug
        for at, slug in enumerate(slugs)
    }


def links(page):
    inline = [child for token in parse(page) for child in token.children or ()]
    return [link for child in inline if (link := child.attrGet("href") or child.attrGet("src"))]


def is_broken(link, page):
    url = urlsplit(link)
    if url.scheme:
        return False
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return True
    return bool(url.fragment) and unquote(url.fragment) not in anchors(target)


def broken_links(page):
    return [link for link in links(page) if is_broken(link, page)]


def test_the_references_are_current():
    written = {page.name: page.read_text(encoding="utf-8") for page in generate.FOLDER.iterdir()}
    assert written == generate.pages(), "run `make generate`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_image_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text('# What `done` "means"\n# Use\n# Use\n```\n# Comment\n```')
    good = ["other.md#what-done-means", "other.md#use-1", "#top", "https://example.com/gone.md"]
    bad = ["gone.md", "other.md#comment", "other.md#use-2", "#use"]
    page = tmp_path / "page.md"
    page.write_text("# Top\n" + " ".join(f"[a]({link})" for link in good + bad) + " ![a](gone.png)")
    assert broken_links(page) == [*bad, "gone.png"]
