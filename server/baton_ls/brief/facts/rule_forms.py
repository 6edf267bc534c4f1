"""The forms that a standing rule takes in a sentence, as against a task, a report or an answer.

They match lower-case text, and those with the same start share it: that is several times faster.
"""

import re

# Where a clause starts, so that a verb there is an order and not a report.
_CLAUSE = r"(?:^\W*|[,;:—-] |\b(?:and|but|please|pls|also|so|just|you|btw|let['’]?s|then) )"
_POINTING = r"(?:it|this|that|these|those|them|the|a|an|my|your|one)\b"
_SHOULD = (
    r"(?:should|needs?|ha(?:s|ve) to|gets?|go(?:es)? (?:in|through|under|to)|belongs?|stays?|comes? with)"
)
_NOT_NOW = r"\b(?!.*\bnow\b)"
_LANGUAGE = "english|german|spanish|french|portuguese|italian|dutch|polish|russian|chinese|japanese|korean"
NOT = (
    r"(?:never(?! ?mind| \w+ed\b| said| saw| got)|do not|don['’]?t)"
    r"(?! (?:worry|bother|know|think|see|understand|have|get|care|seem|remember|follow|mind)\b)"
)
LASTING = (
    r"\b(?:from (?:now|here) on|going forward|in (?:the )?future|for (?:the )?future|at all times|as a rule"
    r"|rest of (?:the|this) session|under no circumstances|a partir de a[hg]ora|de a[hg]ora e[mn]|désormais"
    r"|dorénavant|ab (?:jetzt|sofort)|in zukunft|d'ora in poi|впредь|отныне)\b"
    r"|今後|これからは|以后|今后|앞으로"
)

# These are plain enough to count even in the middle of pasted text.
_ORDER_OPENINGS = (
    rf"(?:(?:please|also|and|but|important|note|remember)\W+)*(?:you )?(?:{NOT}|always|avoid)\b",
    r"(?:you )?must\b(?! be an? | have)",
    r"(?:\w+ ){0,2}(?:rule|constraint|convention|restriction)s?\W*: +\S",
    r"(?:nunca|sempre|siempre|jamais|toujours|nie|niemals|immer|mai|никогда|всегда|не \w+(?:й|йте|ите))\b",
)
_ORDER_WORDS = "不要|禁止|必须|务必|不得|始终|一律|ないで|必ず|지 ?마|반드시|항상|절대"

_OPENING_A_CLAUSE = (
    # Prohibitions. "No mocks" has no verb; with one, or with a word of conversation, it is a report.
    rf"(?:{NOT}|avoid|refrain|(?:stop|quit) \w+ing|hands off|stay (?:away|out))\b",
    r"nothing (?:should|may|goes)\b",
    r"leave .{1,60}\b(?:alone|as is|as (?:it is|they are)|untouched|unchanged)\b",
    rf"(?<!you )no (?!{_POINTING}|(?:i|we|you|no|not|such|problem|worries|luck|idea|clue|need|rush|way|longer"
    r"|change|difference|errors?|output|response|results?|dice|good|wait|thanks|just|only|use|sorry)\b)"
    r"(?![^,.;]*\b(?:is|are|was|were|has|have|came|ran|still|yet|now|when|after|found|show\w*|\w{3,}ed)\b)\S",
    r"ever[.!]?$",
    # Habits.
    r"(?:always|prefer|make sure|remember (?:to|that|we)|stick (?:to|with)|preserve|maintain|default to"
    r"|keep(?! (?:going|working|on|it up|trying|getting|looking|digging|the (?:first|second)))"
    r"|stay (?:on|in|within|inside)|(?:ask|check with) (?:me )?(?:first|before)|wait for my|treat .{1,40} as"
    r"|only (?:use|touch|edit|change|modify|commit|push|run|add|work|write|comment))\b",
    # What holds for all things of a kind.
    rf"(?:all|every|each|any|new|anything|everything)\b(?! time| of)[^,.]{{0,50}} {_SHOULD}{_NOT_NOW}",
    rf"(?!{_POINTING})(?:\w+ )?\w{{3,}}s (?:should|need|have to|go in|belong|use|(?:are )?always"
    rf"(?! fail| time| crash)){_NOT_NOW}",
    # Choices.
    r"use .{1,60}\b(?:instead|not|never|only|rather than|everywhere|throughout|in all)\b",
    rf"use \S+(?: \S+)? for (?!{_POINTING}|now)",
    rf"(?:write|reply|answer|respond)\b.{{0,40}} in (?:{_LANGUAGE})\b",
)
_ANYWHERE = (
    # Prohibitions.
    r"(?:let['’]?s not|(?:try|careful|sure|remember|important) not to|(?:must|should)n['’]?t|may not)\b",
    r"(?:should (?:not|never|be no)|(?:not|never) (?:acceptable|allowed)|off[- ]limits|forbidden|banned)\b",
    r"(?:is|are) (?:read[- ]only|frozen|off the table)\b",
    r"(?:you|we) can(?:['’]?t|not) (?:use|add|change|touch|break|upgrade|modify|rely)\b",
    r"can(?:['’]?t|not) (?:change|break|grow|exceed|depend|import from|be changed)\b",
    r"without (?:changing|touching|breaking|adding|modifying|asking|checking|telling)\b",
    # Habits.
    r"(?:(?:whenever|(?:every|each|any) ?time) you|when in doubt|(?:unless|until) i (?:say|ask|tell))\b",
    r"if you(?:['’]re| are| get| ever)(?: \w+)? (?:stuck|unsure|sure|doubt|need)\b",
    r"(?:every|each|any|all) ?\w* (?:that )?(?:you|we) (?:add|write|touch|change|create|make|do)\b",
    r"one [\w ]{1,30} (?:per (?:commit|pr|file|line)|at a time)\b",
    # Norms and limits.
    r"(?:must(?! (?:be (?:something|an?)|have been))|should (?:always|only)|important that)\b",
    r"(?:ha(?:s|ve) to|needs? to|should) (?:still )?(?:stay|remain|keep|support|fit|work (?:on|in))\b",
    r"(?:(?:stays?|remains?|be) (?:backwards?[- ])?compatible|house style|our convention|in general)\b",
    r"(?:max(?:imum)? (?:\w+ ){0,3}|(?:at most|no (?:more|longer) than) )\d",
    # Tastes.
    r"(?:i|we)(?:['’]d| would)? (?:only (?:want|use)|want no|prefer|rather|always (?!get)"
    rf"|(?:never|don['’]?t|do not) (?:want|use|allow|do)\b|(?:hate|don['’]?t like) (?!{_POINTING}))",
    r"we(?: use\b|(?:['’]re| are)(?: \w+)? on \D{2,20}\d)",
    r"(?:(?:in|for) this (?:project|repo|codebase)\b.*\buse|everywhere,? (?:please|pls))\b",
    # Other languages.
    r"(?:nunca|não (?:us|alter|mud|mex|adicion|instal|faç)[ae]|sem (?:me )?perguntar|sin preguntar\w*)\b",
    r"no (?:uses|cambies|toques|modifiques|añadas|agregues|instales|hagas)\b",
    r"(?:niemals|(?:bitte|also) (?:keine?|nicht|immer)|(?:verwende|nutze|benutze) (?:immer|nur))\b",
    r"(?:n(?:e |['’])\w+ (?:pas|jamais|aucune?)|non (?:usare|modificare|toccare)|нельзя)\b",
)
# A word anywhere else in the sentence may show that these tell of something that happened.
_WHOLE = (
    r"(?=.*(?:before|after) )(?!.*\b(?:i|it) ).*\b(?:(?:before|after) (?:every|each|any)"
    r"|before (?!\w*thing)\w+ing"
    r"|before you (?:commit|push|merge|delete|run|change|edit|touch|add|install|deploy|finish|say))\b",
    r"(?=.* only(?:[,.!]|$))(?!.*\b(?:fails?|happens?|works?|shows?)\b)",
)

ORDER = re.compile(rf"^\W*(?:{'|'.join(_ORDER_OPENINGS)})|{LASTING}|{_ORDER_WORDS}")
FORM = re.compile(
    rf"^(?:{'|'.join(_WHOLE)})|{_CLAUSE}(?:{'|'.join(_OPENING_A_CLAUSE)})|\b(?=\w)(?:{'|'.join(_ANYWHERE)})"
)
