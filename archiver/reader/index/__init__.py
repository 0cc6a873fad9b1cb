"""The disposable cache that makes a run cost what is new: where each id and conversation lies in an archive."""
