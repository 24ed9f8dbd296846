import pytest

from tests.schedulers.hpcpack.headnode import HeadNode


@pytest.fixture
def head(tmp_path):
    with HeadNode(tmp_path) as head:
        yield head


@pytest.fixture
def scheduler(head):
    return head.scheduler()
