"""Comparisons with other packages."""
