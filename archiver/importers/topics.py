"""Finds the conversation of a message whose source names conversations by a text that people may change."""

from archiver.format.events import MessageCreated
from archiver.importers.drafts import Draft
from archiver.importers.ids import conversation_begun_by
from archiver.importers.lookups import Lookups
from archiver.importers.source_format import Copies


class Topics:
    """A topic follows its first message: whichever topic holds that message now continues its conversation.

    A new conversation takes its id from its first message, because a digest of the topic would outlive a takedown.
    """

    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups
        self._conversations: dict[str, str] = {}
        """The conversation of each topic that has gained a message in this run."""
        self._renamed: dict[str, str] = {}
        """The conversation whose first message each topic holds."""
        self._other_topics: dict[str, set[str]] = {}
        """By id, the topics of each new message that the input has under several."""

    def note_stored(self, event: MessageCreated, copies: Copies) -> None:
        conversation_id = event.data.conversation_id
        topics = {draft.topic for draft in copies if draft.topic} - self._renamed.keys()
        if topics and self._lookups.first_of(conversation_id) == event:
            self._renamed |= dict.fromkeys(topics, conversation_id)

    def note_new(self, copies: Copies) -> None:
        if len(topics := {draft.topic for draft in copies if draft.topic}) > 1:
            self._other_topics[copies[0].message_id] = topics

    def conversation_for(self, draft: Draft) -> str:
        assert draft.topic
        if draft.topic not in self._conversations:
            found = self._by_name(draft) or self._renamed.get(draft.topic)
            self._conversations[draft.topic] = found or conversation_begun_by(draft.message_id)
            for topic in () if found else self._other_topics.get(draft.message_id, ()):
                self._conversations.setdefault(topic, self._conversations[draft.topic])
        return self._conversations[draft.topic]

    def _by_name(self, draft: Draft) -> str | None:
        if self._lookups.first_of(draft.conversation_id):
            return draft.conversation_id  # Version 0.1 derived the id from the topic.
        for opener in self._lookups.openers(draft.title):
            first = opener.data
            is_here = (first.channel, (first.metadata or {}).get("source")) == (draft.channel, draft.source)
            if is_here and _folded(first.title) == _folded(draft.title):
                return first.conversation_id
        return None


def _folded(title: str | None) -> str:
    return (title or "").removeprefix("✔ ").casefold()
