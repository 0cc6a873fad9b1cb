from contextlib import ExitStack
from functools import partial

import pytest

from tests.conftest import need
from tests.support.cluster import running_cluster
from tests.support.proxy import running_proxy


@pytest.fixture(scope="module")
def new_cluster(ceph_endpoint, tmp_path_factory):
    """Workers reach Ceph through a proxy of their own, and cannot see the folder with the tests' files and caches."""
    need("unshare")

    def start(stack, workers=2, tls=False):
        proxy = stack.enter_context(running_proxy(ceph_endpoint))
        hidden = tmp_path_factory.getbasetemp()
        cluster = stack.enter_context(running_cluster(workers, hidden, tls, AWS_ENDPOINT_URL=proxy.url))
        cluster.proxy, cluster.option = proxy, ("--cluster", cluster.address)
        return cluster

    return start


@pytest.fixture(scope="module")
def _lasting_cluster(new_cluster):
    with ExitStack() as stack:
        yield new_cluster(stack)


@pytest.fixture
def cluster(_lasting_cluster):
    _lasting_cluster.proxy.rule = None
    _lasting_cluster.proxy.seen.clear()
    return _lasting_cluster


@pytest.fixture
def own_cluster(new_cluster):
    """`own_cluster(workers)` starts one that the test may damage."""
    with ExitStack() as stack:
        yield partial(new_cluster, stack)


@pytest.fixture
def many_tasks(monkeypatch, small_segments):
    """A few dozen messages then make many tasks, and search runs of several parts."""
    monkeypatch.setattr("archiver.render.tasks.TASK_BYTES", 20_000)
    monkeypatch.setattr("archiver.render.search_files.PART_BYTES", 8000)
