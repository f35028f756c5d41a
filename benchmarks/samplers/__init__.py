"""The general samplers on hard targets and on three posteriors of posteriordb, beside their peers."""
