"""What a posterior says about the columns and the rows: importance, curves, rules and scores."""
