"""Changing a trained model: new documents, and edits of its labels."""
