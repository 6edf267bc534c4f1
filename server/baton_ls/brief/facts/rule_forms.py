"""The forms that a standing rule takes in a sentence, as against a task, a report or an answer."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Where a clause starts, so that a verb there is an order and not a report.
_LEAD = r"(?:^\W*|[,;:] |[-—] |\b(?:and|but|please|pls|also|so|just|you|btw|let['’]?s|then) )"
_POINTING = r"(?:it|this|that|these|those|them|the|a|an|my|your|one)\b"
_SHOULD = (
    r"(?:should|needs?|ha(?:s|ve) to|gets?|go(?:es)? (?:in|through|under|to)|belongs?|stays?|comes? with)"
)
_NOT_NOW = r"\b(?!.*\bnow\b)"
NOT = (
    r"(?:never(?! ?mind| \w+ed\b| said| saw| got)|do not|don['’]?t)"
    r"(?! (?:worry|bother|know|think|see|understand|have|get|care|seem|remember|follow|mind)\b)"
)
LASTING = (
    r"\b(?:from (?:now|here) on|going forward|in (?:the )?future|for (?:the )?future|at all times|as a rule"
    r"|rest of (?:the|this) session|a partir de a[hg]ora|de a[hg]ora e[mn]|désormais|dorénavant"
    r"|ab (?:jetzt|sofort)|in zukunft|d'ora in poi|впредь|отныне)\b|今後|これからは|以后|今后|앞으로"
)

# These are plain enough to count even in the middle of pasted text.
ORDER = _any_of(
    rf"^\W*(?:(?:please|also|and|but|important|note|remember)\W+)*(?:you )?(?:{NOT}|always|avoid"
    r"|must(?! be an? | have))\b",
    LASTING,
    r"\bunder no circumstances\b|^\W*(?:\w+ ){0,2}(?:rule|constraint|convention|restriction)s?\W*: +\S",
    r"^\W*(?:nunca|sempre|siempre|jamais|toujours|nie|niemals|immer|mai|никогда|всегда)\b",
    r"^\W*не \w+(?:й|йте|ите)\b",
    r"不要|禁止|必须|务必|不得|始终|一律|ないで|必ず|지 ?마|반드시|항상|절대",
)
_PROHIBITION = _any_of(
    rf"{_LEAD}(?:{NOT}|avoid|refrain|(?:stop|quit) \w+ing|hands off|stay (?:away|out))\b",
    r"\b(?:let['’]?s not|(?:try|careful|sure|remember|important) not to|(?:must|should)n['’]?t|may not)\b",
    r"\b(?:should (?:not|never|be no)|(?:not|never) (?:acceptable|allowed)|off[- ]limits|forbidden|banned)\b",
    r"\b(?:is|are) (?:read[- ]only|frozen|off the table)\b|^nothing (?:should|may|goes)|, ever[.!]?$",
    r"\b(?:you|we) can(?:['’]?t|not) (?:use|add|change|touch|break|upgrade|modify|rely)\b",
    r"\bcan(?:['’]?t|not) (?:change|break|grow|exceed|depend|import from|be changed)\b",
    r"\bwithout (?:changing|touching|breaking|adding|modifying|asking|checking|telling)\b",
    rf"{_LEAD}leave .{{1,60}}\b(?:alone|as is|as (?:it is|they are)|untouched|unchanged)\b",
    # "No mocks" has no verb. With one, or with a word of conversation, it is an answer or a report.
    rf"(?<!you ){_LEAD}no (?!{_POINTING}|(?:i|we|you|no|not|such|problem|worries|luck|idea|clue|need|rush|way"
    r"|longer|change|difference|errors?|output|response|results?|dice|good|wait|thanks|just|only|use|sorry)\b)"
    r"(?![^,.;]*\b(?:is|are|was|were|has|have|came|ran|still|yet|now|when|after|found|show\w*|\w{3,}ed)\b)\S",
)
_HABIT = _any_of(
    rf"{_LEAD}(?:always|prefer|make sure|remember (?:to|that|we)|stick (?:to|with)|preserve|maintain"
    r"|keep(?! (?:going|working|on|it up|trying|getting|looking|digging|the (?:first|second)))|default to"
    r"|stay (?:on|in|within|inside)|(?:ask|check with) (?:me )?(?:first|before)|wait for my|treat .{1,40} as"
    r"|only (?:use|touch|edit|change|modify|commit|push|run|add|work|write|comment))\b",
    r"^(?!.*\b(?:i|it) ).*\b(?:(?:before|after) (?:every|each|any)|before (?!\w*thing)\w+ing"
    r"|before you (?:commit|push|merge|delete|run|change|edit|touch|add|install|deploy|finish|say))\b",
    r"\b(?:whenever|(?:every|each|any) ?time) you\b|\bwhen in doubt\b|\b(?:unless|until) i (?:say|ask|tell)",
    r"\bif you(?:['’]re| are| get| ever)(?: \w+)? (?:stuck|unsure|sure|doubt|need)\b",
    r"\b(?:every|each|any|all) ?\w* (?:that )?(?:you|we) (?:add|write|touch|change|create|make|do)\b",
    r"\bone [\w ]{1,30} (?:per (?:commit|pr|file|line)|at a time)\b",
)
_NORM = _any_of(
    r"\b(?:must(?! (?:be (?:something|an?)|have been))|should (?:always|only)|important that)\b",
    rf"{_LEAD}(?:all|every|each|any|new|anything|everything)\b(?! time| of)[^,.]{{0,50}} {_SHOULD}{_NOT_NOW}",
    rf"{_LEAD}(?!{_POINTING})(?:\w+ )?\w{{3,}}s (?:should|need|have to|go in|belong|use|(?:are )?always"
    rf"(?! fail| time| crash)){_NOT_NOW}",
    r"\b(?:ha(?:s|ve) to|needs? to|should) (?:still )?(?:stay|remain|keep|support|fit|work (?:on|in))\b",
    r"\b(?:stays?|remains?|be) (?:backwards?[- ])?compatible\b|\b(?:house style|our convention|in general)\b",
    r"\bmax(?:imum)? (?:\w+ ){0,3}\d|\b(?:at most|no (?:more|longer) than) \d",
    r"^(?!.*\b(?:fails?|happens?|works?|shows?)\b).*\w only(?:[,.!]|$)",
)
_TASTE = _any_of(
    r"\b(?:i|we)(?:['’]d| would)? (?:only (?:want|use)|want no|prefer|rather|always (?!get)"
    r"|(?:never|don['’]?t|do not) (?:want|use|allow|do)\b"
    rf"|(?:hate|don['’]?t like) (?!{_POINTING}))",
    rf"{_LEAD}use .{{1,60}}\b(?:instead|not|never|only|rather than|everywhere|throughout|in all)\b",
    rf"{_LEAD}use \S+(?: \S+)? for (?!{_POINTING}|now)",
    r"\bwe use\b|\bwe(?:['’]re| are)(?: \w+)? on \D{2,20}\d",
    r"\b(?:in|for) this (?:project|repo|codebase)\b.*\buse|\beverywhere,? (?:please|pls)\b",
    rf"{_LEAD}(?:write|reply|answer|respond)\b.{{0,40}} in (?-i:[A-Z])\w+(?:ish|ese|an|ch)\b",
)
_ABROAD = _any_of(
    r"\b(?:nunca|não (?:us|alter|mud|mex|adicion|instal|faç)[ae]|sem (?:me )?perguntar|sin preguntar\w*)\b",
    r"\bno (?:uses|cambies|toques|modifiques|añadas|agregues|instales|hagas)\b",
    r"\b(?:niemals|(?:bitte|also) (?:keine?|nicht|immer)|(?:verwende|nutze|benutze) (?:immer|nur))\b",
    r"\b(?:n(?:e |['’])\w+ (?:pas|jamais|aucune?)|non (?:usare|modificare|toccare)|нельзя)\b",
)
FORMS = (_PROHIBITION, _HABIT, _NORM, _TASTE, _ABROAD)
