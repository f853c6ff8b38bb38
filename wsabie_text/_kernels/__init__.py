"""The inner loops. They run without the GIL and without bounds checks.

An index is checked once, when its array is wrapped in a ``tables`` object or handed to a kernel
beside one, and trusted from then on.
"""
