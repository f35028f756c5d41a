"""One self-contained HTML page about a fitted model. It has no script, and asks the network for nothing."""

import base64
import io
import warnings
from functools import partial
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from mixwell.aliases import FilePath
from mixwell.io.words import counted, printable
from mixwell.models.base import TreeModel
from mixwell.models.estimators import OneTree
from mixwell.report import panels, wording
from mixwell.storage import atomic_write


def write_report(
    model: TreeModel, path: FilePath, title: str | None = None, *, target: str | None = None
) -> None:
    """Describe a fitted model on one page, for a reader who is not a statistician.

    It says what was predicted from what, how well, what matters and how, and what to be careful of.

    Parameters
    ----------
    model : fitted estimator
    path : path
        Of the HTML file.
    title : str, optional
        By default it names the target.
    target : str, optional
        The target's name. By default, that of its column or series.
    """
    check_is_fitted(model)
    overview, subject = model.overview_, wording.Subject.of(model, target)
    scores = overview.held_out or overview.left_out or overview.in_sample
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "picture": _as_address,
        "number": wording.number,
        "counted": counted,
        "effect": partial(wording.effect, subject=subject),
        "printable": printable,
        "measures": wording.measures,
    }
    page = environment.from_string(files(__name__).joinpath("page.html").read_text("utf-8")).render(
        title=title or subject.title,
        subject=subject,
        kind=type(model).__name__,
        columns=wording.used_columns(model),
        overview=overview,
        scores=scores,
        skill=wording.skill(scores, subject),
        calibration=panels.calibration(scores, subject),
        effects=list(wording.effects(model, subject)),
        subgroups=getattr(model, "subgroups_", None),
        findings=panels.findings(model, subject),
        curves=panels.curves(model, subject),
        groups=panels.groups(model),
        rules=model.most_probable_tree() if isinstance(model, OneTree) else None,
        cautions=wording.cautions(model),
        limits=list(wording.limits(model, subject)),
        checks=model.checks_,
        diagnostics=model.diagnostics_,
        mixing=panels.mixing(model),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _as_address(figure: Figure) -> str:
    """As an image, a figure can run nothing. Its text stays text, so the browser's fonts show any alphabet."""
    drawing = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "mixwell"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
