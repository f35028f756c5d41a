"""Bayesian phylogenetics under the Jukes-Cantor model."""
