"""Naming the user's language. A small model follows "write in Portuguese" better than "in their language"."""

import re
from collections import Counter

from baton_ls.brief.quoting import blanked, code_spans

_SCRIPTS = {
    "Japanese": r"[\u3040-\u30ff]",
    "Korean": r"[\uac00-\ud7af]",
    "Chinese": r"[\u4e00-\u9fff]",
}
# Frequent words that no other language here uses as often.
_WORDS = {
    "English": "the and to is of it that with this you please what should",
    "Portuguese": "não você uma com os do da são está também ao isso em é agora pelo seu arquivo depois",
    "Spanish": "el los las una y con del pero también esto ahora qué archivo después puedes",
    "French": "le les des est et une pas dans pour avec je vous ce du sur fichier",
    "German": "der die das und ist nicht ein eine mit bitte ich den für auf zu",
    "Italian": "il gli di che non è per della sono questo anche nel adesso",
    "Dutch": "het een van niet ik dat voor met zijn ook naar",
    "Russian": "и что это не как нужно пожалуйста все чтобы если",
}


def language_of(messages: list[str]) -> str:
    """Returns the English name of these messages' language, or nothing when that is not plain."""
    text = " ".join(blanked(each[:600], code_spans(each[:600])) for each in messages[-30:]).lower()
    counts = Counter(re.findall(r"\w+", text))
    scores = {name: sum(counts[word] for word in listed.split()) for name, listed in _WORDS.items()}
    in_scripts = {name: len(re.findall(pattern, text)) for name, pattern in _SCRIPTS.items()}
    # About two such characters make a word, and most of the words have to be in that script.
    if sum(in_scripts.values()) > max(len(re.findall(r"[a-z]{2,}", text)) * 2, 8):
        return next(name for name, count in in_scripts.items() if count * 5 > sum(in_scripts.values()))
    if any(in_scripts.values()) and max(scores.values()) < sum(in_scripts.values()):
        return ""
    (best, most), (_, second) = Counter(scores).most_common(2)
    others = sum(count for word, count in counts.items() if not word.isascii())
    if best == "English" and others > most:  # quoted errors inside another language
        return ""
    return best if most >= max(3, second * 2) else ""
