"""The Edwards-Anderson spin glass on a 4 x 4 x 4 lattice, below its freezing point."""

from mixwell import problems

couplings = problems.random_couplings(problems.grid_graph(4, 4, 4, periodic=True), "normal", random_state=0)
glass = problems.sample_spin_glass(couplings, temperature=0.7, random_state=0)
print(glass, glass.sample.ladder, sep="\n")
glass.plot().savefig("spin-glass.png")
