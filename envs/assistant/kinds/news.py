"""What the user tells about people: changes to their details, which no card shows."""

import math
from typing import NamedTuple

from ..tables import Row
from .context import EVERYONE, Context
from .people import LINKS, PLACES, PersonState

_BE_THERE = {"city": "live in", "company": "work at"}
_GO_THERE = {"city": "move to", "company": "go to"}
_MOST_REQUESTS_RECALLED = 8


class _Trade(NamedTuple):
    """Two cities, or two companies, whose people trade places."""

    destinations: dict[str, str]
    wording: str


def news(context: Context, subtasks: int) -> list[str]:
    """Change some details from here on, and return how the user tells of it."""
    difficulty = context.difficulty
    rng = context.rng

    # Changes to one detail of one person.
    people_by_id = {}
    for _ in range(rng.successes(subtasks, difficulty.card_changes)):
        person = context.someone(hops=0)
        people_by_id[person["id"]] = person
    lines = [_change_one_detail(context, person) for person in people_by_id.values()]

    # Swaps, which depend on the details as they stand.
    draws_a_subtask = max(math.ceil(difficulty.swaps), 1)  # The rate may be above 1.
    for _ in range(subtasks * draws_a_subtask):
        if rng.chance(difficulty.swaps / draws_a_subtask):
            swap = rng.pick((_swap_groups, _flip_links, _swap_emailed, _swap_two))
            lines.append(swap(context))
    return lines


def _change_one_detail(context: Context, person: Row) -> str:
    """Give a person another manager, deputy, city or company. Returns the user's words."""
    cast = context.cast
    field = context.rng.pick((*LINKS, *PLACES))
    present = cast.detail(person, field)
    if field in LINKS:
        (other,) = cast.several(1, person, present)
        cast.set(person, field, other)
        name = other["name"]
    else:
        name = context.rng.pick([place for place in cast.choices[field] if place != present])
        cast.set(person, field, name)
    text = f"{name} is now the {field} of {person}."
    context.told[person["id"], field] = text
    return text


def _draw_trade(context: Context, field: str) -> _Trade:
    one, other = context.rng.several(context.cast.choices[field], 2)
    are = _BE_THERE[field]
    go = _GO_THERE[field]
    wording = f"those who {are} {one} {go} {other}, and those who {are} {other} {go} {one}."
    return _Trade({one: other, other: one}, wording)


def _draw_some_people(context: Context, field: str) -> tuple[list[PersonState], str]:
    """The states of all the people of one city or company, and the words for them."""
    place = context.rng.pick(context.cast.choices[field])
    states = [state for state in context.cast.states() if getattr(state, field) == place]
    return states, f"all the people who now {_BE_THERE[field]} {place}"


def _swap_groups(context: Context) -> str:
    """Within one city, two companies trade their people. Or, within one company, two cities."""
    kept_field, field = context.rng.shuffled(PLACES)
    states, who = _draw_some_people(context, kept_field)
    trade = _draw_trade(context, field)
    moves = {}
    for state in states:
        place = getattr(state, field)
        if place in trade.destinations:
            moves[state] = state.with_place(field, trade.destinations[place])
    context.cast.move_everyone(moves)
    text = f"Of {who}, {trade.wording}"
    context.told.setdefault((EVERYONE, field), text)
    return text


def _flip_links(context: Context) -> str:
    """For the people of one city or company, manager and deputy trade places."""
    states, who = _draw_some_people(context, context.rng.pick(PLACES))
    moves = {state: state._replace(flipped=not state.flipped) for state in states}
    context.cast.move_everyone(moves)
    text = f"For {who}, their manager becomes their deputy, and their deputy their manager."
    for link in LINKS:
        context.told.setdefault((EVERYONE, link), text)
    return text


def _swap_emailed(context: Context) -> str:
    """The people who were lately sent an email trade cities or companies."""
    most = context.rng.between(2, _MOST_REQUESTS_RECALLED)
    records = context.history.within_reach(context.number, most)
    people = {person["id"]: person for record in records for person in record.recipients("email")}
    if not people:
        return _swap_groups(context)
    field = context.rng.pick(PLACES)
    trade = _draw_trade(context, field)
    span = f"#{records[0].number} to #{records[-1].number}, both included"
    text = f"Of all the people to whom you sent an email for requests {span}, {trade.wording}"
    for person in people.values():
        place = context.cast.detail(person, field)
        if place in trade.destinations:
            context.cast.set(person, field, trade.destinations[place])
            context.told.setdefault((person["id"], field), text)
    return text


def _swap_two(context: Context) -> str:
    """Two people trade one detail."""
    rng = context.rng
    roll_back = context.checkpoint()
    one = context.someone(hops=rng.between(0, 1))
    other = context.someone(hops=rng.between(0, 1))
    field = rng.pick((*LINKS, *PLACES))
    ones_detail = context.detail(one, field)
    others_detail = context.detail(other, field)
    involved = [one, other, ones_detail, others_detail] if field in LINKS else [one, other]
    someone_is_in_twice = len({person["id"] for person in involved}) < len(involved)
    if someone_is_in_twice or ones_detail == others_detail:
        roll_back()
        return _flip_links(context)
    text = f"Two people trade their {field} with each other: {one}, and {other}."
    context.cast.set(other, field, ones_detail)
    context.cast.set(one, field, others_detail)
    for person in (one, other):
        context.told.setdefault((person["id"], field), text)
    return text
