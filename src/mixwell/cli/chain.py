"""`mixwell chain`: the exact analysis of a transition matrix."""

from pathlib import Path
from typing import Annotated

import typer

from mixwell.cli.options import DecimalMark, Plot, Sheet


def chain(
    matrix: Annotated[
        Path,
        typer.Argument(
            help="A square table whose rows sum to 1, but for rounding. States are named by labels along its "
            "top or side, or else numbered from 1."
        ),
    ],
    eps: Annotated[float, typer.Option(help="The total-variation distance that counts as mixed.")] = 0.25,
    start: Annotated[
        str | None, typer.Option(help="Also give the time from this state, and plot it.")
    ] = None,
    lazy: Annotated[
        bool, typer.Option("--lazy", help="Analyse the chain that stays put half the time.")
    ] = False,
    plot: Plot = None,
    out: Annotated[Path | None, typer.Option(help="Write the whole stationary law to this CSV file.")] = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
) -> None:
    """Find how fast a finite Markov chain mixes: the exact time, beside its bounds."""
    import polars as pl

    from mixwell import chains, io, plots
    from mixwell.io.cells import naming

    io.check_outputs([plot, out], [matrix])

    probabilities, labels = io.read_matrix(matrix, decimal=decimal, sheet=sheet)
    with naming(matrix):
        analysed = chains.MarkovChain(probabilities, labels or map(str, range(1, len(probabilities) + 1)))
    if lazy:
        analysed = analysed.lazy()
    title = matrix.name + ", lazy version" * lazy
    print(f"{io.printable(title)}\n{chains.summary(analysed, eps, start)}")
    if out is not None:
        laws = analysed.stationary_laws()
        names = ["stationary"] if len(laws) == 1 else [f"stationary_{k + 1}" for k in range(len(laws))]
        io.write_csv(pl.DataFrame({"state": analysed.labels, **dict(zip(names, laws, strict=True))}), out)
    if plot is not None:
        plots.save_figure(chains.plot(analysed, eps, start, title), plot)
