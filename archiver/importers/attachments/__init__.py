"""Turns the files that a source format hands over into attachments, and names each file in the message's body.

`contents` decides what may be published of one file, with the help of `images`, `tiff`, `texts` and `containers`.
"""
