"""Which of several samples counts. The gold plays no part."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from carepath._util.hashing import canonical
from carepath.answers import Form, Policy, Value, fold
from carepath.answers.matching import meaning
from carepath.request import Reply
from carepath.scoring.votes import Vote


def count_votes(
    replies: Sequence[Reply], form: Form, question: str, policy: Policy, rng: random.Random
) -> tuple[int, Vote]:
    """The index of a reply with the commonest answer, and how the vote went.

    Short answers count by their meaning. A reply that gives no answer has no vote, and if none
    gives one, the first stands.
    """
    voters = defaultdict[str, list[tuple[str, int]]](list)
    for index, reply in enumerate(replies):
        if (value := reply.read(form, policy)[1]) is not None:
            voters[canonical(normal(value, form, question))].append((fold(str(value)), index))
    most = max(map(len, voters.values()), default=0)
    leaders = [_plainest(votes) for votes in voters.values() if len(votes) == most]
    vote = Vote(
        samples=len(replies),
        read=sum(map(len, voters.values())),
        agreed=most,
        tied=len(leaders) > 1,
        identical=len({reply.text for reply in replies}) == 1,
    )
    return rng.choice(leaders or [0]), vote


def _plainest(votes: Sequence[tuple[str, int]]) -> int:
    """The first reply in the commonest of these wordings, or else in the shortest."""
    counts = Counter(wording for wording, _ in votes)
    return min(votes, key=lambda vote: (-counts[vote[0]], len(vote[0]), vote[1]))[1]


def normal(value: Value | None, form: Form, question: str) -> object:
    if isinstance(value, dict):
        return {name: normal(part, form.fields[name], question) for name, part in value.items()}
    if isinstance(value, str):
        return value if form.options or form.own else meaning(value, question)
    return value and sorted(value)
