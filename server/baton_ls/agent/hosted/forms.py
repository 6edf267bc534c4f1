"""A hosted agent's form as questions that are asked one at a time, and the answers as its content."""

from dataclasses import replace

from baton_ls.agent.hosted.pipes import nested
from baton_ls.agent.hosted.quirks import Place
from baton_ls.agent.ports import Inquire, Inquiry, Response
from baton_ls.agent.visible import visible
from baton_ls.codec import Json
from baton_ls.session.actions import records_of, text_of
from baton_ls.session.entries import Said

_NUMBERS: dict[str, type[int] | type[float]] = {"integer": int, "number": float}


async def fill_in(form: Json, call_id: str, inquire: Inquire, secret_at: Place, said: list[Said]) -> Json:
    """Returns the answer to the agent. Each of the user's answers is added to `said` as it is given."""
    fields, content = _fields(form), {}
    required = nested(form, "requestedSchema", "required")
    for key, field, other in fields or [("", {"type": "boolean"}, "")]:  # with no field, it wants consent
        options = _options(field)
        inquiry = Inquiry(
            call_id,
            *_wording(form, field),
            choices=[(visible(label), visible(detail)) for _, label, detail in options],
            several=field.get("type") == "array",
            takes_text=bool(other) or not options,
        )
        while (response := await inquire(inquiry)) and (values := _values(field, options, response)) is None:
            inquiry = replace(inquiry, detail=f"That is no {field['type']}.")
        if not response or values is None:
            if isinstance(required, list) and key in required:
                return {"action": "decline"}
            continue
        if values:
            content[key] = values if inquiry.several else values[0]
        if other and response.text:
            content[other] = response.text
        words = "; ".join(filter(None, [*(options[each][1] for each in response.picked), response.text]))
        said.append(Said("[a secret]" if nested(field.get("_meta"), *secret_at) else words, inquiry.text))
    is_given = content if fields else content.pop("", False)
    return {"action": "accept", "content": content} if is_given else {"action": "decline"}


def questions_in(form: Json) -> list[str]:
    return [_wording(form, field)[0] for _, field, _ in _fields(form)] or [text_of(form, "message")]


def _fields(form: Json) -> list[tuple[str, Json, str]]:
    """Returns each field's key, its schema, and the key of the text field for another answer to it."""
    properties = nested(form, "requestedSchema", "properties")
    fields: list[tuple[str, Json, str]] = []
    for key, field in properties.items() if isinstance(properties, dict) else ():
        if not isinstance(field, dict):
            continue
        is_text = field.get("type") == "string" and not _options(field)
        if is_text and fields and key.startswith(f"{fields[-1][0]}_") and _options(fields[-1][1]):
            fields[-1] = (*fields[-1][:2], key)
        else:
            fields.append((key, field, ""))
    return fields


def _wording(form: Json, field: Json) -> tuple[str, str]:
    """Returns the question, and the rest of the text. Agents put the question in any of three places."""
    texts = [text_of(field, "title"), text_of(field, "description"), text_of(form, "message")]
    texts = list(dict.fromkeys(filter(None, texts))) or ["The agent asks"]
    question = next((each for each in texts if each.rstrip().endswith(("?", "？"))), texts[0])
    return visible(question), visible("\n".join(each for each in texts if each != question))


def _options(field: Json) -> list[tuple[object, str, str]]:
    """Returns each option's value, label and description."""
    if field.get("type") == "boolean":
        return [(True, "Yes", ""), (False, "No", "")]
    choice = items if isinstance(items := field.get("items"), dict) else field
    plain = enum if isinstance(enum := choice.get("enum"), list) else []
    titled = [
        *records_of(choice, "oneOf"),
        *records_of(choice, "anyOf"),
        *({"const": each} for each in plain),
    ]
    return [
        (e.get("const"), text_of(e, "title") or str(e.get("const")), text_of(e, "description"))
        for e in titled
    ]


def _values(field: Json, options: list[tuple[object, str, str]], response: Response) -> list[object] | None:
    """Returns the values of an answer, or None when its text is not the number that the field wants."""
    if options:
        return [options[each][0] for each in response.picked]
    try:
        return [_NUMBERS.get(str(field.get("type")), str)(response.text)]
    except ValueError:
        return None
