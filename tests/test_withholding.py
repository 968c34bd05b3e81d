"""What a call prints is withheld if its whole purpose is a secret. Every secret here is made up."""

import json

import pytest
from support import claude_line, write

from smithd.masking import Masker, Shown, reveals_secrets

W = "[masked:withheld]"


def stored(command, output, paths=None):
    shown = reveals_secrets(command, paths)
    safe = Masker().withheld(output, shown)
    assert Masker().withheld(safe, shown) == safe
    return safe


@pytest.mark.parametrize(
    "command",
    [
        "cat .env",
        "cat < api/.env.production 2>/dev/null",
        'cd "my app" && head -n 20 .env.local',
        "sudo -u deploy cat /srv/shop/prod.env",
        "bash -lc 'cd api && sed -n \"1,40p\" .env'",
        "grep -v '^#' .env | sort",
        "tail -5 ~/.ssh/id_ed25519",
        "cat ~/.aws/credentials ~/.netrc ~/.npmrc ~/.pgpass ~/.kube/config",
        "ssh prod 'cat /srv/.env'",
        "docker compose exec web cat .env",
        "git show HEAD:.env",
        "cut -d = -f 2 .env",
        "gh auth token",
        "GH_HOST=git.example gh auth token | head -c 12",
        "gcloud auth application-default print-access-token",
        "aws --profile prod secretsmanager get-secret-value --secret-id db | jq -r .SecretString",
        "kubectl -n shop get secret db -o yaml",
        "kubectl get secret db -o jsonpath='{.data.password}' | base64 -d",
        "op read op://shop/db/password",
        "pass show shop/db",
        "pass github",
        "glab auth token",
        "gpg -d secrets.gpg",
        "age --decrypt -i me.txt .env.age",
        "pulumi config get db --show-secrets",
        "dotenv list",
        "cat secrets/db_password secrets.txt passwords.txt /etc/wireguard/privatekey",
        'for f in .env*; do cat "$f"; done',
        "FILE=api/.env; head ${FILE}",
        "vault kv get secret/shop",
        "security find-generic-password -s shop -w",
        "printenv DEPLOY_TOKEN",
        "env | grep -i 'token\\|key'",
        "source .env && echo $API_KEY",
        'echo "$(gh auth token)"',
    ],
)
def test_a_command_that_shows_only_secrets(command):
    shown = reveals_secrets(command, None)
    assert shown and Shown.MIXED not in shown


@pytest.mark.parametrize(
    "command",
    [
        "cat .env.example",
        "cat src/env.ts .env.d.ts docs/secrets.md ~/.ssh/id_rsa.pub cert.pem",
        "ls -la .env && cp .env.example .env",
        "grep .env .gitignore",
        "grep -c KEY .env",
        "cat .env | wc -l",
        "cat .env > /tmp/copy",
        "sed -i s/a/b/ .env",
        "rg TODO --glob '!.env'",
        "grep -rn -e dotenv -e process.env",
        'echo "$PASS passed in $PWD with $MAX_TOKEN_COUNT and $CACHE_KEY"',
        "gh auth token | docker login ghcr.io --password-stdin",
        'curl -H "Authorization: Bearer $(gh auth token)" https://api.example',
        "TOKEN=$(gh auth token) npm test",
        "kubectl get secrets",
        "kubectl get secrets -o name",
        "gh auth status",
        "gh auth token --help",
        "echo $MAX_TOKENS $MAX_OUTPUT_TOKENS $TOKENS_USED",
        "env | grep MAX_TOKENS",
        "pass ls",
        "gpg -d report.gpg",
        "cat secrets/README secrets/Makefile scripts/reset-password tokens.txt common-passwords.txt",
        "grep -rn Open pkg/secrets/vault",
        "for f in .env*; do echo $f; done",
        "while read l; do export $l; done < .env; make",
        "python -c \"open('.env', 'w').write(''); print(1)\"",
        "printenv PATH",
        "echo $HOME ${#API_KEY} ${API_KEY:+set} $TOKEN_FILE '$API_KEY'",
        "git commit -m 'never cat .env'",
        "cat > notes.md <<'EOF'\ncat .env\nEOF",
        "# cat .env\nls",
    ],
)
def test_a_command_that_shows_none(command):
    assert not reveals_secrets(command, None)


@pytest.mark.parametrize("margin", ["", "     7→", "7\t", "00007| ", "7: ", "L7: ", "api/.env:7:", "+"])
def test_a_read_keeps_names_and_margins(margin):
    lines = {
        "# The shop's database": "# The shop's database",
        "DB_URL=postgres://db.example/shop": f"DB_URL={W}",
        'export GREETING="open sesame"': f'export GREETING="{W}"',
        "#OLD=plum": f"#OLD={W}",
        "EMPTY=": "EMPTY=",
    }
    given, expected = ("".join(f"{margin}{line}\r\n" for line in side) for side in (lines, lines.values()))
    assert stored(None, given, ["C:\\shop\\.env"]) == expected


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("gh auth token", "plum\n", f"{W}\n"),
        ("pass show db", "correct horse battery staple", W),
        ("op read op://a/b/c", "cGx1bXM=", W),
        (
            "gh auth token",
            "Exit code: 0\nWall time: 0.1 seconds\nOutput:\nplum",
            f"Exit code: 0\nWall time: 0.1 seconds\nOutput:\n{W}",
        ),
        ("cat .env", "cat: .env: No such file or directory", "cat: .env: No such file or directory"),
        ("cat .env", "WORDS=file not found", f"WORDS={W}"),
        ("cut -d= -f1 .env", "DB_URL\nPORT", "DB_URL\nPORT"),
        ("cat ~/.aws/credentials", "[default]\nregion = plum", f"[default]\nregion = {W}"),
        (
            "cat ~/.netrc",
            "machine a.example login bo password plum",
            f"machine a.example login bo password {W}",
        ),
        ("cat ~/.pgpass", "db:5432:shop:bo:plum", W),
        (
            "vault kv get a",
            "Key    Value\n---    -----\nbo     plum",
            f"Key    Value\n---    -----\nbo     {W}",
        ),
        (
            "kubectl get secret a -oyaml",
            "data:\n  bo: cGx1bQ==\nkind: Secret",
            f"data:\n  bo: {W}\nkind: Secret",
        ),
        (
            "cat .env; npm test",
            "A=plum\n> jest\nTests: 3 passed\nok=3",
            f"A={W}\n> jest\nTests: 3 passed\nok=3",
        ),
        ("cat .env; ls", 'A="one\ntwo"\nsrc', f'A="{W}"\n{W}\nsrc'),
        ("printenv API_KEY; make", "Built in 3 s", "Built in 3 s"),
        ("gh auth token; git log", f"plum\ncommit {'3f9a' * 10}", f"{W}\ncommit {'3f9a' * 10}"),
        ("node -e 'console.log(process.env.API_KEY)'", "q8Zk2Lm9x", W),
        ("find . -name .env -exec cat {} +", "A=plum", f"A={W}"),
        ("python -c \"print(open('.env').read())\"", "A=plum", f"A={W}"),
        ("node -e \"console.log(fs.readFileSync('.env', 'utf8'))\"", "A=plum", f"A={W}"),
        ("python3 -c \"print(open('db.key').read())\"", "plum", W),
        ("while read l; do echo $l; done < .env", "A=plum", f"A={W}"),
        ("cat .env", "# API keys\n# old: plum\n# the login is bo plum", f"# API keys\n{W}\n{W}"),
        ("gh auth token; cat .env", "plum\nA=pear", f"{W}\nA={W}"),
        ("pass show db && ls", "plum\nREADME.md\nsrc", f"{W}\nREADME.md\nsrc"),
        ("ls; pass show db", "README.md\nsrc\nplum\n", f"README.md\nsrc\n{W}\n"),
        ("ls; gh auth token; make", "src\nq8Zk2Lm9x\nbuilt in 3s", f"src\n{W}\nbuilt in 3s"),
    ],
)
def test_values_go_and_the_rest_stays(command, output, expected):
    assert stored(command, output) == expected


@pytest.mark.parametrize("indent", [None, 2])
def test_json_stays_valid(indent):
    secret = {"Name": "db", "SecretString": '{"bo": "plum"}', "Pin": 1234, "Stages": ["a", "b"], "Old": None}
    safe = stored("aws secretsmanager get-secret-value", json.dumps(secret, indent=indent))
    assert json.loads(safe) == {"Name": "db", "SecretString": W, "Pin": W, "Stages": [W, W], "Old": None}


def test_nothing_is_withheld_with_masking_off():
    assert Masker(enabled=False).withheld("A=plum") == "A=plum"
    assert Masker().withheld("A=plum\nq8Zk2Lm9x==") == f"A={W}\n{W}"


@pytest.mark.parametrize(
    "arguments",
    [
        {"file_path": "/shop/.env", "content": "# Mail\nMAILER=plum\nSENDER=plumpear\n"},
        {"filePath": "/shop/.env.local", "oldString": "MAILER=plum", "newString": "MAILER=plumpear"},
        {"file_path": "/shop/.env", "edits": [{"old_string": "MAILER=plum", "new_string": "MAILER=pear"}]},
        {"command": "cat >> .env <<'EOF'\nMAILER=plum\nEOF"},
    ],
)
def test_what_a_call_writes_to_such_a_file_is_withheld(client, home, arguments):
    call = {
        "type": "tool_use",
        "id": "c",
        "name": "Bash" if "command" in arguments else "Edit",
        "input": arguments,
    }
    client.import_logs([write(home / "s.jsonl", claude_line("s", "1", [call], role="assistant"))])
    (trace,) = client.traces.list("s")
    assert f"MAILER={W}" in trace.content
    assert "plum" not in repr(trace) and "pear" not in repr(trace)


def test_a_search_in_such_a_file_and_a_write_to_another_stay():
    for arguments in (
        {"path": ".env", "pattern": "MAILER=x"},
        {"path": ".env.example", "content": "MAILER=x"},
    ):
        assert Masker().json(arguments) == arguments


def test_the_snippet_after_an_edit_is_withheld():
    said = "The file /shop/.env has been updated. Here is a snippet:\n     1→MAILER={}\n     2→PORT=80"
    assert Masker().text(said.format("plum")) == said.format(W)
