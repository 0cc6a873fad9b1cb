import json
import struct
import zlib
from datetime import UTC, datetime, timedelta, timezone

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.events import MAX_EVENT_BYTES, decode_event, encode_event
from archiver.format.export import decode_line
from archiver.format.fields import MAX_SEQUENCE, Malformed, format_time, normalise_time, parse_time
from archiver.format.packing import cut
from archiver.format.segment import decode_segment, encode_segment
from archiver.format.twin import decode_twin, encode_twin
from tests.support.events import message, relationship, retraction

moments = st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=st.just(UTC))
metadata = st.dictionaries(st.from_regex(r"[a-z0-9_.-]{1,64}", fullmatch=True), st.text(), max_size=3)


@st.composite
def events(draw):
    sequences = sorted(draw(st.sets(st.integers(1, MAX_SEQUENCE), min_size=1, max_size=4)))
    optional = st.fixed_dictionaries({}, optional={"title": st.text(), "channel": st.text(), "metadata": metadata})
    return [
        draw(
            st.sampled_from(
                [
                    message(1, body=draw(st.text()), author=draw(st.text()), **draw(optional)),
                    relationship(3, 2, 1),
                    retraction(4, 3, author=draw(st.text())),
                ]
            )
        )
        | {"sequence": sequence, "occurred_at": format_time(draw(moments))}
        for sequence in sequences
    ]


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def record(event):
    return decode_line(json.dumps(event).encode())


def test_every_unicode_scalar_is_written_as_rfc_8785_says():
    named = {8: "\\b", 9: "\\t", 10: "\\n", 12: "\\f", 13: "\\r", 34: '\\"', 92: "\\\\"}
    scalars = [code for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    expected = "".join(named.get(code) or (f"\\u{code:04x}" if code < 32 else chr(code)) for code in scalars)
    assert encode("".join(map(chr, scalars))) == f'"{expected}"'.encode()


@given(events())
@pytest.mark.lengthy
def test_a_segment_has_the_documented_bytes_and_decodes_again(plain):
    expected = bytes.fromhex("45564c4f47000004")
    for event in plain:
        code = ["message.created", "relationship.asserted", "relationship.retracted"].index(event["type"]) + 1
        frame = struct.pack(">IBQ", len(canonical(event)), code, event["sequence"]) + canonical(event)
        expected += frame + struct.pack(">I", zlib.crc32(frame))
    records = [record(event) for event in plain]
    assert encode_segment(records) == expected
    assert decode_segment(expected) == records


@given(events(), st.data())
@pytest.mark.lengthy
def test_no_flipped_bit_or_cut_inside_a_frame_goes_unnoticed(plain, data):
    records = [record(event) for event in plain]
    segment = bytearray(encode_segment(records))
    with pytest.raises(Malformed):
        decode_segment(bytes(segment[: -data.draw(st.integers(1, len(records[-1].frame) - 1))]))
    segment[data.draw(st.integers(0, len(segment) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    with pytest.raises(Malformed):
        decode_segment(bytes(segment))


@given(moments, st.integers(-23 * 60, 23 * 60))
def test_a_time_is_the_same_in_any_zone(moment, minutes):
    text = normalise_time(moment.astimezone(timezone(timedelta(minutes=minutes))).isoformat())
    assert (text, parse_time(text)) == (format_time(moment), moment)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-10-21 11:30:00+02:00", "2026-10-21T09:30:00Z"),
        ("20261021T093000Z", "2026-10-21T09:30:00Z"),
        ("2026-10-21t09:30z", "2026-10-21T09:30:00Z"),
        ("2026-W43-3T04:30-05", "2026-10-21T09:30:00Z"),
        ("2026-294T09:30:00+0000", "2026-10-21T09:30:00Z"),
        ("2026-10-21T09.5Z", "2026-10-21T09:30:00Z"),
        ("2026-10-21T09:30,5Z", "2026-10-21T09:30:30Z"),
        ("2026-10-21T24:00:00Z", "2026-10-22T00:00:00Z"),
        ("2026-10-21T09:30:00.000Z", "2026-10-21T09:30:00Z"),
        ("2026-10-21T09:30:00.25Z", "2026-10-21T09:30:00.250000Z"),
        ("2026-10-21T09:30:00.123456789Z", "2026-10-21T09:30:00.123456Z"),
    ],
)
def test_iso_8601_spellings(text, expected):
    assert normalise_time(text) == expected


@pytest.mark.parametrize(
    "text", ["2026-10-21T09:30:00", "2026-10-21", "2026-02-30T00:00:00Z", "2026-366T00:00Z", "0001-01-01T00:00+01:00"]
)
def test_times_without_one_meaning_are_refused(text):
    with pytest.raises(Malformed):
        normalise_time(text)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"author":', b'"author": '),
        (b"planner", b"\\u0070lanner"),
        (b'"content_type"', b'"channel":null,"content_type"'),
        (b'"body"', b'"author":"planner","body"'),
        (b'"schema_version":1', b'"schema_version":1.0'),
        (b":00Z", b":00.000000Z"),
        (b"9e37", b"9E37"),
    ],
)
def test_a_reader_takes_only_the_canonical_form(old, new):
    data = canonical(message(1))
    assert encode_event(decode_event(data)) == data
    assert old in data
    with pytest.raises(Malformed):
        decode_event(data.replace(old, new))


def test_an_event_may_have_exactly_8_mib():
    room = MAX_EVENT_BYTES - len(canonical(message(1, body="")))
    assert len(record(message(1, body="x" * room)).canonical) == MAX_EVENT_BYTES
    with pytest.raises(Malformed, match="limit"):
        record(message(1, body="x" * (room + 1)))


def test_a_segment_closes_at_4096_records_or_1_mib():
    small = [record(retraction(1, 1))] * 4097
    assert [(len(piece.records), piece.closed) for piece in cut(small)] == [(4096, True), (1, False)]
    room = 2**20 - len(encode_segment([record(message(1, body=""))]))
    assert [next(cut([record(message(1, body="x" * size))])).closed for size in (room - 1, room)] == [False, True]


@given(st.binary(min_size=1))
def test_a_twin_decodes_to_its_segment(data):
    assert decode_twin(encode_twin(data), len(data)) == data


@pytest.mark.parametrize("sized", [True, False])
def test_a_twin_is_exactly_one_frame_within_the_cap(sized):
    twin = zstandard.ZstdCompressor(write_content_size=sized).compress(bytes(10**6))
    assert decode_twin(twin, 10**6) == bytes(10**6)
    for data, limit in ((twin, 10**6 - 1), (twin + twin, 10**7), (twin + b"x", 10**6), (twin[:-1], 10**6), (b"", 9)):
        with pytest.raises(Malformed):
            decode_twin(data, limit)


@pytest.mark.parametrize("digest", ["../" * 21 + "x", "A" * 64, "a" * 64 + "\n", "a" * 63])
def test_only_a_digest_becomes_a_path(digest):
    with pytest.raises(Malformed):
        keys.segment(digest)
