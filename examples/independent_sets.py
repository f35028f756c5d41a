"""Count the ways to mark cells of a 10 x 10 grid so that no two are neighbours."""

from mixwell import problems

EXACT = 2_030_049_051_145_980_050

count = problems.count_independent_sets(problems.grid_graph(10, 10), random_state=0)
print(f"{count} The exact count is {EXACT:.3e}.")
count.plot(EXACT).savefig("independent-sets.png")
