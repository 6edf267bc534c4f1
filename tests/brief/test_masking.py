from dataclasses import replace

import pytest

from baton_ls.brief.masking import MASK, Masker, find_secrets, mask
from baton_ls.brief.masking.entries import Secrets, masker_for, session_masker
from baton_ls.session.entries import AssistantMessage, Attachment, Header, ToolCall, ToolResult, UserMessage
from baton_ls.session.log import Transcript
from baton_ls.session.stored import Session
from tests.support.secret_forms import harmless_forms, secret_forms

RANDOM = "q7Zk2Lw9Xv4Bn8Rt5Yh3Jm6Pd1Fs0GcAe2Ui"  # secrets are put together here, so no scanner finds one
KEY = "-----BEGIN OPENSSH PRIVATE" + " KEY-----"


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("key is ", "sk-" + "ant-api03-" + RANDOM, "."),
        ("", "ghp" + "_" + RANDOM, ""),
        ("id ", "AKIA" + RANDOM[:16].upper(), ""),
        ("jwt ", "eyJ" + f"{RANDOM}.eyJ{RANDOM}.{RANDOM}", ""),
        ("postgres://app:", "p@ss-w0rd", "@db.internal:5432/shop"),
        ("curl -H 'Authorization: Bearer ", RANDOM, "' localhost"),
        ("DB_PASSWORD=", "correct-horse", "\nPORT=80"),
        ("DB_PASSWORD=", "Summer=2024", "\n"),
        ('{"password": "', "tiger=77", '"}'),
        ("export STRIPE_SECRET='", "some long words", "'"),
        ("İ MAPS_KEY=", RANDOM, "\r\n"),
        ('{"apiKey": "', RANDOM, '"}'),
        ("  password: ", "hunter22", "\n"),
        ("mysql --password ", "swordfish", " shop"),
        ("mysql -u root -p", "swordfish", " shop"),
        ("curl -s -u admin:", "swordfish", " localhost"),
        ("docker login -u me -p ", "swordfish", ""),
        ("CREATE USER app WITH PASSWORD '", "swordfish", "';"),
        ("<password>", "swordfish", "</password>"),
        ("'password' => '", "hunter22", "',"),
        ("  POSTGRES_PASSWORD: ", "swordfish", "\n"),
        ("the password is ", "Tr0ub4dor&3", ". Log in."),
        ("the password is ", "Summer=2024", ""),
        ("La contraseña de la base de datos es ", "Manzana_2210", ""),
        ("my API key is ", RANDOM, "."),
        ("git clone https://", RANDOM, "@git.example/a/b"),
        ("Cookie: session=", RANDOM, "; theme=dark"),
        ("", f"{KEY}\n{RANDOM}\n{RANDOM}\nAb==\n-----END OPENSSH PRIVATE KEY-----", "\nnext"),
        ('"', f"{KEY}\\n{RANDOM}\\n{RANDOM}", '"'),
        ("", f"{KEY}\n     2→{RANDOM}\n     3→{RANDOM}", "\n[cut]"),
    ],
)
def test_a_secret_is_masked_and_nothing_around_it(before, secret, after):
    assert mask(before + secret + after) == before + MASK + after
    assert not find_secrets(before + MASK + after)


@pytest.mark.parametrize(
    "text",
    [
        "commit 9877e045709794be3d0377907b64ad8d16ce7a5e",
        "src/task-management-dashboard_component_with_a_long_name.ts",
        "http://localhost:3000/users/@me",
        "API_KEY=$API_KEY OPENAI_API_KEY=your-key-here PWD=/srv/app MAX_TOKEN=4096",
        "const token = await getToken(user2); password: string; apiKey: process.env.API_KEY",
        "cache_key = 'user-profile-2024-01-01-v2'",
        "PASS: tests/test_login2.py",
        "password = models.CharField(max_length=128)",
        "the password bug is ticket SHOP-42",
        "the password is required, and the token is expired; DB_PASSWORD: string",
        "mysql -p shop; docker run -u 1000:1000 -p 8080:80 web; curl -u $USER:$PASS https://me@host.example",
        f"the file starts with {KEY} and so on",
    ],
)
def test_hashes_paths_and_code_are_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "unit",
    [
        *(
            "eyJ",
            "sk-",
            "://a:",
            "token=",
            "key ",
            KEY + "\n",
            "Bearer ",
            'pass="',
            "curl ",
            "://" + "a" * 30,
        ),
        *("token:", "token(", "password ", "a,password\n"),
    ],
)
def test_a_near_miss_repeated_is_scanned_once(unit):
    """A pattern that backtracked would run into the test's time limit."""
    assert mask(unit * 20_000 + " DB_PASSWORD=hunter22").endswith(MASK)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_no_part_of_a_secret_is_left_in_any_form(line_end):
    for form, secret in secret_forms():
        masked = mask(form.replace("\n", line_end))
        assert MASK in masked and secret[:5] not in masked and secret[-5:] not in masked, form
        assert not find_secrets(masked), form


def test_no_look_alike_is_touched():
    assert [form for form in harmless_forms() if mask(form) != form] == []


def test_a_long_value_is_masked_to_its_end():
    assert mask(f'token = "{RANDOM * 100}" # ok') == f'token = "{MASK}" # ok'


def test_a_value_is_masked_wherever_else_it_stands():
    masker = Masker(["DB_PASSWORD=hunter22", "SMTP_PASSWORD=marzipan"])
    assert masker.mask("try hunter22, or marzipan.") == f"try {MASK}, or {MASK}."
    for indent in ("", " ", "  "):
        assert (
            mask(f"{indent}hunter22 it is. password: hunter22") == f"{indent}{MASK} it is. password: {MASK}"
        )


def test_a_password_that_is_an_ordinary_word_does_not_destroy_other_text():
    masker = Masker(["POSTGRES_PASSWORD=postgres", "SMTP_PASSWORD=marzipan"])
    text = "start postgres from src/marzipan/db.py, and run test_marzipan"
    assert masker.mask(text) == text


def log_of(entries):
    return Transcript(Header(id="log", workspace=""), entries)


def test_a_stored_log_teaches_a_secret_whether_it_is_named_before_or_after_the_first_look():
    filler = [ToolResult(call_id="1", text="filler") for _ in range(250)]
    named = [*filler, UserMessage(text='Use password="Tr0ub4dor3x"'), *filler]
    document, secrets = "Log in with Tr0ub4dor3x, Wint3r!Garden or marzipan", Secrets()
    with Session.create(Header(id="", workspace=""), map(replace, named)) as session:
        assert secrets.masker_for("Nothing", session).learned == 0
        assert secrets.masker_for(document, session).mask(document).count(MASK) == 1
        session.write(UserMessage(text="API_SECRET=Wint3r!Garden\nDB_PASSWORD=marzipan"))
        assert secrets.masker_for(document, session).mask(document).count(MASK) == 3


def test_a_session_teaches_the_secrets_of_its_calls_and_results():
    entries = [
        UserMessage(text="Tr0ub4dor3x " * 10),
        AssistantMessage(parts=[ToolCall("1", "connect", {"login": {"password": "Tr0ub4dor3x"}})]),
        ToolResult(call_id="1", text="filler\n" * 200_000),
        ToolResult(call_id="1", text=f"- name: API_TOKEN\n  value: {RANDOM}\n"),
        ToolResult(call_id="1", text="filler " * 100 + "\nDB_PASSWORD=marzipan"),
    ]
    document = f"- Log in with `Tr0ub4dor3x` or marzipan and {RANDOM}, at commit 9877e04."
    expected = f"- Log in with `{MASK}` or {MASK} and {MASK}, at commit 9877e04."
    assert mask(document) == document
    assert session_masker(entries).mask(document) == expected
    assert masker_for(document, log_of(entries)).mask(document) == expected


ENV = """\
APP_NAME=acmeshop
NODE_ENV=test
DB_CONNECTION=sqlite
# the old one was Wint3r!Garden
PARTNER=marzipan
export VAULT_X="orbit velvet canyon"
PIN=4821
HOOK=https://hooks.invalid/in/x7Kq2Lw9Xv4Bn8Rt5Y
"""
IN_ENV = ["Wint3r!Garden", "marzipan", "orbit velvet canyon", "4821", "x7Kq2Lw9Xv4Bn8Rt5Y"]


def exchange(tool, output, **arguments):
    return [AssistantMessage(parts=[ToolCall("1", tool, arguments)]), ToolResult(call_id="1", text=output)]


def numbered(form):
    return "".join(form.format(number, line) for number, line in enumerate(ENV.splitlines(True), 1))


@pytest.mark.parametrize(
    "entries",
    [
        exchange("bash", ENV, command="cat .env"),
        exchange("bash", ENV.replace("\n", "\r\n"), command=r"Get-Content config\.ENV.local"),
        exchange("bash", ENV, command="cd api && sudo head -n 20 ../secrets.yaml | sort"),
        exchange("bash", ENV, command="ssh deploy@host 'cat /srv/app/.env'"),
        exchange("bash", ENV, command="git show HEAD~1:.env"),
        exchange("bash", numbered("{}:{}"), command="grep -n . ~/.aws/credentials"),
        exchange("bash", numbered("api/.env:{}:{}") + "src/a.py:1:x = 1\n", command="grep -rn = ."),
        exchange("bash", "", command=f"cat > .env <<'EOF'\n{ENV}EOF"),
        exchange("Read", numbered("{:6}→{}"), file_path="/srv/app/.env"),
        [UserMessage(text="Why?", attachments=[Attachment(".env:1-8", ENV)])],
    ],
)
def test_whatever_is_read_from_a_file_of_secrets_is_masked_there_and_where_it_is_repeated(entries):
    repeated = "It has marzipan, `orbit velvet canyon`, x7Kq2Lw9Xv4Bn8Rt5Y and Wint3r!Garden."
    ordinary = "Run `NODE_ENV=test npm test` in acmeshop, against sqlite."
    for masker in (session_masker(entries), masker_for(repeated, log_of(entries))):
        masked = masker.mask(ENV + repeated)
        assert not [secret for secret in IN_ENV if secret in masked]
        assert f"PARTNER={MASK}\n" in masked and masker.mask(ordinary) == ordinary


@pytest.mark.parametrize("content", ["sunflower", "4f9a1c07e2b84d6f", "correct horse battery", f"{RANDOM}=="])
def test_a_file_that_holds_only_the_secret_needs_no_name(content):
    masker = session_masker(exchange("bash", f"{content}\n", command="cat config/master.key"))
    assert masker.mask(f"It is {content}.") == f"It is {MASK}."


@pytest.mark.parametrize(
    "output",
    [
        "data:\n  conn: VALUE\nkind: Secret\nmetadata:\n  name: shop-db2\n",
        '{\n  "data": {\n    "conn": "VALUE"\n  },\n  "kind": "Secret",\n  "name": "shop-db2"\n}',
    ],
)
def test_the_data_of_a_clusters_secret_is_masked_and_its_name_is_not(output):
    shown = output.replace("VALUE", "bWFyemlwYW4=")
    masker = session_masker(exchange("bash", shown, command="kubectl get secret shop-db2 -o $FORMAT"))
    assert masker.mask(shown) == output.replace("VALUE", MASK)


def test_output_beside_a_file_of_secrets_stays():
    tests = (
        "FAILED tests/test_cart.py::test_total - AssertionError\nError: connection refused by the server\n"
    )
    masker = session_masker(exchange("bash", f"PARTNER=marzipan\n{tests}", command="cat .env; pytest"))
    assert masker.mask(f"marzipan\n{tests}") == f"{MASK}\n{tests}"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat .env.example", "PARTNER=marzipan"),
        ("grep -rn process.env src", "src/a.js:3:const partner = process.env.PARTNER2;"),
        ("cut -d= -f1 .env", "DATABASE_URL\nPARTNER"),
        ("ls -la .env; cat notes.md", "-rw------- 1 dev dev 120 .env\nPARTNER=marzipan"),
        ("cat config.yaml", "image: shop-v2x\npartner: marzipan"),
    ],
)
def test_naming_such_a_file_is_not_reading_its_secrets(command, output):
    assert session_masker(exchange("bash", output, command=command)).mask(output) == output
