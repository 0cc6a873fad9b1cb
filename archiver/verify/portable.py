"""Checks a segment outside an archive: NAME.v4, its sidecar NAME.v4.manifest.json, and any NAME.v4.provenance.jsonl."""

from pathlib import Path

from archiver.errors import IntegrityFailure, InvalidInput, NotFound, UnverifiedProvenance
from archiver.format import checks, keys
from archiver.format.canonical import decode, encode
from archiver.format.documents import MAX_OBJECT_BYTES, Identity, Manifest, expect_identity
from archiver.format.packing import pack
from archiver.format.segment import decode_segment
from archiver.reader.objects import BadObject, blaming, fetch_blob
from archiver.runtime.files import write_whole
from archiver.storage.directory import DirectoryStore


class PortableSegment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sidecar_path = path.with_name(path.name + keys.SIDECAR_SUFFIX)
        self._store = DirectoryStore(path.parent)
        self._provenance_name = path.name + keys.SIDECAR_PROVENANCE_SUFFIX
        if not path.is_file():
            raise NotFound(f"There is no segment at {path}.")

    def verify(self, corpus_id: str | None, lineage: str | None) -> tuple[Manifest, bool]:
        """Returns the sidecar, and whether the provenance that it may cite was there to check too."""
        store = self._store
        try:
            manifest = self._sidecar()
            if not manifest:
                raise UnverifiedProvenance(
                    f"{self.path} has no sidecar {self.sidecar_path.name}, so nothing says whose events these are. "
                    "Get the sidecar from where the segment came, or attest its identity with `archiver sidecar`."
                )
            expect_identity(str(self.sidecar_path), manifest, corpus_id, lineage)
            with blaming(store, self.path.name):
                records = checks.check_segment(fetch_blob(store, self.path.name, manifest.segment), manifest)
            if not manifest.provenance or not self.path.with_name(self._provenance_name).exists():
                return manifest, not manifest.provenance
            with blaming(store, self._provenance_name):
                checks.attach_provenance(fetch_blob(store, self._provenance_name, manifest.provenance), records)
        except BadObject as error:
            raise self._damage(error) from None
        return manifest, True

    def attest(self, identity: Identity) -> Manifest:
        """Writes a sidecar that binds these bytes to the identity. It never replaces one that says something else."""
        store = self._store
        try:
            existing = self._sidecar()
            with blaming(store, self.path.name):
                records = decode_segment(store.get(self.path.name, MAX_OBJECT_BYTES) or b"")
            with blaming(store, self._provenance_name):
                if provenance := store.get(self._provenance_name, MAX_OBJECT_BYTES):
                    checks.attach_provenance(provenance, records)
        except BadObject as error:
            raise self._damage(error) from None
        manifest = pack(identity, records).manifest
        if not existing:
            write_whole(self.sidecar_path, encode(manifest))
        elif existing != manifest:
            expect_identity(str(self.sidecar_path), existing, identity.corpus_id, identity.history_lineage)
            raise InvalidInput(
                f"{self.sidecar_path} exists, and describes other bytes. Run `archiver verify {self.path}`."
            )
        return manifest

    def _sidecar(self) -> Manifest | None:
        with blaming(self._store, self.sidecar_path.name):
            data = self._store.get(self.sidecar_path.name, MAX_OBJECT_BYTES)
            return None if data is None else decode(data, Manifest)

    def _damage(self, error: BadObject) -> IntegrityFailure:
        return IntegrityFailure(f"{self.path.with_name(error.key)}: {error.problem}. Get a good copy.", **error.details)
