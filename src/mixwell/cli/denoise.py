"""`mixwell denoise`: from a column of noisy readings to a CSV of the signal and its band."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mixwell.checks import require_level
from mixwell.cli.options import DecimalMark, Out, Plot, Sheet


def denoise(
    signal: Annotated[Path, typer.Argument(help="A file with a column of evenly spaced readings, in order.")],
    column: Annotated[
        str | None, typer.Option(help="The column's name, or its position from 1, if there are several.")
    ] = None,
    out: Out = None,
    plot: Plot = None,
    level: Annotated[float, typer.Option(help="The probability that the band holds at each point.")] = 0.9,
    noise_sd: Annotated[
        float | None,
        typer.Option(help="The noise's standard deviation, if known. By default it is estimated."),
    ] = None,
    independent: Annotated[
        bool,
        typer.Option(
            "--independent",
            help="Assume independent noise of constant variance. By default counts, coarse rounding, "
            "repeated readings and autocorrelation are looked for.",
        ),
    ] = False,
    counts: Annotated[
        bool, typer.Option("--counts", help="The readings are counts, whose variance follows their mean.")
    ] = False,
    missing: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="A code for a missing reading. Repeat for more.")
    ] = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
) -> None:
    """Remove the noise from a signal with jumps, peaks or smooth stretches, and give a credible band."""
    import polars as pl

    from mixwell import dyadic, io, plots
    from mixwell.io.missing_codes import suspected_codes

    require_level(level, "--level")
    if counts and (independent or noise_sd is not None):
        raise ValueError(
            "--counts cannot go with --independent or --noise-sd, which mean constant noise. Give one."
        )
    io.check_outputs([out, plot], [signal])

    readings = io.read_signal(signal, column, decimal=decimal, missing=missing or (), sheet=sheet)
    for code in suspected_codes(readings):
        typer.echo(
            f"warning: {code:.15g} lies far from the other readings. "
            f"If it is a code for a missing one, give --missing {code:.15g}.",
            err=True,
        )
    result = dyadic.denoise(
        readings, noise_sd, noise="counts" if counts else "independent" if independent else "auto"
    )
    band = result.band(level)
    if plot is not None:
        from mixwell.plots.signals import plot_denoised

        title, band_label = io.printable(signal.name), f"{100 * level:g}% credible band"
        figure = plot_denoised(readings, result.estimate, band, band_label=band_label, title=title)
        plots.save_figure(figure, plot)
    columns = {"reading": readings, "estimate": result.estimate, "lower": band[:, 0], "upper": band[:, 1]}
    table = pl.DataFrame(columns, nan_to_null=True)
    io.write_csv(table, out or sys.stdout)

    source = "estimated" if noise_sd is None else "given"
    typer.echo(
        f"{len(readings):,} readings; noise standard deviation {result.noise_sd:.4g} ({source}).", err=True
    )
    for finding in result.findings:
        typer.echo(finding, err=True)
    if n_missing := table["reading"].null_count():
        typer.echo(f"Missing readings: {n_missing:,}. Their rows are left blank.", err=True)
    if result.noise_sd == 0:
        typer.echo(
            "No noise was found, so the readings are unchanged. To smooth them, give --noise-sd.", err=True
        )
