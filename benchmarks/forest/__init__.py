"""The yardstick for the tree engine. Run a script as `python -m benchmarks.forest.NAME --help`."""
