"""Answers search_quality.py's queries with Xapian: English stems, any word, and one result for each conversation."""

import json
import sys
import tempfile

import xapian

TITLE_WEIGHT = 3

job = json.load(sys.stdin)
with tempfile.TemporaryDirectory() as folder:
    database = xapian.WritableDatabase(folder, xapian.DB_CREATE_OR_OVERWRITE)
    indexer, parser = xapian.TermGenerator(), xapian.QueryParser()
    for part in (indexer, parser):
        part.set_stemmer(xapian.Stem("english"))
    for message_id, conversation_id, title, body in job["documents"]:
        document = xapian.Document()
        document.set_data(message_id)
        document.add_value(0, conversation_id)
        indexer.set_document(document)
        indexer.index_text(title, TITLE_WEIGHT)
        indexer.increase_termpos()
        indexer.index_text(body)
        database.add_document(document)
    database.commit()
    enquire, answers = xapian.Enquire(database), []
    enquire.set_collapse_key(0)
    for query in job["queries"]:
        enquire.set_query(parser.parse_query(query, 0))
        answers.append([match.document.get_data().decode() for match in enquire.get_mset(0, 10)])
    database.close()
json.dump(answers, sys.stdout)
