"""What a server's token counts say by themselves of how much of each prompt it took.

A cut prompt shows in the tokens that the server counts. No tokenizer is assumed, and nothing about
what a picture costs: a count is short only where no way of counting could have given it.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple

from carepath._util.hashing import digest
from carepath._util.tokens import estimate_tokens
from carepath.confidence.stated import INSTRUCTION
from carepath.request import Reply
from carepath.store.records import Call

SMALLEST_CONTEXT = 512
USUAL_CONTEXT = 2048
_MOST_PER_PICTURE = 16_384
_STEP = 1.02  # requests that are closer in length than this count as equally long
_FOREIGN_WORD = re.compile(r"[^\W\d\x00-\x7f]+")


class Size(NamedTuple):
    """Of one message, or of several."""

    least: int
    """Fewer tokens than any tokenizer takes for the text: real ones take four times as many."""
    least_by_letters: int
    """The same for any script, spaced or not, if the tokenizer knows its letters."""
    usual: int
    pictures: int
    tool_calls: int

    @classmethod
    def of(cls, message: Mapping[str, Any]) -> "Size":
        """`message` is as stored."""
        texts = [part for part in message["parts"] if isinstance(part, str)]
        text = "\n".join(texts)
        # A template may drop what the model thought. Runs of signs can be one token.
        kept = "" if message["role"] == "assistant" else text
        least = min(sum(map(str.isalpha, kept.split())) // 3, len(kept) // 16)
        letters = 0 if kept.isascii() else sum(map(len, _FOREIGN_WORD.findall(kept)))
        media = [part for part in message["parts"] if not isinstance(part, str)]
        return cls(
            least,
            max(least, letters // 6),
            estimate_tokens(text),
            sum(len(part["video"]) if "video" in part else 1 for part in media),
            len(message.get("tool_calls", ())),
        )

    @classmethod
    def total(cls, sizes: Iterable["Size"]) -> "Size":
        return cls(*map(sum, zip((0,) * len(cls._fields), *sizes, strict=True)))


class Count(NamedTuple):
    """A server's count of one request's tokens."""

    tokens: int
    size: Size
    short: bool
    """Too few for the text, or for what was added to an earlier request."""
    stalled: bool
    """The same as for an earlier request that this one goes on from."""
    most: int
    """More tokens than the request is likely to hold."""


@dataclass
class Conversations:
    """One patient's calls to one agent. Add a call after those that it goes on from."""

    sizes: dict[str, Size] = field(default_factory=dict)
    """By digest. The caller has it `learn` a call's messages before adding the call."""
    _repeated_as: dict[str, str] = field(default_factory=dict)
    _by_last: dict[tuple[int, str], list[tuple[Sequence[str], object, int, int]]] = field(
        default_factory=dict
    )

    def learn(self, name: str, message: Mapping[str, Any]) -> None:
        """A question that asks for a confidence is repeated without that, and so counts without."""
        if message["parts"][-1:] == [INSTRUCTION]:
            message = {**message, "parts": message["parts"][:-1]}
            self._repeated_as[name] = plain = digest(message)
            self.sizes[plain] = Size.of(message)
        self.sizes[name] = Size.of(message)

    def add(self, call: Call) -> Count:
        if self._repeated_as:
            call = replace(call, messages=[self._repeated_as.get(x, x) for x in call.messages])
        usage, sizes = call.reply.usage, [self.sizes[name] for name in call.messages]
        whole = Size.total(sizes)
        # Some servers leave cached tokens out of the count, and give them beside it.
        most = usage.input + usage.cached + usage.cache_written
        short, stalled = most < whole.least, False
        length, before, floor_before = self._earlier(call)
        floor = 0
        earlier, added = Size.total(sizes[:length]), Size.total(sizes[length:])
        # Thinking that is sent back with a tool call stops counting at the next question.
        if length and added.usual >= 5 and not earlier.tool_calls:
            stalled = most == before
            # Pictures may share a budget, so that each costs less when there are more.
            if not (earlier.pictures and added.pictures):
                # A tokenizer may give a whole foreign text one token, but its count still rises.
                rose = most - before >= added.least + len(sizes) - length
                floor = floor_before + (added.least if rose else added.least_by_letters)
                # Behind a gateway, two servers may count one text a little differently.
                short |= most + floor_before // 20 + 32 < floor
        alike = self._by_last.setdefault((len(sizes), call.messages[-1]), [])
        alike.insert(0, (call.messages, call.options, usage.input, max(floor, usage.input)))
        del alike[32:]
        likely = 2 * whole.usual + _MOST_PER_PICTURE * whole.pictures
        return Count(usage.input, whole, short, stalled, max(likely, short * (before + most)))

    def _earlier(self, call: Call) -> tuple[int, int, int]:
        """Of the longest request that this one starts with: its messages, the tokens counted,
        and the fewest that it can hold, given all the requests before it."""
        for length in range(len(call.messages) - 1, 0, -1):
            last = length, call.messages[length - 1]
            for messages, options, tokens, floor in self._by_last.get(last, ()):
                if options == call.options and messages == call.messages[:length]:
                    return length, tokens, floor
        return 0, 0, 0


class Cuts:
    """Totals one server's counts, in any order and in constant memory."""

    def __init__(self) -> None:
        self.top = self._short = self._at_top = 0
        self._smallest_short, self._last_short, self._first_top = math.inf, 0.0, 0.0
        self._top_sizes: set[int] = set()
        self._top_stalled = False
        self._by_length: dict[int, tuple[int | None, int]] = {}
        """For each step of length: the count, if all its requests have one, and their number."""

    def add(self, call: Call, found: Count) -> None:
        tokens, size, short, stalled, most = found
        if tokens > self.top:
            self.top, self._first_top = tokens, call.at
            self._at_top, self._top_sizes, self._top_stalled = 0, set(), False
        if short:
            self._smallest_short = min(self._smallest_short, most)
            self._last_short = max(self._last_short, call.at)
        if tokens >= most or size.usual + SMALLEST_CONTEXT * size.pictures <= SMALLEST_CONTEXT:
            return
        short |= "prompt_cut" in call.reply.details
        self._short += short
        step = int(math.log(max(size.usual, 1), _STEP))
        shared, requests = self._by_length.get(step, (tokens, 0))
        alike = shared == tokens and not call.reply.usage.cached
        self._by_length[step] = tokens if alike else None, requests + (not short)
        if tokens == self.top:
            self._first_top = min(self._first_top, call.at)
            self._at_top += not short
            self._top_stalled |= stalled
            ranked = sorted({*self._top_sizes, size.usual})
            self._top_sizes = {*ranked[:2], ranked[-1]}

    @property
    def cut(self) -> int:
        # Ollama cuts to half its context. Counts that never reach that are placeholders.
        if self.top < SMALLEST_CONTEXT // 2 or self._hides_its_cache:
            return 0
        return self._short + (self._at_top if self._capped else 0) + self._halved()[1]

    def _halved(self) -> tuple[int, int]:
        """One count below the highest that all the longest requests have, and their number."""
        steps = sorted(self._by_length, reverse=True)
        tokens = self._by_length[steps[0]][0] if steps else None
        if tokens is None or not SMALLEST_CONTEXT // 2 <= tokens < self.top <= 2 * tokens:
            return 0, 0
        longest = list(takewhile(lambda step: self._by_length[step][0] == tokens, steps))
        if len(longest) < 3 or _STEP ** (longest[0] - longest[-1]) <= 1.25:
            return 0, 0
        return tokens, sum(self._by_length[step][1] for step in longest)

    @property
    def _capped(self) -> bool:
        """Whether requests of clearly different lengths all have the highest count."""
        sizes = self._top_sizes
        return self._top_stalled or (len(sizes) > 2 and max(sizes) > 1.25 * min(sizes))

    @property
    def _hides_its_cache(self) -> bool:
        """Whether a count is short for a request that must have fitted, as a larger one did.

        That proves nothing if the larger came after the context was raised.
        """
        raised = self._first_top > self._last_short and self._smallest_short > USUAL_CONTEXT
        return self._smallest_short < self.top and not raised


class Drops:
    """Whether a task ever counts more with its pictures than without. Add calls by patient."""

    def __init__(self) -> None:
        self._episode = ""
        self._openings: dict[tuple[str, str], dict[bool, Count]] = {}
        self._counts: set[int] = set()
        self._compared = self._risen = False

    def add(self, call: Call, found: Count) -> None:
        if call.episode != self._episode:
            self._episode, self._openings = call.episode, {}
        if not found.size.pictures and len(self._counts) < 2:
            self._counts.add(found.tokens)
        if len(call.messages) > 2:  # replies differ between arms
            return
        pair = self._openings.setdefault((call.task, call.step), {})
        pair[bool(found.size.pictures)] = found
        if len(pair) == 2:
            shown, blind = pair[True], pair[False]
            if (words := shown.size.usual - blind.size.usual) >= -16:
                self._compared = True
                self._risen |= (
                    shown.tokens - blind.tokens > max(1.5 * words, 0) + 6 * shown.size.pictures
                )

    @property
    def dropped(self) -> bool:
        """Counts that never vary are placeholders."""
        return self._compared and not self._risen and len(self._counts) > 1


def all_reasoning(reply: Reply) -> bool:
    finished = reply.finish == "stop"
    return finished and bool(reply.reasoning) and not (reply.text.strip() or reply.tool_calls)
