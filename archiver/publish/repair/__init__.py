"""Puts back the objects of an archive that are missing or damaged, for `publish` and for `mirror`."""
