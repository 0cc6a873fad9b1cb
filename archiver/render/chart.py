"""Lays out the bar chart of messages over time, by day, week, month or year, whichever fits."""

import sqlite3
from collections import Counter
from collections.abc import Callable
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from archiver.render import labels
from archiver.render.views import Bar, Chart

_MAX_DAYS = 92
_MONTHS_BY_WEEK = 18
_MAX_MONTHS = 480
_MIN_SLOTS = 21
_MAX_TICKS = 8
_BREAK_SLOTS = 3


class _Unit(NamedTuple):
    name: str
    longest_gap: int
    """A longer gap is cut out, so that one wrong date does not squeeze the rest into a corner."""
    label: Callable[[int], str]


_DAY = _Unit("day", _MAX_DAYS, lambda index: labels.day(date.fromordinal(index).isoformat()))
_WEEK = _Unit("week", 5 * _MONTHS_BY_WEEK, lambda index: f"the week of {_DAY.label(7 * index + 1)}")
_MONTH = _Unit("month", 36, lambda index: f"{labels.MONTHS[index % 12]} {index // 12:04}")
_YEAR = _Unit("year", 10, str)


def activity(database: sqlite3.Connection, channel: int, by_day: bool = False) -> list[tuple[str, int]]:
    query = "SELECT period, messages FROM site_activity WHERE channel = ? AND is_day = ? ORDER BY period"
    return database.execute(query, (channel, by_day)).fetchall()


def chart_of(database: sqlite3.Connection, channel: int) -> Chart | None:
    months = {int(period[:4]) * 12 + int(period[5:]) - 1: count for period, count in activity(database, channel)}
    if not months:
        return None
    if max(months) - min(months) < _MONTHS_BY_WEEK:
        days = {date.fromisoformat(period).toordinal(): count for period, count in activity(database, channel, True)}
        if max(days) - min(days) < _MAX_DAYS:
            return _chart(days, _DAY)
        return _chart(_summed(days, lambda day: (day - 1) // 7), _WEEK)  # Day 1 was a Monday.
    if len(_slots(list(months), _MONTH)) <= _MAX_MONTHS:
        return _chart(months, _MONTH)
    return _chart(_summed(months, lambda month: month // 12), _YEAR)


def _summed(counts: dict[int, int], longer: Callable[[int], int]) -> dict[int, int]:
    sums: Counter[int] = Counter()
    for period, count in counts.items():
        sums[longer(period)] += count
    return sums


def _slots(periods: list[int], unit: _Unit) -> list[int | None]:
    slots: list[int | None] = [periods[0]]
    for before, after in pairwise(periods):
        slots += [None] * _BREAK_SLOTS if after - before > unit.longest_gap else range(before + 1, after)
        slots.append(after)
    return slots


def _chart(counts: dict[int, int], unit: _Unit) -> Chart:
    slots = _slots(list(counts), unit)
    step = 100 / max(len(slots), _MIN_SLOTS if unit is _DAY else 1)
    most = max(counts.values())
    bars = [
        Bar(round(place * step, 2), round(max(100 * counts[period] / most, 1.5), 1), unit.label(period), counts[period])
        for place, period in enumerate(slots)
        if period is not None and period in counts
    ]
    breaks = [
        round((place + 1 + _BREAK_SLOTS / 2) * step, 2)
        for place, (before, after) in enumerate(pairwise(slots))
        if before is not None and after is None
    ]
    peak = max(bars, key=lambda bar: bar.messages)
    return Chart(unit.name, round(step * 0.8, 2), bars, peak, _ticks(slots, step, unit), breaks)


def _ticks(slots: list[int | None], step: float, unit: _Unit) -> list[tuple[float, str]]:
    """Return the axis labels, at the finest round interval that leaves them room."""
    periods = [(place * step, period) for place, period in enumerate(slots) if period is not None]
    marks: list[list[tuple[float, str]]]
    if unit is _DAY:
        days = [(x, date.fromordinal(period)) for x, period in periods]
        marks = [
            [(x, labels.day(day.isoformat())[:-5]) for x, day in days if day.day in chosen]
            for chosen in ((1, 8, 15, 22), (1, 15), (1,))
        ]
    elif unit is _WEEK:
        mondays = [(x, date.fromordinal(7 * period + 1)) for x, period in periods]
        firsts = [(x, day) for x, day in mondays if day.day <= 7]
        marks = [
            [(x, labels.day(day.isoformat())[2:]) for x, day in firsts if (day.month - 1) % every == 0]
            for every in (1, 2, 3)
        ]
    elif unit is _MONTH:
        marks = [
            [
                (x, f"{labels.MONTHS[period % 12][:3]} {period // 12}" if every < 12 else str(period // 12))
                for x, period in periods
                if period % every == 0
            ]
            for every in (3, 6, 12, 24, 60, 120)
        ]
    else:
        marks = [[(x, str(year)) for x, year in periods if year % every == 0] for every in (5, 10, 50, 100, 500, 2000)]
    chosen = next((ticks for ticks in marks if len(ticks) <= _MAX_TICKS), marks[-1][:_MAX_TICKS])
    spaced: list[tuple[float, str]] = []
    for x, text in chosen or [(0, unit.label(periods[0][1]))]:
        if x + len(text) <= 99 and (not spaced or x - spaced[-1][0] >= 9):
            spaced.append((round(x, 2), text))
    return spaced
