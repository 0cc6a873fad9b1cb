"""Files that release c637d27 wrote. `make.sh` shows how."""

import lzma
import tarfile
from io import BytesIO
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def _packed():
    return lzma.decompress(Path(__file__).with_name("c637d27.tar.xz").read_bytes())


@pytest.fixture
def released(tmp_path, _packed):
    """A folder with a fresh copy of them."""
    folder = tmp_path / "released"
    with tarfile.open(fileobj=BytesIO(_packed)) as packed:
        for member in filter(tarfile.TarInfo.isfile, packed):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(packed.extractfile(member).read())
    return folder
