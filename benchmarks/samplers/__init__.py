"""The general samplers on three posteriors of posteriordb: accuracy, and speed beside their peers."""
