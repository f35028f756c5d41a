"""The report's sentences, in plain words. They are text, and the template escapes them."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

from mixwell.columns.values import label_of
from mixwell.interpretation.groups import group_notes
from mixwell.interpretation.scoring import Scores
from mixwell.io.words import listing, printable
from mixwell.models.base import TreeModel

# Each figure that the page explains: its plain name, what it means, and whether it is a share.
_MEASURES = {
    "RMSE": ("Typical error", "Large errors count for more. Lower is better.", False),
    "MAE": ("Average error", "Lower is better.", False),
    "R-squared": ("Variation explained", "100% is perfect.", True),
    "90% intervals cover": ("Inside the predicted range", "Should be near 90%.", True),
    "AUC": ("Ranking", "How often a row of a class is rated above one that is not.", True),
    "concordance": ("Ranking", "How often, of two rows, it tells which has the event first.", True),
    "accuracy": ("Right answers", "Always giving the commonest answer scores the baseline.", True),
    "sensitivity": ("Cases found", "Of the true cases, those that it flags.", True),
    "precision": ("Flags that are right", "Of the rows that it flags, the true cases.", True),
    "Brier score": ("Error of the probabilities", "Lower is better.", False),
}
_HEADINGS = {
    "outliers": "A few extreme values sway the model",
    "skew": "Large errors fall mostly on one side",
    "changing noise": "Some rows are harder to predict than it says",
    "coverage": "The predicted ranges are the wrong width",
    "bias": "Predictions are off on average",
    "order": "The classes do not follow one scale",
    "clusters": "Rows come in related groups",
    "autocorrelation": "Errors run on from row to row",
    "skill": "The columns do not predict the outcome",
}
_EFFECT = ("rows", "comparison", "effect", "lower", "upper")
_LEAST_GAIN = 0.01  # in the share of right answers


class Subject(NamedTuple):
    """What a model is of."""

    target: str
    title: str
    purpose: str  # follows "This model"
    quantity: str  # the mean function, after "the"
    label: str  # the same for an axis
    case: str = ""  # the second of two classes
    is_probability: bool = False
    is_causal: bool = False

    @classmethod
    def of(cls, model: TreeModel, target: str | None) -> Self:
        roles, family = model.overview_.roles, model._posterior.family
        name = printable(target or roles.get("target", "the outcome"))
        title, classes = f"Predicting {name}", [printable(label_of(each)) for each in family.target_labels]
        if hasattr(model, "overlap"):
            effect = f"effect of {printable(roles.get('treatment', 'the treatment'))} on {name}"
            purpose, case = f"estimates the {effect}, allowing for", "".join(classes[1:])
            return cls(name, f"The {effect}", purpose, effect, "effect", case, bool(classes), is_causal=True)
        if len(classes) == 2:
            quantity = f"probability that {name} is “{classes[1]}”"
            label = f"probability of “{classes[1]}”"
            return cls(name, title, f"predicts the {quantity}, from", quantity, label, classes[1], True)
        if classes:
            purpose = f"predicts {name} ({listing(classes)}) from"
            return cls(name, title, purpose, "probability of each class", "probability", is_probability=True)
        if hasattr(model, "horizon_"):
            event = f" ({printable(roles['event'])})" if "event" in roles else ""
            time = "the time" if name == "the outcome" else f"{name}, the time"
            quantity = f"expected time without the event, counted up to {model.horizon_:,.6g}"
            title = title.replace("the outcome", "the time to an event")
            return cls(name, title, f"predicts {time} until an event{event}, from", quantity, "expected time")
        label = family.quantity if name == "the outcome" else name
        return cls(name, title, f"predicts {name} from", f"prediction of {name}", label)


class Caution(NamedTuple):
    heading: str
    text: str
    remedy: str = ""


def number(value: float) -> str:
    """To three figures, with no exponent for an everyday size."""
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0.0:.3g}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def used_columns(model: TreeModel) -> list[str]:
    return [column.name for column in model.columns_ if column.kind != "identifier"]


def measures(scores: Scores) -> list[tuple[str, str, str, str, str]]:
    """For each figure that has plain words: those, its own name, its meaning, its value and the baseline's."""

    def spelt(value: float | None, is_share: bool) -> str:
        return "" if value is None else f"{value:.1%}" if is_share else number(value)

    return [
        (
            words,
            name,
            meaning,
            spelt(scores.figures[name], is_share),
            spelt(scores.baseline.get(name), is_share),
        )
        for name, (words, meaning, is_share) in _MEASURES.items()
        if name in scores.figures
    ]


def skill(scores: Scores, subject: Subject) -> str:
    """How well it predicts, against a baseline that ignores the columns."""
    own, trivial = scores.figures, scores.baseline
    if "RMSE" in own and "RMSE" in trivial:
        return (
            f"Its predictions of {subject.target} are typically off by {number(own['RMSE'])}. "
            f"Always guessing the average would be off by {number(trivial['RMSE'])}."
        )
    if "concordance" in own:
        return (
            f"Of two rows, it tells which has the event first {own['concordance']:.0%} of the time. "
            "Guessing would manage 50%."
        )
    if "accuracy" not in own or "accuracy" not in trivial:
        return ""
    if own["accuracy"] > trivial["accuracy"] + _LEAST_GAIN:
        return (
            f"It gives the right answer for {own['accuracy']:.0%} of rows. "
            f"Always giving the commonest answer would be right for {trivial['accuracy']:.0%}."
        )
    sentence = (
        f"Its answers are right for {own['accuracy']:.1%} of rows, which says little: always giving the commonest "
        f"answer would be right for {trivial['accuracy']:.1%}."
    )
    if "AUC" in own:
        case = f"a “{subject.case}” row above another" if subject.case else "a class's rows above the others"
        sentence += f" It rates {case} {own['AUC']:.0%} of the time, where guessing would manage 50%."
    return sentence


def effect(value: float, subject: Subject) -> str:
    """With its sign. One on a probability is in percentage points."""
    return "+" * (value > 0) + number(value * (100 if subject.is_probability else 1))


def effects(model: TreeModel, subject: Subject) -> Iterator[str]:
    """Each average effect, in a sentence."""
    table = model.overview_.tables.get("effects", {})
    outcome = f"the probability that {subject.target} is “{subject.case}”" if subject.case else subject.target
    for rows, comparison, value, lower, upper in zip(
        *(table[name] for name in _EFFECT if table), strict=True
    ):
        size = effect(value, subject) + " percentage points" * subject.is_probability
        yield (
            f"Averaged over {rows}, the effect on {outcome} is {size}{f', {printable(comparison)}' * bool(comparison)} "
            f"(95% range {effect(lower, subject)} to {effect(upper, subject)})."
            + " So there may be no effect."
            * (lower <= 0 <= upper)
        )


def cautions(model: TreeModel) -> list[Caution]:
    """Those that this fit has earned."""
    return [*_of_overlap(model), *_of_checks(model), *_of_sampling(model)]


def limits(model: TreeModel, subject: Subject) -> Iterator[str]:
    """What holds for every fit of its kind."""
    overview = model.overview_
    if subject.is_causal:
        yield (
            f"The effect is right only if the columns hold everything that sways both who is treated and "
            f"{subject.target}. The data cannot show that."
        )
    else:
        yield f"These are associations. Changing a column in the real world need not change {subject.target}."
    yield "The model knows only rows like those it learnt from."
    if overview.cycles:
        yield "For later dates it repeats the calendar's pattern, and continues the recent trend. It knows no holidays."
    kinds = {column.kind for column in model.columns_}
    if "date" in kinds and not overview.held_out:
        yield "The scores are for dates among those it learnt from. Forecasts of later ones may well be worse."
    if "group" in kinds and not overview.held_out:
        yield "The scores are for groups that it knows. For a new group, its predictions will be less accurate."
    if unused := [column.name for column in model.columns_ if column.kind == "identifier"]:
        yield f"Columns that look like identifiers were left out: {listing(unused, 30)}."
    if "effects" not in overview.tables:
        technical = group_notes(model._posterior)
        yield from (note for note in overview.notes if note not in technical)


def _of_overlap(model: TreeModel) -> Iterator[Caution]:
    overlap = model.overview_.tables.get("overlap")
    if overlap and overlap["is_poor"][0]:
        yield Caution("Some rows have no like in another arm", overlap["headline"][0])


def _of_checks(model: TreeModel) -> Iterator[Caution]:
    checks = model.checks_
    for check in checks.failed:
        if not check.cause:
            remedy = printable(check.remedy) + checks.symptoms_of(check)
            yield Caution(_HEADINGS.get(check.name, check.name), check.message, remedy)
    if checks.why_missing:
        yield Caution("The model has not been fully checked", f"That is because {checks.why_missing}")


def _of_sampling(model: TreeModel) -> Iterator[Caution]:
    if not model.diagnostics_.converged:
        yield Caution(
            "The computation has not settled",
            "Running it again could give somewhat different numbers, and the ranges may be too narrow.",
            "The chains have not converged. See the technical details below.",
        )
