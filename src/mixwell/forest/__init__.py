"""The compiled tree engine. It knows arrays of numbers, and no data frames."""
