"""MkDocs hooks that add the pages which are not under docs/: the README, the changelog and the API reference."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from reference import reference_pages

ROOT = Path(__file__).parents[2]
_OUTSIDE = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, page in _OUTSIDE.items():
        files.append(File.generated(config, page, content=(ROOT / name).read_text("utf-8")))
    listed = re.findall(r"[\w./-]+\.md", str(config.nav))
    if others := sorted({file.src_uri for file in files.documentation_pages()} - {*listed, "reference.md"}):
        config.nav.append({"More": others})
    section = [{"Overview": "reference.md"}]
    for title, text in reference_pages().items():
        files.append(File.generated(config, f"reference/{title}.md", content=text))
        section.append({title: f"reference/{title}.md"})
    config.nav.append({"API reference": section})
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Links are written for the repository, in which the README and the changelog are one folder up."""
    for name, page in _OUTSIDE.items():
        markdown = re.sub(rf"\]\((\.\./)?((?:\.\./)*){name}", rf"](\2{page}", markdown)
    return markdown.replace("](docs/", "](")
