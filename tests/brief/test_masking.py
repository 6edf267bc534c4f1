import pytest

from baton_ls.brief.masking import MASK, find_secrets, mask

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
        "the password is required, and the token is expired; DB_PASSWORD: string",
        "mysql -p shop; docker run -u 1000:1000 -p 8080:80 web; curl -u $USER:$PASS https://me@host.example",
        f"the file starts with {KEY} and so on",
    ],
)
def test_hashes_paths_and_code_are_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "unit",
    ["eyJ", "sk-", "://a:", "token=", "key ", KEY + "\n", "Bearer ", 'pass="', "curl ", "://" + "a" * 30],
)
def test_a_near_miss_repeated_is_scanned_once(unit):
    """A pattern that backtracked would run into the test's time limit."""
    assert mask(unit * 40_000 + " DB_PASSWORD=hunter22").endswith(MASK)
