"""One module for each kind of page. site.py imports every module here, so each must define `KIND`, a `PageKind`."""
