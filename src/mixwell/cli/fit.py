"""`mixwell fit`: from a table to a saved model."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from mixwell.cli.options import DateOrder, DecimalMark, Missing, Sheet, Threshold, missing_codes, panel


class Model(StrEnum):
    bart = "bart"
    cart = "cart"


class Task(StrEnum):
    regression = "regression"
    classification = "classification"


class Noise(StrEnum):
    constant = "constant"
    varying = "varying"
    student = "student"


class Family(StrEnum):
    normal = "normal"
    counts = "count"
    gamma = "gamma"
    hurdle = "hurdle"
    hurdle_gamma = "hurdle_gamma"
    hurdle_count = "hurdle_count"


class Split(StrEnum):
    random = "random"
    groups = "groups"
    time = "time"


class Weights(StrEnum):
    counts = "counts"
    survey = "survey"
    precision = "precision"


_outcome, _long_run = panel("Other outcomes"), panel("Long runs")
_terms, _survival = panel("Terms (BART only)"), panel("Survival")
_column, _sampler = panel("Columns", metavar="COLUMN"), panel("Sampler", min=1, metavar="N")


def fit(
    data: Annotated[
        Path, typer.Argument(help="A table: CSV, a workbook, Parquet, JSON Lines, Stata, SPSS, SAS or R.")
    ],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    out: Annotated[Path, typer.Option(help="Where to save the model.")],
    model: Annotated[Model, typer.Option(help="A sum of trees, or one readable tree.")] = Model.bart,
    task: Annotated[Task | None, typer.Option(help="By default, chosen from the target's values.")] = None,
    log_target: Annotated[
        bool, typer.Option("--log-target", help="Fit the target's log, and answer in its own units.")
    ] = False,
    sparse: Annotated[bool, typer.Option("--sparse", help="Expect few of the columns to matter.")] = False,
    holdout: Annotated[
        float, typer.Option(metavar="SHARE", help="Leave out these rows, and score on them.")
    ] = 0.0,
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Also score by cross-validation, in N more fits.")
    ] = None,
    threshold: Threshold = None,
    noise: Annotated[
        Noise | None, _outcome("Noise that varies with the columns, or has heavy tails.")
    ] = None,
    family: Annotated[
        Family | None,
        _outcome(
            "count; gamma, for positive amounts; or hurdle, for either with many zeros.", metavar="NAME"
        ),
    ] = None,
    ordinal: Annotated[
        bool | None,
        _outcome("Whether the target's classes have an order. By default, if the file or --ordered says so."),
    ] = None,
    exposure: Annotated[str | None, _outcome("What a count is proportional to.", metavar="COLUMN")] = None,
    treatment: Annotated[
        str | None, _outcome("Causal effects: each row's treatment, arm or dose.", metavar="COLUMN")
    ] = None,
    control: Annotated[
        str | None, _outcome("The arm with which the others are compared.", metavar="LABEL")
    ] = None,
    propensity: Annotated[
        str | None, _outcome("Its probability of that. By default, estimated.", metavar="COLUMN")
    ] = None,
    event: Annotated[
        str | None, _survival("Whether the target time ended in an event, or in which.", metavar="COLUMN")
    ] = None,
    censored: Annotated[
        str | None, _survival("The opposite of --event, as a trial's CNSR is.", metavar="COLUMN")
    ] = None,
    cause: Annotated[
        list[str] | None,
        _survival("A value of --event that is an event. Repeat for competing risks.", metavar="VALUE"),
    ] = None,
    upper: Annotated[
        str | None, _survival("The event came after the target time, and by this one.", metavar="COLUMN")
    ] = None,
    entry: Annotated[
        str | None, _survival("The time from which a row was at risk.", metavar="COLUMN")
    ] = None,
    proportional: Annotated[bool, _survival("Assume proportional hazards.", "--proportional")] = False,
    at: Annotated[
        list[float] | None, _survival("Print its effect on survival then. Repeat for more.", metavar="TIME")
    ] = None,
    horizon: Annotated[
        float | None, _survival("Print its effect on the mean time up to then.", metavar="TIME")
    ] = None,
    groups: Annotated[
        list[str] | None,
        _column(
            "Random intercepts for its groups, and any slopes. Repeat for more.", metavar="COLUMN[=SLOPE,...]"
        ),
    ] = None,
    no_groups: Annotated[
        bool,
        _column(
            "The rows are independent, though a column seems to group them.", "--no-groups", metavar=None
        ),
    ] = False,
    split_by: Annotated[
        str | None, _column("For --holdout and --folds: groups to keep whole, or dates.")
    ] = None,
    split: Annotated[
        Split | None,
        _column(
            "How they pick rows. By default, by time if a date drives the fit.", metavar="random|groups|time"
        ),
    ] = None,
    offset: Annotated[str | None, _column("A known offset, on the link's scale.")] = None,
    drop: Annotated[list[str] | None, _column("Leave a column out. Repeat for more.")] = None,
    keep: Annotated[
        list[str] | None,
        _column("Use a column that looks like an identifier, or seems to hold a code for missing values."),
    ] = None,
    categorical: Annotated[list[str] | None, _column("Read a column as levels with no order.")] = None,
    ordered: Annotated[
        list[str] | None, _column("Read a column as levels in this order.", metavar="COLUMN=LOW,...,HIGH")
    ] = None,
    weights: Annotated[str | None, _column("A column of counts, survey weights or precisions.")] = None,
    weights_are: Annotated[
        Weights | None,
        _column(
            "Which of those. With counts, repeated rows too count in full.", metavar="counts|survey|precision"
        ),
    ] = None,
    additive: Annotated[bool | None, _terms("Slopes, splines and levels' effects. On by default.")] = None,
    smooth: Annotated[
        bool | None, _terms("Soft trees. By default, where a pilot run finds that they pay.")
    ] = None,
    trees: Annotated[
        int | None, _terms("Hard trees. By default, as many as the table needs.", min=1, metavar="N")
    ] = None,
    chains: Annotated[int | None, _sampler("Independent chains.")] = None,
    warmup: Annotated[int | None, _sampler("Sweeps that each chain discards first.", min=0)] = None,
    draws: Annotated[int | None, _sampler("Draws that each chain keeps.")] = None,
    thin: Annotated[int | None, _sampler("Sweeps per kept draw.")] = None,
    moves: Annotated[
        str | None,
        _sampler(
            "Use one move only: grow_prune, twiggy, informed or informed_twiggy.", metavar="NAME", min=None
        ),
    ] = None,
    jobs: Annotated[int | None, _sampler("Chains run at once. By default, one on each core.")] = None,
    seed: Annotated[int | None, _sampler("The same seed gives the same model.", min=0)] = None,
    checkpoint: Annotated[
        Path | None, _long_run("Save progress here, and go on from it if it exists.", metavar="FILE")
    ] = None,
    scheduler: Annotated[
        str | None, _long_run("Run the chains on this Dask cluster.", metavar="ADDRESS")
    ] = None,
    missing: Missing = None,
    decimal: DecimalMark = None,
    date_order: DateOrder = None,
    sheet: Sheet = None,
) -> None:
    """Fit BART or Bayesian CART to a table, and save the model."""
    from sklearn.exceptions import ConvergenceWarning

    from mixwell.cli.held_out import held_out_scores
    from mixwell.cli.outcomes import family_hints
    from mixwell.cli.roles import Roles
    from mixwell.cli.survival import SurvivalOptions
    from mixwell.cli.training import read_training_table
    from mixwell.interpretation.checks import ModelCheckWarning
    from mixwell.io import check_outputs
    from mixwell.io.tables import Request

    check_outputs([out, checkpoint], [data], allow_streams=False)
    if not 0 <= holdout < 1:
        raise ValueError(f"--holdout is a share from 0 to 1, such as 0.2, not {holdout:g}.")
    if holdout and folds:
        raise ValueError("--holdout and --folds are two ways to score the model. Give one.")
    if groups and no_groups:
        raise ValueError("--groups and --no-groups exclude each other. Give one.")
    if (split or split_by) and not (holdout or folds):
        raise ValueError("--split and --split-by are for --holdout or --folds. Give one of them too.")
    survival = SurvivalOptions(
        event, censored, upper, entry, cause, proportional, treatment, control, at, horizon
    )
    if propensity and (survival.is_survival or not treatment):
        raise ValueError("--propensity needs --treatment, and is not for survival. Leave it out.")
    roles = survival.roles if survival.is_survival else {"treatment": treatment, "propensity": propensity}
    given = {role: name for role, name in roles.items() if name is not None}
    said = Roles(
        target,
        weights,
        drop or [],
        keep or [],
        categorical or [],
        _parse_orders(ordered or []),
        given,
        exposure,
        _parse_groups(groups or []),
        offset,
    )
    if survival.is_survival or family or exposure or noise:
        if task is Task.classification:
            raise ValueError("the options for other outcomes need a numeric target. Leave out --task.")
        task = Task.regression
    if ordinal or target in said.orders:
        if task is Task.regression or (ordinal and model is Model.cart):
            raise ValueError(
                "ordered classes are for a BART classifier. Leave out the option that asks for another model."
            )
        task = Task.classification
    request = Request(decimal=decimal, date_order=date_order, sheet=sheet, missing=missing_codes(missing))
    training = read_training_table(
        data,
        said,
        task,
        request,
        holdout,
        seed,
        folds,
        split_by,
        split,
        ordinal=ordinal if model is Model.bart else False,
    )
    if threshold is not None and not ((holdout or folds) and len(set(training.fitted["y"].tolist())) == 2):
        raise ValueError("--threshold is for scoring two classes by --holdout or --folds. Leave it out.")
    outcome = (
        ("binary" if training.is_classification else "normal")
        if treatment and not survival.is_survival
        else None
    )
    plain_kind = "Classifier" if training.is_classification else "Regressor"
    estimator = _estimator(
        model,
        "BARTSurvival" if survival.is_survival else "CausalBART" if treatment else plain_kind,
        n_trees=trees,
        additive=additive,
        smooth=smooth,
        weights=weights_are and weights_are.value,
        n_chains=chains,
        n_warmup=warmup,
        n_draws=draws,
        thin=thin,
        moves=moves,
        n_jobs=jobs,
        random_state=seed,
        categorical=training.columns.overrides or None,
        target_scale="log" if log_target else None,
        sparse=sparse,
        noise=noise and noise.value,
        **survival.settings(training),
        exposure=training.roles.exposure,
        offset=training.roles.offset,
        groups={} if no_groups else training.roles.groups or None,
        family=family.value if family else "count" if exposure else outcome,
        ordinal=None if treatment else training.order,
        control=None if survival.is_survival else control,
    )
    is_plain_number = (
        plain_kind == "Regressor" and model is Model.bart and not (given or family or exposure or log_target)
    )
    hints = family_hints(training.fitted["y"]) if is_plain_number else []
    typer.echo("\n".join([*training.remarks, *hints]), err=True)
    if checkpoint is not None and checkpoint.exists():
        typer.echo(f"Going on from {checkpoint}.", err=True)
    with ExitStack() as stack:
        stack.enter_context(
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        )  # printed below
        warnings.simplefilter("ignore", ModelCheckWarning)
        warnings.filterwarnings("ignore", "Overlap is poor")
        if scheduler is not None:
            from mixwell.running.cluster import cluster_at

            stack.enter_context(cluster_at(scheduler))
        estimator.fit(**training.fitted, checkpoint=checkpoint)
    survival.describe_effects(estimator, training)
    named = {"target": training.roles.target, "weights": training.roles.weights} | training.roles.given
    estimator.overview_ = replace(
        estimator.overview_, roles={role: name for role, name in named.items() if name}
    )
    estimator.checks_ = estimator.checks_.for_command(training.row_numbers)
    estimator.save(out)  # first, so that a held-out row which cannot be scored does not cost the fit
    if checkpoint is not None:
        checkpoint.unlink(missing_ok=True)
    if model is Model.cart:
        typer.echo(f"{estimator.most_probable_tree()}\n")
    typer.echo("\n".join([str(estimator.diagnostics_), str(estimator.checks_), *estimator.overview_.notes]))
    typer.echo(f"Saved the model to {out}.", err=True)
    if holdout or folds:
        scores = held_out_scores(estimator, training, threshold, scheduler)
        estimator.overview_ = replace(estimator.overview_, held_out=scores)
        estimator.save(out)
        typer.echo(f"Held out, on {estimator.overview_.held_out}")


def _estimator(model: Model, kind: str, **settings: Any) -> Any:
    import mixwell

    if "BART" not in kind:
        kind = ("BART" if model is Model.bart else "BayesianCART") + kind
    elif model is Model.cart:
        raise ValueError("--model cart is for a number or for classes. Leave it out.")
    estimator = getattr(mixwell, kind)()
    chosen = {name: value for name, value in settings.items() if value is not None}
    if strays := [name for name in chosen if name not in estimator.get_params()]:
        option = {"n_trees": "trees", "target_scale": "log-target"}.get(strays[0], strays[0])
        raise ValueError(
            f"--{option} does not apply to this model, a {kind}. Leave it out, or see --model and --task."
        )
    return estimator.set_params(**chosen)


def _parse_groups(options: list[str]) -> dict[str, list[str]]:
    pairs = (option.partition("=")[::2] for option in options)
    return {name: [slope.strip() for slope in slopes.split(",") if slope.strip()] for name, slopes in pairs}


def _parse_orders(options: list[str]) -> dict[str, list[str]]:
    orders = {}
    for option in options:
        name, _, levels = option.partition("=")
        if not levels:
            raise ValueError(f"--ordered {option!r} lists no levels. Write it like --ordered size=S,M,L.")
        orders[name] = [level.strip() for level in levels.split(",")]
    return orders
