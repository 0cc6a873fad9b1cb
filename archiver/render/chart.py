"""Lays out the bar chart of messages over time, by day, week, month or year, whichever fits."""

import sqlite3
from collections import Counter
from collections.abc import Callable
from datetime import date
from itertools import dropwhile, pairwise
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
    tick: Callable[[int, int], str | None]
    """Returns the axis label of a period, if it has one at the given interval."""
    intervals: tuple[int, ...]


def _day_label(index: int) -> str:
    return labels.day(date.fromordinal(index).isoformat())


def _day_tick(index: int, every: int) -> str | None:
    return _day_label(index)[:-5] if date.fromordinal(index).day in range(1, 23, every) else None


def _week_tick(index: int, every: int) -> str | None:
    monday = date.fromordinal(7 * index + 1)
    return _day_label(7 * index + 1)[2:] if monday.day <= 7 and (monday.month - 1) % every == 0 else None


def _month_tick(index: int, every: int) -> str | None:
    return None if index % every else f"{labels.MONTHS[index % 12][:3] + ' ' if every < 12 else ''}{index // 12}"


_DAY = _Unit("day", _MAX_DAYS, _day_label, _day_tick, (7, 14, 28))
_WEEK = _Unit("week", 5 * _MONTHS_BY_WEEK, lambda n: f"the week of {_day_label(7 * n + 1)}", _week_tick, (1, 2, 3))
_MONTH = _Unit("month", 36, lambda n: f"{labels.MONTHS[n % 12]} {n // 12:04}", _month_tick, (3, 6, 12, 24, 60, 120))
_YEAR = _Unit("year", 10, str, lambda year, every: None if year % every else str(year), (5, 10, 50, 100, 500, 2000))


def activity(database: sqlite3.Connection, channel: int, by_day: bool = False) -> list[tuple[str, int]]:
    query = "SELECT period, messages FROM site_activity WHERE channel = ? AND is_day = ? ORDER BY period"
    return database.execute(query, (channel, by_day)).fetchall()


def chart_of(database: sqlite3.Connection, channel: int, path_of: Callable[[str], str]) -> Chart | None:
    """`path_of` gives the page of a month such as 2026-10."""
    months = _dated(activity(database, channel))
    if not months:
        return None
    if _month_index(months[-1][0]) - _month_index(months[0][0]) < _MONTHS_BY_WEEK:
        days = _dated(activity(database, channel, by_day=True))
        if _day_index(days[-1][0]) - _day_index(days[0][0]) < _MAX_DAYS:
            return _chart(days, _day_index, _DAY, path_of)
        return _chart(days, lambda day: (_day_index(day) - 1) // 7, _WEEK, path_of)  # Day 1 was a Monday.
    if len(_slots([_month_index(month) for month, _ in months], _MONTH)) <= _MAX_MONTHS:
        return _chart(months, _month_index, _MONTH, path_of)
    return _chart(months, lambda month: int(month[:4]), _YEAR, path_of)


def _dated(periods: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Leave out the undated messages, with which the chart would otherwise begin."""
    return list(dropwhile(lambda period: labels.is_undated(period[0]), periods))


def _month_index(month: str) -> int:
    return int(month[:4]) * 12 + int(month[5:]) - 1


def _day_index(day: str) -> int:
    return date.fromisoformat(day).toordinal()


def _slots(periods: list[int], unit: _Unit) -> list[int | None]:
    """Return the period at each position of the axis, with None where a long gap is cut out."""
    slots: list[int | None] = [periods[0]]
    for before, after in pairwise(periods):
        slots += [None] * _BREAK_SLOTS if after - before > unit.longest_gap else range(before + 1, after)
        slots.append(after)
    return slots


def _chart(
    periods: list[tuple[str, int]], index_of: Callable[[str], int], unit: _Unit, path_of: Callable[[str], str]
) -> Chart:
    counts: Counter[int] = Counter()
    links: dict[int, str] = {}
    for day_or_month, count in periods:
        counts[index := index_of(day_or_month)] += count
        links.setdefault(index, path_of(day_or_month[:7]))
    slots = _slots(list(counts), unit)
    step = 100 / max(len(slots), _MIN_SLOTS if unit is _DAY else 1)
    most = max(counts.values())
    bars = [
        Bar(
            round(place * step, 2),
            round(max(100 * counts[period] / most, 1.5), 1),
            unit.label(period),
            counts[period],
            links[period],
        )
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
    for every in unit.intervals:
        chosen = [(x, text) for x, period in periods if (text := unit.tick(period, every))]
        if len(chosen) <= _MAX_TICKS:
            break
    spaced: list[tuple[float, str]] = []
    for x, text in chosen[:_MAX_TICKS] or [(0, unit.label(periods[0][1]))]:
        if x + len(text) <= 99 and (not spaced or x - spaced[-1][0] >= 9):
            spaced.append((round(x, 2), text))
    return spaced
