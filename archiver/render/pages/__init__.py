"""One module for each kind of page. site.py imports every module here, and uses those that define `KIND`."""
