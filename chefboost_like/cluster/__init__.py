"""Training on a Dask cluster. Only this package imports Dask.

The loop and the split search run in the client. The rows stay on the workers, binned, and do
the jobs on rows with the same kernels as on one machine.
"""

from importlib.util import find_spec

from chefboost_like.errors import ClusterError

if not all(map(find_spec, ("dask", "distributed", "cryptography"))):
    raise ClusterError(
        "Training on a cluster needs the extra [dask]. In the project's folder, run: "
        "pip install '.[dask]'"
    )
