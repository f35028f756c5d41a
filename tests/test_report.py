"""The report, read as a file and loaded in a real browser."""

import base64
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from tests.cli.running import SHORT_CHAINS, run

NAMES = ["<script>alert(1)</script>", "$x^", "$a_$ & \u00e9\u4e2d"]
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    a, b, level = *rng.random((2, 300)), rng.choice(["$^$", "<b>"], 300)
    pl.DataFrame(dict(zip([*NAMES, "y"], [a, b, level, a + b + (level == "<b>")], strict=True))).write_csv(
        folder / "table"
    )
    run("fit", folder / "table", "--target", "y", "--out", folder / "model", "--holdout", 0.2, *SHORT_CHAINS)
    assert run("report", folder / "model", "--out", folder / "report.html").error is None
    return folder / "report.html"


def test_names_stay_text_in_the_page_and_in_its_figures(page_path):
    page = page_path.read_text("utf-8")
    assert "<script" not in page
    assert not re.search(r"https?://", page)
    assert "Held out, 60 rows" in page
    assert "In-sample, 240 rows" in page
    figures = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)', page)]
    assert {*NAMES[:2], "$^$", "<b>"} <= {element.text for figure in figures for element in figure.iter()}


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
@pytest.mark.parametrize("width", [1280, 375])
def test_a_browser_shows_it_with_no_error_and_no_request(page_path, width):
    events, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(
            viewport={"width": width, "height": 800}
        )
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(page_path.as_uri())
        assert all(name in page.inner_text("body") for name in NAMES)
        assert page.evaluate(
            "document.images.length > 4 && [...document.images].every(i => i.naturalWidth > 0)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [page_path.as_uri()]
