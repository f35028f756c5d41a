"""Pairs of chains that are made to meet, for estimates without bias and bounds on the distance to the target."""
