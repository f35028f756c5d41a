import re
from pathlib import Path


def test_the_manuals_examples_run():
    page = (Path(__file__).parents[2] / "docs" / "chains.md").read_text(encoding="utf-8")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["walk"].mixing_time() <= names["found"].mixing_bound()
