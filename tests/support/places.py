"""Looking at a destination, be it a directory or a bucket."""

from archiver.format import keys
from archiver.reader import open_archive
from archiver.reader.walk import Reached
from archiver.storage import open_store


def tree(location, prefix=""):
    """Every file beneath `prefix`, with its bytes."""
    store = open_store(str(location))
    return {entry.key: store.get(entry.key, entry.size) for entry in store.list(prefix)}


def overwrite(location, key, data):
    open_store(str(location)).put([(key, data)])


def flip_byte(location, key, offset=-10):
    data = bytearray(open_store(str(location)).get(key, 2**30))
    data[offset] ^= 1
    overwrite(location, key, bytes(data))


def published(location):
    """What readers get: everything but the publisher's own state."""
    return {key: data for key, data in tree(location).items() if not key.startswith("archiver-state/")}


def beneath_head(location):
    """The catalogs, manifests, segments, twins and provenance that the head leads to."""
    reached = Reached(tree(location, "archive/"))
    reached.add(open_archive(str(location)), open_data=True)
    return {
        key: data
        for key, data in tree(location, "archive/").items()
        if key in reached.keys and "/snapshots/" not in key and "/signatures/" not in key
    }


def segment_keys(location):
    """In sequence order."""
    archive = open_archive(str(location))
    return [keys.segment(archive.manifest(span).sha256) for span in archive.spans()]
