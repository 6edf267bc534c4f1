"""Texts that hold a secret, and texts that only look as if they did. Values are made up at run time."""

import random
import re
import string
from pathlib import Path

_FOLDER = Path(__file__).parent
_SLOT = re.compile(r"«(\w+)»")


def secret_forms(seed: int = 0) -> list[tuple[str, str]]:
    """Each text, with the secret that it holds."""
    values = made_up(random.Random(seed))
    return [
        (_SLOT.sub(lambda slot: values[slot[1]], form), values[_SLOT.findall(form)[0]])
        for form in _lines("secret.txt")
    ]


def harmless_forms() -> list[str]:
    return _lines("harmless.txt")


def made_up(rng: random.Random) -> dict[str, str]:
    def some(count: int, alphabet: str = string.ascii_letters + string.digits) -> str:
        return "".join(rng.choices(alphabet, k=count))

    def digits(count: int) -> str:
        return some(count, string.digits)

    def hexadecimal(count: int) -> str:
        return some(count, "0123456789abcdef")

    return {
        "key": some(32),
        "hex": hexadecimal(32),
        "b64": f"{some(17)}/{some(12)}+{some(12)}=",
        "uuid": "-".join(hexadecimal(count) for count in (8, 4, 4, 4, 12)),
        "pw": f"Tr{digits(1)}ub{some(5)}{digits(1)}x",
        "weak": f"summer{digits(4)}",
        "word": "marzipan",
        "phrase": "orbit velvet canyon mango",
        "symbols": f"k{digits(1)}#V!{some(4)}^(z*{digits(1)}Q",
        "printable": some(64, string.ascii_letters + string.digits + " !#$%&()*+,-./:;<=>?@[]^_{|}~"),
        "dollar": f"$uP{digits(1)}r{some(5)}!x",
        "amp": f"R{digits(1)}ck&R{digits(1)}ll{some(4)}",
        "at": f"P@ss{digits(2)}{some(5)}",
        "github": "ghp" + "_" + some(36),
        "gitlab": "glpat" + "-" + some(20),
        "anthropic": "sk" + "-ant-api03-" + some(93) + "AA",
        "openai": "sk" + "-proj-" + some(64),
        "aws": "AK" + "IA" + some(16, string.ascii_uppercase + "234567"),
        "slack": "xox" + f"b-{digits(12)}-{digits(12)}-{some(24)}",
        "stripe": "sk" + "_live_" + some(24),
        "google": "AI" + "za" + some(35),
        "npm": "npm" + "_" + some(36),
        "jwt": "ey" + f"J{some(20)}.eyJ{some(40)}.{some(43)}",
        "huggingface": "hf" + "_" + some(34, string.ascii_letters),
        "sendgrid": "SG" + f".{some(22)}.{some(43)}",
        "pypi": "pypi" + "-AgEIcHlwaS5vcmc" + some(60),
        "telegram": f"{digits(10)}:AA{some(33)}",
        "hook": f"T{digits(8)}/B{digits(8)}/{some(24)}",
    }


def _lines(name: str) -> list[str]:
    """In the files, ⏎ is a line break, and ¦ splits a word that a scanner would flag."""
    lines = (_FOLDER / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n").replace("¦", "") for line in lines]
