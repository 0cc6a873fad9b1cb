"""Copies an archive from a host that is not trusted, with proof that its history only grew."""
