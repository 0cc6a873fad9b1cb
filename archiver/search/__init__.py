"""The static search index and the lookup tables, as docs/search.md describes them.

`runs` plans the index, and `terms` writes it. `query`, `ranking`, `matching` and `results` answer a query from it,
step for step as the files of the same names in site/search/ do. This package knows nothing of pages or
archives: its callers give it the rows to encode, and the messages to check.
"""

SEARCH_VERSION = 2
"""Raise this when the bytes of a search or lookup file change. tests/site/test_versions.py checks.

Browsers cache these files for ever, and the version is part of each run's name.
"""
