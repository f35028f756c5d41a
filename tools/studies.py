"""Run the code of the worked studies, show what it prints, and rewrite their figures.

python tools/studies.py [NAME ...]
"""

import argparse
import contextlib
import re
import shutil
import tempfile
from pathlib import Path

STUDIES = Path(__file__).resolve().parents[1] / "docs" / "studies"


def code_of(page: Path) -> list[str]:
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run_page(page: Path) -> dict[str, object]:
    """Run its blocks as one program, and return the names that they define."""
    names: dict[str, object] = {}
    for number, code in enumerate(code_of(page), 1):
        exec(compile(code, f"<{page.name}, block {number}>", "exec"), names)
    return names


def run_study(page: Path) -> None:
    """Only the figures are kept: the tables are not ours to distribute."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_page(page)
        for figure in Path().glob("*.png"):
            shutil.copyfile(figure, page.parent / figure.name)


def main() -> None:
    known = sorted(page.stem for page in STUDIES.glob("*.md"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", choices=known, help="by default, all of them")
    for name in parser.parse_args().names or known:
        print(f"\n# {name}\n", flush=True)
        run_study(STUDIES / f"{name}.md")


if __name__ == "__main__":
    main()
