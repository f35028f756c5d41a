"""The report, read as a file and loaded in a real browser."""

import base64
import re
import shutil
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

import mixwell as mw
from benchmarks.checks import right_model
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


RUN = {
    "n_chains": 2,
    "n_warmup": 100,
    "n_draws": 40,
    "n_jobs": 1,
    "random_state": 0,
    "n_trees": 20,
    "smooth": False,
}


def words_of(model, folder):
    """After a trip through a file."""
    model.save(folder / "model")
    mw.write_report(mw.load(folder / "model"), folder / "page.html")
    return " ".join(unescape(re.sub(r"<[^>]*>", "", (folder / "page.html").read_text("utf-8"))).split())


def test_a_rare_class_is_named_and_its_accuracy_is_no_boast(tmp_path):
    rng = np.random.default_rng(0)
    town = rng.integers(60, size=3000)
    y = pl.Series("churn", np.where(rng.random(3000) < 0.15 * (town < 12), "yes", "no"))
    model = mw.BARTClassifier(**RUN).fit(pl.DataFrame({"town": [f"near {each}" for each in town]}), y)
    words = words_of(model, tmp_path)
    assert "the probability that churn is “yes”" in words
    assert "which says little" in words
    assert "The 15 commonest of its 60 values" in words
    assert words.index("What to be careful of") < words.index("Technical details") < words.index("R-hat")
    empty = [error for _, seen, error in model.overview_.left_out.calibration if seen == 0]
    assert min(empty) > 1e-3


def test_survival_curves_follow_kaplan_and_meier(tmp_path):
    model, arguments = right_model("survival", np.random.default_rng(0), 600)
    assert "Kaplan-Meier" in words_of(model.set_params(**RUN).fit(**arguments), tmp_path)
    table = pl.DataFrame(model.overview_.tables["survival"])
    assert (table["predicted"] - table["observed"]).abs().max() < 0.12
    pooled = table.filter(pl.len().over("time") == 3).group_by("time").agg(pl.mean("observed"))
    times = stats.CensoredData.right_censored(arguments["y"], ~arguments["event"])
    assert np.allclose(
        pooled["observed"], stats.ecdf(times).sf.evaluate(pooled["time"].to_numpy()), atol=0.02
    )


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("causal", ["Averaged over the treated", "Who is affected most?", "Can the arms be compared?"]),
        ("groups", ["Of 20 groups", "For a new group"]),
    ],
)
def test_each_kind_of_model_has_its_own_part(name, phrases, tmp_path):
    model, arguments = right_model(name, np.random.default_rng(0), 200)
    words = words_of(model.set_params(**RUN).fit(**arguments), tmp_path)
    assert [phrase for phrase in phrases if phrase not in words] == []


@pytest.mark.parametrize("name", ["causal", "survival", "tree_of_classes"])
def test_a_model_of_format_1_has_a_report(name, tmp_path):
    model = mw.load(Path(__file__).parent / "models" / "format-1" / f"{name}.mixwell")
    assert "saved before mixwell had checks" in words_of(model, tmp_path)


def test_a_duration_is_written_as_one(tmp_path):
    seconds = np.random.default_rng(0).integers(7200, size=100)
    X = pl.DataFrame({"wait": (1000 * seconds).astype("m8[ms]")})
    model = mw.BayesianCARTRegressor(n_chains=2, n_warmup=50, n_draws=40, random_state=0).fit(
        X, 1.0 * (seconds > 2000)
    )
    assert "wait > 0:3" in words_of(model, tmp_path)
