"""The input of the comparisons, and the builds that several parts share."""

import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tests.bench import generate
from tests.bench.measure import Run, archiver, fresh, in_turn, typical


class MailBuild(NamedTuple):
    imported: Run
    published: Run
    both: Run


def first_publish(source, out, *options):
    return archiver("publish", source, fresh(out, Path(os.environ["ARCHIVER_CACHE_DIR"])), *options)


class Inputs:
    """Each input is made when a part first needs it. A part leaves here the measurements that a later one can use."""

    def __init__(self, work, events, mail, repeat, peer_repeat):
        self.work, self.repeat, self.peer_repeat = work, repeat, peer_repeat
        self.corpus, self.site_of_mail, self.site_of_events = work / "corpus.db", work / "of-mail", work / "of-events"
        self._events, self._mail = events, mail
        self.event_builds, self.mail_builds = [], []
        self.hugo_and_pagefind = self.publish_to_ceph = None

    @cached_property
    def mail(self):
        return self._mail or generate.write_mail(fresh(self.work / "mail"), generate.mails(), 60_000)

    @cached_property
    def events(self):
        if self._events:
            return self._events
        archiver("import", fresh(self.work / "given.db"), self.mail)
        archiver("export", self.work / "given.db", "--output", events := fresh(self.work / "given.jsonl"))
        return events

    def build_from_events(self):
        self.event_builds.append(first_publish(self.events, self.site_of_events))
        return self.event_builds[-1]

    def build_from_mail(self):
        runs = archiver("import", fresh(self.corpus), self.mail), first_publish(self.corpus, self.site_of_mail)
        self.mail_builds.append(MailBuild(*runs, in_turn(*runs)))
        return self.mail_builds[-1].both

    def typical_mail_build(self):
        if not self.mail_builds:
            self.build_from_mail()
        return MailBuild(*map(typical, zip(*self.mail_builds, strict=True)))
