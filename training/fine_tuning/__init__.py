"""Retraining a backbone on a project's labels. Only `trainer` imports torch."""
