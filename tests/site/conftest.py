import pytest

from archiver.render import placement
from archiver.render.pages import author, channel_directory, sitemap
from tests.site.support import Publisher


@pytest.fixture
def publish(cli, tmp_path):
    """`publish(lines, *options, to=None, **header)` gives the site's folder."""
    return Publisher(cli, tmp_path)


@pytest.fixture
def small_pages(monkeypatch):
    """Everything that is paged is paged early."""
    monkeypatch.setattr(placement, "PAGE_MESSAGES", 5)
    monkeypatch.setattr(placement, "PAGE_BYTES", 5000)
    monkeypatch.setattr(placement, "LIST_ENTRIES", 2)
    monkeypatch.setattr(placement, "_BATCH", 17)
    monkeypatch.setattr(channel_directory, "ENTRIES", 2)
    monkeypatch.setattr(author, "ENTRIES", 3)
    monkeypatch.setattr(author, "RECENT", 2)
    monkeypatch.setattr(sitemap, "ENTRIES", 7)
