"""`mixwell discs`: the pressure and structure of hard discs in a box."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from mixwell.checks import require_count
from mixwell.cli.options import Plot, panel

_system, _run, _file = map(panel, ("The discs", "The run", "Files"))


def discs(
    n: Annotated[int | None, _system("The number of discs.")] = None,
    packing: Annotated[float | None, _system("The share of the box that they cover, such as 0.65.")] = None,
    walls: Annotated[
        bool | None, _system("Give the box walls. By default it is periodic.", "--walls")
    ] = None,
    aspect: Annotated[float | None, _system("The box's width over its height. By default 1.")] = None,
    method: Annotated[str | None, _run("event_chain, the default, or metropolis.")] = None,
    sweeps: Annotated[
        int | None, _run("Run exactly this many moves per disc, and not until converged.")
    ] = None,
    precision: Annotated[float, _run("Stop when the pressure's relative error is this small.")] = 0.001,
    max_sweeps: Annotated[
        int | None, _run("Give up after this many. By default, 2 billion moves in all.")
    ] = None,
    chains: Annotated[int | None, _run("Independent chains. By default 4.")] = None,
    jobs: Annotated[int | None, _run("Chains run at once. By default, one on each core.")] = None,
    seed: Annotated[int | None, _run("The same seed gives the same result.")] = None,
    resume: Annotated[
        Path | None, _file("Go on from this saved run. With --sweeps 0, only report it.")
    ] = None,
    out: Annotated[Path | None, _file("Save the run here, for --resume.")] = None,
    plot: Plot = None,
    pairs: Annotated[Path | None, _file("Write the pair correlation to this CSV file.")] = None,
    xyz: Annotated[Path | None, _file("Write the first chain's last configuration as extended XYZ.")] = None,
) -> None:
    """Simulate hard discs in a box, and give their pressure and order with error bars."""
    from mixwell import discs, io, plots

    io.check_outputs([out, plot, pairs, xyz], [resume])
    given: dict[str, Any] = {
        "n": n,
        "packing": packing,
        "walls": walls,
        "aspect": aspect,
        "method": method and method.replace("-", "_"),
        "n_chains": chains,
        "random_state": seed,
    }
    given = {name: value for name, value in given.items() if value is not None}
    if resume is not None and given:
        raise ValueError(
            "a resumed run keeps its discs, box, method, chains and seed. Leave those options out."
        )
    if resume is None and (n is None or packing is None):
        raise ValueError("give --n and --packing, as in --n 72 --packing 0.65, or --resume a saved run.")
    if jobs is not None:
        require_count("--jobs", jobs)

    run: Any = discs.simulate if resume is None else discs.load(resume).resume
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", RuntimeWarning)
        result = run(**given, n_sweeps=sweeps, precision=precision, max_sweeps=max_sweeps, n_jobs=jobs or -1)
    print(result)
    for remark in remarks:
        typer.echo(str(remark.message), err=True)

    if out is not None:
        result.save(out)
    if xyz is not None:
        result.configuration.write_xyz(xyz)
    if pairs is not None:
        import polars as pl

        io.write_csv(
            pl.DataFrame(list(result.pair_correlation), schema=["r", "g", "error"], orient="col"), pairs
        )
    if plot is not None:
        plots.save_figure(result.plot(), plot)
