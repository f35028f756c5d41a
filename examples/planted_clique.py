"""Find 45 mutual friends among 2,000 people who know each other by the toss of a coin."""

from mixwell import problems

graph, planted = problems.planted_clique(2000, 45, random_state=0)
search = problems.find_clique(graph, size=45, random_state=0)
print(search)
print("It is the planted one." if search.clique == planted else "It is not the planted one.")
search.plot().savefig("planted-clique.png")
