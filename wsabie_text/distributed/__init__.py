"""Training and tagging on a Dask cluster. Only this package imports Dask.

`team` carries calls to the workers and outlives their deaths. `engine` turns each pass over the
corpus into such calls, `shard` answers them, and `replica` keeps the copies of the model equal.
"""

from importlib.util import find_spec

if not (find_spec("dask") and find_spec("distributed")):
    raise ImportError(
        'a cluster needs Dask, which the extra "dask" installs; '
        'run pip install ".[dask]" in the checkout'
    )
