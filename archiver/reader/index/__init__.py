"""A disposable cache of where each id and conversation lies in an archive, so that a run reads only new events."""
