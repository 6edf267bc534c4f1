"""What the user asked, what the agent said, and which question is still open."""

import itertools
import re
from collections import deque
from dataclasses import dataclass, field

from baton_ls.brief.facts.excerpt import bounded, clean, sentences
from baton_ls.brief.facts.replies import LIST_ITEM, plain
from baton_ls.brief.facts.reversals import is_for_now, lifts_a_rule, takes_back
from baton_ls.brief.facts.rules import is_promised, rules_in
from baton_ls.session.entries import UserMessage

_REQUEST = 16_000  # characters kept of one message
_REMARK = 6000
_RULES_COMPARED = 60  # a later sentence is held against this many of the newest rules
_GOES_ON = re.compile(
    r"\b(?:continue|proceed|go (?:on|ahead)|keep going|carry on|do it|resume|again)\b", re.I
)
_SMALL_TALK = re.compile(
    r"(?:\W|\b(?:ok|okay|yes|yep|yeah|no|nope|sure|thanks|thank|you|thx|great|good|nice|cool|wow|yo|hi|hey"
    r"|hello|perfect|please|lgtm|it|works|looks|sounds|that|\w)\b)*+",
    re.IGNORECASE,
)
_ANSWER = re.compile(
    r"(?:yes|yeah|yep|no|nope|sure|ok|go|do|continue|option|both|the \w+ one|\w)\b.{0,80}$", re.I
)
_PASSING = re.compile(
    r"^[a-z]+$|^(?!.*\b(?:can|could|would) (?:you|we)\b)(?:.*[?？]$|where |what |how\b)"
    r"|\b(?:thanks|wow|amazing|awesome|works|well done)\b",
    re.IGNORECASE,
)
_CONCRETE = re.compile(r"[`/_(]|\w\.\w|[a-z][A-Z]")
_GAVE_UP = re.compile(r"\b(?:unable to|could(?: not|n['’]t)|can(?:not|['’]t)|not yet|still fail\w*)\b", re.I)
_GOING_ON = re.compile(r"\b(?:(?:Next|Now),? (?:I['’]ll|I will|let me)|I(?:['’]ll| will) now) [^.\n]*\.?\s*$")
_INVITATION = re.compile(
    r"\b(?:let me know (?:which|whether|how|what)|please (?:confirm|choose|select))\b", re.I
)


@dataclass(slots=True)
class Remark:
    """Words of the agent."""

    id: int
    text: str
    request: int  # the number of the request that it was working on


@dataclass(slots=True)
class Request:
    id: int
    number: int  # from 1
    text: str
    answers: str = ""  # the question that a short message answers
    attached: list[str] = field(default_factory=list)
    reply: Remark | None = None  # the words that closed its turn
    led_to_calls: bool = False
    led_to_changes: bool = False
    left_open: bool = False  # with a failure, or with tasks in its plan
    withdrawn: list[str] = field(default_factory=list)  # its rules that the user took back later

    @property
    def size(self) -> int:
        """In bytes, which compare better across scripts than words or characters do."""
        return len(self.text.encode())

    @property
    def is_small_talk(self) -> bool:
        return len(self.text) < 40 and not self.attached and bool(_SMALL_TALK.fullmatch(self.text))

    @property
    def is_chatter(self) -> bool:
        """Praise or a passing question, which changed nothing and got no long answer."""
        if self.led_to_changes or self.attached or self.size > 80:
            return False
        return self.is_passing and len(self.reply.text if self.reply else "") < 600

    @property
    def is_passing(self) -> bool:
        """By its words alone."""
        return self.is_small_talk or bool(_PASSING.search(self.text) and not _CONCRETE.search(self.text))

    @property
    def stands_alone(self) -> bool:
        goes_on = self.size < 50 and _GOES_ON.search(self.text)
        is_bare_command = re.fullmatch(r"/[\w:-]+", self.text)
        return not (self.is_small_talk or goes_on or is_bare_command or (self.answers and self.size < 20))

    @property
    def taken_back(self) -> bool:
        """Whether it said little else than the rules that were withdrawn."""
        return sum(map(len, self.withdrawn)) * 2 > len(self.text)

    @property
    def finished(self) -> bool:
        if not self.reply or self.left_open:
            return False
        return not (_GAVE_UP.search(self.reply.text[:200]) or _GOING_ON.search(self.reply.text[-200:]))


@dataclass(slots=True)
class Rule:
    request: Request
    index: int  # among the rules of that request
    text: str


class Dialogue:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.rules: dict[str, Rule] = {}  # by their lower-cased text
        self.remarks: deque[Remark] = deque(maxlen=400)
        self.closing: Remark | None = None  # set while the agent's turn is over

    def hear(self, message: UserMessage) -> None:
        text = clean(bounded(message.text, _REQUEST))
        attached = [each.label for each in message.attachments if "." in each.label] + ["image"] * len(
            message.images
        )
        if not (text or message.attachments or message.images):
            return
        request = Request(message.id, len(self.requests) + 1, text, attached=attached)
        if self.closing and not {"?", "？"} & set(text[:100]) and (request.size < 30 or _ANSWER.match(text)):
            request.answers = _option(self.closing.text, text) or question_in(plain(self.closing.text))
        self._revise_rules(request)
        self.requests.append(request)
        self.closing = None

    def say(self, entry_id: int, text: str, *, closes: bool, left_open: bool) -> None:
        if text.strip():
            self.remarks.append(Remark(entry_id, bounded(text, _REMARK), len(self.requests)))
        spoke = self.remarks and self.remarks[-1].request == len(self.requests)
        self.closing = self.remarks[-1] if closes and spoke else None
        if self.closing and self.requests:
            request = self.requests[-1]
            request.reply, request.left_open = self.closing, left_open
            if not request.led_to_calls and request.stands_alone and is_promised(request.text, text):
                self._promise(request)
        elif self.requests:
            self.requests[-1].led_to_calls = True

    def was_taken_back(self, rule: str, after: int) -> bool:
        later = (request.text for request in self.requests[-200:] if request.id > after)
        return any(takes_back(sentence, rule) for text in later for sentence in sentences(text)[:12])

    def _promise(self, request: Request) -> None:
        """Unless its words gave a rule already, or took one back."""
        newest = next(reversed(self.rules.values()), None)
        if not (newest and newest.request is request) and not lifts_a_rule(request.text):
            self.rules[request.text.lower()] = Rule(request, 0, request.text)

    def _revise_rules(self, request: Request) -> None:
        said = sentences(request.text)[:12] if self.rules else []
        for key, rule in list(itertools.islice(reversed(self.rules.items()), _RULES_COMPARED)):
            at_once = request.number == rule.request.number + 1
            if is_for_now(rule.text) and not at_once:
                del self.rules[key]
            elif any(each.lower() != key and takes_back(each, rule.text, at_once=at_once) for each in said):
                del self.rules[key]
                rule.request.withdrawn.append(rule.text)
        for index, text in enumerate(rules_in(request.text)):
            self.rules[text.lower()] = Rule(request, index, text)


def question_in(reply: str) -> str:
    """The question that a reply ends on, in its exact words."""
    ending = [sentence for sentence in sentences(reply)[-6:] if len(sentence) > 3]
    asks = [s.rstrip("*_ )").endswith(("?", "？")) or bool(_INVITATION.search(s)) for s in ending]
    lists_options = bool(LIST_ITEM.match(reply.strip().rpartition("\n")[2]))
    if not any(asks if lists_options else asks[-2:]):
        return ""
    return " ".join(ending[asks.index(True) :])


def _option(reply: str, answer: str) -> str:
    """The line of a menu that an answer such as "b" or "2" picks."""
    picked = re.match(r"(?:option )?(\w)(?:$|\s?[-.,):])", answer, re.IGNORECASE)
    if not picked:
        return ""
    line = rf"^[\s*`#-]{{0,8}}(?:option )?[\[(]?{picked[1]}[\]).:].{{3,}}"
    options = re.findall(line, reply, re.IGNORECASE | re.MULTILINE)
    return str(options[-1]).replace("**", "").strip(" -") if options else ""
