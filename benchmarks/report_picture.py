"""Picture the top of a report on the penguins' weight, for the manual. It needs Playwright and Chromium.

python -m benchmarks.report_picture docs/report.png
"""

import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import mixwell as mw
from benchmarks.common import new_parser


def main(out):
    penguins = mw.datasets.penguins().drop_nulls("body_mass_g")
    model = mw.BARTRegressor(random_state=0, n_jobs=1).fit(
        penguins.drop("body_mass_g"), penguins["body_mass_g"]
    )
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        mw.write_report(model, path := Path(folder, "report.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 800})
        page.goto(path.as_uri())
        bottom = page.get_by_role("heading", name="How it matters").bounding_box()["y"] - 15
        page.screenshot(path=out, full_page=True, clip={"x": 0, "y": 0, "width": 1000, "height": bottom})
    Image.open(out).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(out, optimize=True)


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("out")
    main(parser.parse_args().out)
