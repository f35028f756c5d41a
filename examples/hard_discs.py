"""Hard discs as a liquid, at packing 0.48, and on the edge of the solid, at 0.72.

python examples/hard_discs.py [PICTURE] [N_DISCS] [N_SWEEPS]
"""

import sys

import mixwell as mw
from mixwell.plots import save_figure


def main(picture="discs.png", n=870, n_sweeps=20_000):
    for packing in (0.48, 0.72):
        run = mw.discs.simulate(int(n), packing, n_sweeps=int(n_sweeps), n_jobs=-1, random_state=0)
        print(run, end="\n\n")
        stem, _, suffix = str(picture).rpartition(".")
        save_figure(run.plot(), f"{stem}-{packing}.{suffix}")


if __name__ == "__main__":
    main(*sys.argv[1:])
