"""The option `--cluster`, which `publish`, `mirror`, `verify` and `sync` share."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from archiver.errors import Unavailable, WrongUsage

if TYPE_CHECKING:
    from archiver.runtime.workers import Cluster

cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Let the workers of this Dask scheduler do the work, as in tcp://HOST:8786."
)


def connect(address: str | None, places: Iterable[str], single_writer: bool = False) -> "Cluster | None":
    """Connect for as long as the command runs. `places` are the archives that the workers have to reach."""
    if not (address := (address or "").strip()):  # A scheduled job may pass a variable that is empty.
        return None
    for place in places:
        if "://" not in place:
            raise WrongUsage(
                f"A cluster's workers share no disk with this machine, so they cannot reach {place}. Use a bucket, "
                "or leave out --cluster to use this machine's cores."
            )
    if single_writer:
        raise WrongUsage(
            "--cluster needs a bucket with conditional writes, because only the lease stops the workers of a run that "
            "has died. It cannot be combined with a single writer's promise."
        )
    if not find_spec("distributed"):
        raise Unavailable(
            "--cluster needs the `cluster` extra. Install archiver again with it: in its source folder, "
            "pip install '.[cluster]'; or add the package with pip install distributed."
        )
    from archiver.render.version import site_version
    from archiver.runtime.cluster import DaskCluster

    cluster = DaskCluster(address, site_version)
    click.get_current_context().call_on_close(cluster.close)
    return cluster
