"""Every built page works in a browser, offline, on a phone and under a sub-path."""

import re

import pytest

from distlearn.sliders import slider
from tests.book.browser import slider_faults, visit
from tests.book.contents import CHAPTERS, PAGES, SITE
from tests.book.hosting import link_faults, serve
from tests.test_sliders import line

# Sphinx adds search, indices and source listings to the pages of _toc.yml. The root
# index only redirects, and the HTML files in _static are the theme's templates.
BUILT = {path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html")}
EVERY_PAGE = sorted(
    {name for name in BUILT if name != "index.html" and not name.startswith("_static/")}
    | {f"{name}.html" for name in [*PAGES, "search", "genindex"]}
)


def every_fault(browser, name, site, folder):
    page, faults = visit(browser, name, site)
    with page:
        return [*link_faults(page, site, folder), *slider_faults(page), *faults]


@pytest.mark.parametrize("name", EVERY_PAGE)
def test_a_page_has_no_fault(site, browser, name):
    faults = every_fault(browser, name, site, SITE)
    assert not faults, "\n".join(faults)


def test_the_book_has_six_sliders(site):
    pages = [(SITE / f"{chapter}.html").read_text("utf-8") for chapter in CHAPTERS]
    count = sum(page.count('<input type="range"') for page in pages)
    assert count >= 6


def faults_of(browser, folder, body):
    """The faults of a page that, like the theme's, lets its whole article scroll."""
    (folder / "page.html").write_text(
        '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">'
        f'<main style="overflow-x: auto"><article id="top">{body}</article></main>',
        "utf-8",
    )
    with serve(folder) as url:
        return every_fault(browser, "page.html", url, folder)


def test_sound_sliders_links_and_scroll_boxes_pass(browser, tmp_path):
    odd = ["<b>", '"&', "</div><script>oops()</script>"]
    sliders = [
        slider(line, [1, 2, 3], label="slope", alt="A line.", start=2),
        slider(lambda text: line(len(text) / 10), odd, label="<i>'", alt='"><'),
    ]
    body = "".join(f"<figure>{s._repr_html_()}</figure>" for s in sliders) + (
        '<a href="page.html#top">up</a> <code>$a$</code>'
        '<style>.box::after { content: "scroll" }</style>'
        '<div class="box" style="overflow-x: auto"><p style="width: 900px">wide</div>'
    )
    assert faults_of(browser, tmp_path, body) == []


def test_every_kind_of_fault_is_noticed(browser, tmp_path):
    working = slider(line, [1, 2], label="slope", alt="A line.")._repr_html_()
    wide = (
        '<mjx-container style="display: block; overflow: auto">'
        '<div style="width: 900px">long</div></mjx-container>'
    )
    cases = {
        "script: oops": "<script>oops()</script>",
        "console: alas": "<script>console.error('alas')</script>",
        "outside request: .*/far.css": '<link rel="stylesheet" href="/far.css">',
        "failed request: .*/absent.js": '<script src="absent.js"></script>',
        "broken image: .*/absent.png": '<img src="absent.png" alt="Nothing.">',
        "no alt text: .*/unnamed.png": '<img src="unnamed.png">',
        "broken link: .*/absent.ipynb": '<a href="absent.ipynb" download>a</a>',
        r"broken link: .*\d/page.html": '<a href="/page.html">a</a>',
        "broken anchor: .*#absent": '<a href="page.html#absent">a</a>',
        "not typeset: x": '<p class="math">x^{2</p>',
        "bad TeX: y": "<mjx-container><mjx-merror>y</mjx-merror></mjx-container>",
        "raw TeX: .z": "<p>$z$</p>",
        "missing number: nan%": "<p>a gain of <span>nan%</span></p>",
        "wider than the screen: <p> plain": '<p style="width: 900px">plain</p>',
        "wider than the screen: <p> www": f"<p>{'w' * 80}</p>",
        "wider than the screen: <p> cut": (
            '<div style="overflow: hidden"><p style="width: 900px">cut</p></div>'
        ),
        "wider than the screen: <p> folded": (
            '<details><p style="width: 900px">folded</p></details>'
        ),
        "statement cut off: thm long": (
            f'<div class="theorem" id="thm"><div class="math">{wide}</div></div>'
        ),
        "cut off with no cue: <mjx-container": wide,
        "under 12 px: .* small": '<pre style="font-size: 11px">small</pre>',
        "faint: .* pale": '<p style="color: #888">pale</p>',
        r"faint: .* night \(dark desktop\)": (
            "<style>@media (prefers-color-scheme: dark) { i { background: #222 } }"
            "</style><i>night</i>"
        ),
        "on a card: .* table": (
            '<div class="cell_output"><p class="output" style="background: grey">table'
            "</div>"
        ),
        "stuck slider: number 1": (
            f"<figure>{working.replace('Node.hidden', 'Node.other')}</figure>"
        ),
        "mute slider: number 2": (
            f"<figure>{working.replace('aria-valuetext', 'title')}</figure>"
        ),
    }
    faults = faults_of(browser, tmp_path, "".join(cases.values()))
    assert [c for c in cases if not any(re.match(c, f) for f in faults)] == []
