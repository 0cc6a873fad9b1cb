"""One module for each kind of page. Each defines `KIND`, a `PageKind`, and site.py finds it by being in this folder."""
