"""Secrets go, and everything else stays. Every secret here is made up."""

import json
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import claude_line, contents, write

from smithd.client import launch
from smithd.masking import Masker

rng = random.Random(1)
mask = Masker().text


def made_up(length, letters=string.ascii_letters + string.digits):
    return "".join(rng.choices(letters, k=length - 2)) + "A7"


def hexadecimal(length):
    return "".join(rng.choices("0123456789abcdef", k=length))


KEY_BODY = "\n".join(made_up(64) for _ in range(4))
TOKENS = [
    "AKIA" + made_up(16, string.ascii_uppercase),
    "ghp_" + made_up(36),
    "github_pat_" + made_up(82),
    "glpat-" + made_up(20),
    "sk-" + made_up(48),
    "sk-ant-api03-" + made_up(40) + "_-" + made_up(50),
    "sk-proj-" + made_up(60),
    "sk_live_" + made_up(24),
    "xoxb-1234567890-1234567890-" + made_up(24),
    "AIza" + made_up(35),
    "hf_" + made_up(34),
    "npm_" + made_up(36),
    f"SG.{made_up(22)}.{made_up(43)}",
    f"eyJ{made_up(30)}.eyJ{made_up(60)}.{made_up(43)}",
]
PLACED = [
    ("postgres://admin:{}@db.invalid/x", "FAKEPASS"),
    ("redis://:{}@cache.invalid", "p@ss-w0rd"),
    ("API_KEY={} next", made_up(24)),
    ("export OPENAI_API_KEY='{}'", hexadecimal(32)),
    ("AWS_SECRET_ACCESS_KEY={}\n", f"{made_up(12)}/{made_up(10)}+{made_up(16)}"),
    ("aws_secret_access_key = {}\n", made_up(40)),
    ("DB_PASSWORD={}\n", "correcthorse"),
    ("PGPASSWORD={} psql", "hunter2"),
    ("STRIPE_KEY={}", made_up(30)),
    ("SECRET_TOKEN={}", "fakesecret123456"),
    ('password = "{}"', "Tr0ub4dor&3"),
    ("  password: {}\n", "hunter22"),
    ('{{"client_secret": "{}"}}', made_up(32)),
    ('{{\\"apiKey\\":\\"{}\\"}}', made_up(32)),
    ('token: str = "{}"', made_up(32)),
    ("mysql --password={} shop", "s3cr3tpw"),
    ("gh auth login --token {}", made_up(30)),
    ("https://api.invalid/v1?access_token={}&page=2", made_up(30)),
    ("-H 'Authorization: Bearer {}'", made_up(30)),
    ("Authorization: Basic {}", "dXNlcjpmYWtlcGFzcw=="),
    ("curl -s -u admin:{} https://ci.invalid", "fakepw99"),
    *(
        ("DB_PASSWORD={}\n", password)
        for password in (
            "$ecretP4ss99",
            "@dmin12345!",
            "xK9(mP2qL7vN",
            "ab#9;Kq2LmZ",
            "pässwörd1234",
            "Tr0ub4dor&3xyzzy",
        )
    ),
    ("DB_PASSWORD={}&USER2=bob", "hunter22"),
    ("DB_PASSWORD={};python3 run.py", "hunter22"),
    ("API_KEY={}", "-k9Xq2LmZ8vB4nT7wY1s"),
    ("AWS_SECRET_ACCESS_KEY={}", "/Jalr1XUtnFEMI/K7MDENG/bPxRfiCYzEXAMPLEK"),
    ("postgres://admin:{}@db/x", "$up3rS3cret"),
    ("postgres://admin:{}@db/x", "%40bc12XYZ9"),
    ("Server=x;Password={};", "Summer2024"),
    ("spring.datasource.password={}", "Winter2024"),
    ('"password": "{}"', "SuperSecret"),
    ("POSTGRES_PASSWORD: {}", "supersecretpw"),
    ("mysql -p{}", "S3cr3tPass9"),
    *(
        (frame, "Xk29dLq8zAb3Cd4Ef")
        for frame in (
            'password          = "{}"',
            "DB_PASSWORD_PROD={}",
            "API_KEY_2={}",
            "GITHUB_TOKEN_CI={}",
            'api_key = b"{}"',
            "**Password:** {}",
            "**Password**: {}",
            "curl -s \\\n  -u admin:{} https://ci.invalid",
            "- name: DB_PASSWORD\n  value: {}\n",
            "define('DB_PASSWORD', '{}')",
            "CREATE ROLE shop WITH PASSWORD '{}';",
            "<password>{}</password>",
            "mysqldump -u root -p{} shop",
            "aws configure set aws_secret_access_key {}",
            '"password": ["{}"]',
            '"password": ["required", "{}"]',
        )
    ),
    ("https://hooks.slack.com/services/T000/B000/{}", made_up(24)),
    ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", f"\n{KEY_BODY}\n"),
    ('"-----BEGIN PRIVATE KEY-----{}-----END PRIVATE KEY-----"', f"\n{KEY_BODY}\n".replace("\n", "\\n")),
    ("-----BEGIN OPENSSH PRIVATE KEY-----{}\n... (cut off)", f"\n{KEY_BODY}"),
]
HARMLESS = [
    "let mut tokens = Vec::new();",
    "token = Token::Eof",
    "token: Utf8Token,",
    "token = self.lexer.next_token()",
    "password = getpass.getpass('Password: ')",
    "connect(password=db_password, token=access_token2)",
    "password: str | None = None",
    "password: Sha256Hash,",
    'api_key = os.environ["OPENAI_API_KEY"]',
    "apiKey: process.env.API_KEY,",
    "API_KEY=$API_KEY",
    "API_KEY=your-api-key-here",
    "TOKEN=$(cat token.txt)",
    "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
    "postgres://user:${PASSWORD}@db/x and http://localhost:8080/a@b",
    "git@github.com:team/shop.git",
    "PWD=/home/dev/src/shop2",
    "max_tokens=4096, input_token: 1234567890123",
    '"password": "Password must be long",',
    'token = "550e8400-e29b-41d4-a716-446655440000"',
    f"cache_key = '{hexadecimal(40)}'; CACHE_KEY={hexadecimal(40)}",
    f"commit {hexadecimal(40)} sha256:{hexadecimal(64)}",
    "the task-" + made_up(30) + " and sk-learn-model-selection-guide",
    'HEADER = "-----BEGIN PRIVATE KEY-----"\nFOOTER = "-----END PRIVATE KEY-----"',
    "Use Bearer authentication-tokens here. The password is wrong.",
    "if password == expected_password_1: pass",
    "tests pass: 123456 ok",
    "--- PASS: TestS3Upload (0.00s)",
    "--- PASS: TestParseV2Config/case_1a",
    "PASS: test_x86_64.sh",
    "PASS: tests/t1-basic.sh",
    "pass: tests/t1-basic.sh",
    "pass: 120/125",
    "first_pass: 12ms/op",
    'PASSWORD = r"^(?=.*[A-Z]).{8,}$"',
    "**Token:** `tokenizer_v2a` **Password:** minimum-8",
    "<token>IDENTIFIER_V2</token>",
    "LOGINDISABLED AUTH=CRAM-MD5",
    "<password>${env.DB_PW2}</password>",
    "SERVER_AUTH = '1.3.6.1.5.5.7.3.1'",
    "arn:aws:secretsmanager:*:*:secret:aws/ssm/3p/*",
    "password = args.p2a",
    "token = tokens_v2a.next",
    "first_pass = x1y2+z3",
    '"password": "Contraseña"',
    '"password": "パスワードを入力"',
    '"password": "パスワードは8文字以上"',
    '"password": "PasswordInput"',
    'CACHE_KEY="user:v2:profile"',
    "docker://alpine:3.18@sha256:abc",
    *(f"DB_PASSWORD={value}" for value in ("$db_password", "${X}", "$k8sV2Token", "@password1", "%DB_PW2%")),
    *(f"DB_PASSWORD={value}" for value in ("/run/secrets/db1", "b64decode(x1y2)", "config[env2]")),
    *(f"DB_PASSWORD_{suffix}=Xk29dLq8zAb3Cd4Ef" for suffix in ("FILE", "URL", "ID", "NAME", "HASH", "CI_ID")),
    "DB_PASSWORD: SecretStr",
    "DB_PASSWORD: unconfigured",
    "postgres://admin:%24%7BPASSWORD%7D@db/x",
    "docker run --name mysql -p3306:3306 mysql",
    'fields = ("password", "address1")',
    "'password' => ['required', 'between:8,64']",
]


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
@pytest.mark.parametrize("frame", ["{}", "use {} now", '"{}",', "密钥{}。", "first\\n{}", "--key={}"])
def test_a_known_shape_is_masked_anywhere(token, frame):
    before, after = frame.split("{}")
    masked = mask(frame.format(token))
    assert masked.removeprefix(before).removesuffix(after).strip("[]").split(":")[0] == "masked"
    assert token[-8:] not in masked


@pytest.mark.parametrize(("frame", "secret"), PLACED, ids=range(len(PLACED)))
def test_only_the_value_is_masked_in_a_telling_place(frame, secret):
    kinds = ("password", "secret", "token", "webhook", "private-key")
    assert mask(frame.format(secret)) in [frame.format(f"[masked:{kind}]") for kind in kinds]


@pytest.mark.parametrize("text", HARMLESS)
def test_code_hashes_and_placeholders_stay(text):
    assert mask(text) == text


@pytest.mark.parametrize("signs", ["!@#$%^&*", "!@#$%^&*()-_=+[]{}<>?/.,:;~"])
@pytest.mark.parametrize(
    "frame",
    ["DB_PASSWORD='§'", '"password": "§"', "password: §", "my password is §", "postgres://app:§@db/x"],
)
def test_nearly_all_generated_passwords_go_whatever_their_signs(frame, signs):
    chance, missed = random.Random(2), 0
    for _ in range(300):
        password = "".join(chance.choices(string.ascii_letters + string.digits + signs, k=16))
        masked = mask(frame.replace("§", password))
        assert mask(masked) == masked
        missed += any(password[start : start + 8] in masked for start in range(9))
    assert missed <= 15


def test_a_field_names_the_items_of_its_list_and_may_have_a_suffix():
    fields = {"password": ["Xk29dLq8z", "min:8,max:64"], "DB_PASSWORD_PROD": "Xk29dLq8z"}
    marker = "[masked:password]"
    assert Masker().json(fields) == {"password": [marker, "min:8,max:64"], "DB_PASSWORD_PROD": marker}


def test_headers_arguments_and_entries_are_masked_in_a_call(client):
    password, key = made_up(12), hexadecimal(32)

    def arguments(password, token, cookie):
        return {
            "headers": {"Authorization": f"Token {token}", "Cookie": f"lang=en; sid={cookie}"},
            "command": ["docker", "login", "-u", "bob", "-p", password, "registry.invalid"],
            "env": [{"name": "DB_PASSWORD", "value": password}, {"name": "REGION", "value": "eu-west-1"}],
        }

    given = arguments(password, key, key)
    stored = client.traces.add(
        session="s", role="assistant", content=f"{password} Token {key}", parts=[given]
    )
    assert stored.parts == [arguments("[masked:password]", "[masked:token]", "[masked:cookie]")]
    assert stored.content == "[masked:password] Token [masked:token]"


@given(
    st.lists(
        st.sampled_from([*TOKENS, *HARMLESS, *(f.format(s) for f, s in PLACED), "=", '"', "token=", "[", " "])
    )
)
def test_masking_twice_changes_nothing(pieces):
    masker = Masker(patterns=(r"\bmasked\b", "corp-[0-9]*"))
    once = masker.text("".join(pieces))
    assert masker.text(once) == once


def test_the_public_samples_stay_untouched(samples, client):
    assert client.import_logs([samples / "logs"], dry_run=True).secrets == []


def test_no_secret_reaches_any_file(home, smith, client):
    secrets = [TOKENS[1], TOKENS[5], "FAKEPASS", KEY_BODY[:64], "hunter22x"]
    text = f"before {TOKENS[1]} postgres://a:FAKEPASS@h/x {PLACED[-3][0].format(PLACED[-3][1])} after"
    call = {
        "type": "tool_use",
        "id": "c",
        "name": "Bash",
        "input": {"command": text, "password": "hunter22x"},
    }
    result = {"type": "tool_result", "tool_use_id": "c", "content": text}
    log = write(
        home / "s.jsonl",
        claude_line("s", "1", text),
        claude_line("s", "2", [call], 1, role="assistant"),
        claude_line("s", "3", [result], 2),
        json.dumps({"type": "custom-title", "customTitle": f"Rotate {TOKENS[5]}", "sessionId": "s"}) + "\n",
    )
    dry = smith("import", "--dry-run", log).stdout
    assert f"{log}:1: before [masked:github-token]" in dry
    assert "Would import 3 traces" in dry
    assert client.daemon.status().traces == 0
    smith("import", log)
    client.sessions.create(id="api", title=text, metadata={"nested": [{"api_key": TOKENS[5]}]})
    client.traces.add(
        session="api", role="user", content=text, parts=[text], metadata={"password": "hunter22x"}
    )
    client.sessions.summarize("s")
    assert len(client.search("before", "exact", type="trace")) == 4
    seen = (dry + smith("export").stdout).encode() + b"".join(
        path.read_bytes() for path in (home / ".smith").iterdir() if path.is_file()
    )
    launch.stop(client.places)
    assert [secret for secret in secrets if secret.lower().encode() in seen.lower()] == []


def test_an_unmasked_write_is_stored_whole_and_indexed_masked(client):
    client.sessions.create(id="s", title=f"title {TOKENS[1]}", mask=False)
    client.traces.add(session="s", role="user", content=f"key {TOKENS[1]}", mask=False)
    client.traces.add_many([{"session": "s", "role": "user", "content": TOKENS[1]}], mask=False)
    assert contents(client, "s") == [f"key {TOKENS[1]}", TOKENS[1]]
    assert client.sessions.get("s").title == f"title {TOKENS[1]}"
    assert not client.search(TOKENS[1][4:]) and not client.search(TOKENS[1], "exact")
    assert client.search("key")[0].snippet == "key [masked:github-token]"


def test_the_config_adds_patterns_and_turns_it_off_without_a_restart(home, smith, client):
    def stored(text):
        return client.traces.add(session="s", role="user", content=text).content

    assert stored("ticket corp-1234") == "ticket corp-1234"
    write(home / ".smith/config.toml", "[masking]\npatterns = ['corp-(\\d+)']\n")
    assert stored("ticket corp-1234") == "ticket corp-[masked:custom]"
    write(home / ".smith/config.toml", "[masking]\npatterns = ['(']\n")
    assert stored("ticket corp-1234") == "ticket corp-[masked:custom]"
    assert "no regular expression" in smith("import", write(home / "s.jsonl", "x"), status=1).stderr
    write(home / ".smith/config.toml", "[masking]\nenabled = false\n")
    assert stored(TOKENS[1]) == TOKENS[1]
