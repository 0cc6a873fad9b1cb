"""The files of the search index and of the lookup tables, as docs/search.md describes them.

This package knows nothing of pages: render/search_files.py gives it the rows to encode.
"""

SEARCH_VERSION = 1
"""Raise this when the bytes of a search or lookup file change. tests/site/test_versions.py checks.

Browsers cache these files for ever, and the version is part of each run's name.
"""
