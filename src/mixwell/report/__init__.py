"""One self-contained HTML page about a fitted model. It has no script, and asks the network for nothing."""

import base64
import io
import warnings
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from mixwell.aliases import FilePath
from mixwell.diagnostics.convergence import MEDIAN_ESS, MEDIAN_RHAT
from mixwell.models.base import TreeModel
from mixwell.models.estimators import OneTree
from mixwell.plots.models import plot_calibration, plot_importance, plot_rhat
from mixwell.storage import atomic_write


def write_report(model: TreeModel, path: FilePath, title: str | None = None) -> None:
    """The verdict on mixing, the fit and its calibration, and each column's importance and effect."""
    check_is_fitted(model)
    overview, function = model.overview_, model.diagnostics_.function
    labelled = {"Held out": overview.held_out, "In-sample": overview.in_sample}
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["picture"] = _as_address
    page = environment.from_string(files(__name__).joinpath("page.html").read_text("utf-8")).render(
        title=title or type(model).__name__,
        kind=type(model).__name__,
        n_columns=model.n_features_in_,
        quantity=model._posterior.family.quantity,
        diagnostics=model.diagnostics_,
        mixing=plot_rhat(function.rhat, function.ess, (MEDIAN_RHAT, MEDIAN_ESS))
        if function.n_chains > 1
        else None,
        overview=overview,
        scores=[
            (label, scores, plot_calibration(scores.calibration, label) if scores.calibration else None)
            for label, scores in labelled.items()
            if scores is not None
        ],
        importance=plot_importance(overview.importance) if overview.importance else None,
        rules=model.most_probable_tree() if isinstance(model, OneTree) else None,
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
