"""Measuring a model on tagged documents, and the report of that."""
