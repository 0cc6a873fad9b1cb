"""Knows the parts of a mail that hide addresses or other files from the rules that clean attachments."""

from archiver.importers.mail import tnef

SIGNATURE_TYPES = {"application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature"}
_PGP_STARTS = (b"-----BEGIN PGP PUBLIC KEY BLOCK-----", b"-----BEGIN PGP SIGNATURE-----")

# The import's report groups files by these reasons.
CRYPTOGRAPHY = "a signature, a key or encrypted content"
NOT_DECODED = "a wrapper that cannot be opened"
_ENCLOSED_MAIL = "an enclosed mail or report"


def why_withheld(data: bytes, content_type: str) -> str:
    """Gives an empty string for a part that may be published."""
    if content_type.startswith("message/") or content_type == "text/rfc822-headers":
        return _ENCLOSED_MAIL
    if content_type in SIGNATURE_TYPES or content_type in ("application/pgp-keys", "application/pgp-encrypted"):
        return CRYPTOGRAPHY
    if data.startswith(_PGP_STARTS):  # A key has its owner's address in it.
        return CRYPTOGRAPHY
    # A mail that is enclosed in a winmail.dat starts with the 16 bytes that name its kind.
    return NOT_DECODED if content_type.startswith("multipart/") or tnef.SIGNATURE in data[:20] else ""
