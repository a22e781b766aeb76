"""Telling a model's thinking from what it says."""

import re
from itertools import islice
from typing import NamedTuple

from carepath.answers.patterns import pattern

_NAMES = "think|thinking|thought|reasoning|seed:think"
_OPENS = (
    rf"<(?:{_NAMES})>|\[THINK\]|◁think▷|<unused94>|<\|begin_of_thought\|>"
    r"|<\|channel\|>analysis|<\|channel>thought"
)
_CLOSES = rf"</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<unused95>|<\|end_of_thought\|>|<channel\|>"
_FINAL_CHANNEL = r"<\|channel\|>final\s*+(?:<\|constrain\|>[\w-]++\s*+)?<\|message\|>"
_TAG = pattern(rf"(?=[<\[◁])(?:(?P<opens>{_OPENS})|{_CLOSES}|{_FINAL_CHANNEL})", re.I)
# What leaves a reply before it enters history or is judged. Stored calls are found by that text.
_CONTROL = pattern(
    r"<\|start\|>assistant|<\|(?:im_end|eot_id|endoftext|return|end|message)\|>"
    r"|<\|(?:begin|end)_of_solution\|>|<end_of_(?:turn|utterance)>|</s>"
)
_ANY_CONTROL = pattern(
    r"(?=[<\[])(?:<[|｜](?!(?:begin|end)_of_box)[^\s<>|｜]{1,40}+[|｜]?>|<\w{1,20}+\|>"
    r"|\[\|\w{1,20}+\|\]|<(?:start|begin|beginning|end)_of_\w{1,20}+>|<seed:\w{1,20}+>"
    r"|<(?:/?s|[be]os|eo[adhmpt]|sop|sep|pad|unk|im_end|endoftext|用户|AI)>|<</?SYS>>"
    r"|<(?:unused|extra_id_|reserved_|SPECIAL_)\d{1,6}+>"
    r"|\[(?:/?INST|[BE]OS|PAD|SEP|gMASK|TOOL_CALLS|UNUSED_TOKEN_\d{1,6}+)\]|\[e~\[)"
    r"(?:(?:assistant|model)(?=\n|<))?"
)
# A reply is over at these. <|end|> is none of them, since it also ends a channel.
_END = pattern(
    r"<[|｜](?:endoftext|end[_▁]of[_▁](?:text|sentence|turn(?:_token)?)|im_end|eot(?:_id)?|return)"
    r"[|｜]>|<(?:/s|(?:seed:)?eos|endoftext|end_of_(?:turn|utterance|sentence)|turn\|)>"
    r"|\[\|endofturn\|\]|\[EOS\]",
    re.I,
)
_NEXT_TURN = pattern(
    r"(?:<\|(?:im_start|start|start_header_id)\|>|<start_of_turn>|<\|turn>)user\b"
    r"|<[|｜](?:user|im_user|USER_TOKEN)[|｜]>|\[\|user\|\]|\[INST\]|<用户>",
    re.I,
)
# Servers that drop special tokens leave the channel names glued to the text.
_BARE_ANALYSIS = pattern(r"\s*+(?:assistant)?analysis(?=[A-Z\n<\u4e00-\u9fff])")
_BARE_FINAL = pattern(r"assistant ?final")
_THINKING_HEADING = pattern(r"\s*+#{1,6} *+Thinking *+\r?(?:\n|$)", re.I)
_FINAL_HEADING = pattern(
    r"^#{1,6} *+(?:Final (?:Response|Answer)|最终回答|最终答案)[:：]?", re.I | re.M
)


class Parts(NamedTuple):
    reasoning: str
    visible: str
    cut_off: bool


def split(reply: str) -> Parts:
    """A closing tag with no opening one ends reasoning too: many templates open it themselves."""
    for opening, closing in ((_BARE_ANALYSIS, _BARE_FINAL), (_THINKING_HEADING, _FINAL_HEADING)):
        if opened := opening.match(reply):
            closed = closing.search(reply, opened.end())
            if closed is None:
                return Parts(reply[opened.end() :].strip(), "", True)
            rest = _split_tags(reply[closed.end() :])
            thought = f"{reply[opened.end() : closed.start()]}\n{rest.reasoning}"
            return rest._replace(reasoning=thought.strip())
    glued = _BARE_FINAL.match(reply)
    return _split_tags(reply[glued.end() :] if glued else reply)


def _split_tags(reply: str) -> Parts:
    thought: list[str] = []
    said: list[str] = []
    thinking = False
    position = 0
    for tag in _TAG.finditer(reply):
        (thought if thinking else said).append(reply[position : tag.start()])
        position = tag.end()
        if not thinking and not tag["opens"]:
            thought += said
            said.clear()
        thinking = bool(tag["opens"])
    (thought if thinking else said).append(reply[position:])
    return Parts("\n".join(filter(None, thought)), "".join(said), thinking)


def split_reasoning(reply: str) -> tuple[str, str]:
    """(reasoning, visible text). Reasoning that was cut off is still reasoning."""
    reasoning, visible, _ = split(reply)
    return _CONTROL.sub("", reasoning).strip(), _CONTROL.sub("", visible).strip()


def first_turn(reply: str) -> Parts:
    """What `careful` reads: no control tokens, and nothing that follows the end of the reply."""
    struck_out = reply.find("<s>", 1) > 0  # then </s> is HTML
    ends = (end.start() for end in _END.finditer(reply) if not (struck_out and end[0] == "</s>"))
    for end in (*islice(ends, 2), len(reply)):
        reasoning, said, cut_off = split(reply[:end])
        if (visible := _without_control_tokens(said)) and not cut_off:
            break
    return Parts(reasoning, visible, cut_off)


def _without_control_tokens(said: str) -> str:
    """Without any chat template's tokens, or the further turns that a model went on to invent."""
    kept: list[str] = []
    position = 0
    for token in _ANY_CONTROL.finditer(said):
        if before := said[position : token.start()].strip():
            kept.append(before)
        position = token.end()
        if kept and _NEXT_TURN.match(said, token.start()):
            return "\n".join(kept)
    return "\n".join([*kept, said[position:].strip()]).strip()
