"""Encodes and decodes the archive format of docs/format.md. It uses no files, network, clock or randomness."""
