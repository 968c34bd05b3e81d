"""Commands and files whose whole purpose is a secret."""

import re
from collections.abc import Iterator
from enum import IntFlag, auto

from smithd.masking import names
from smithd.masking.words import speaks_of_secrets


class Shown(IntFlag):
    """What a call's output shows of secrets. It is false if the output shows none."""

    NOTHING = 0
    # How they are written: `NAME=value`; `name: value`, as in YAML, JSON and tables; a value by itself.
    VARIABLES = auto()
    FIELDS = auto()
    BARE = auto()
    # The call also prints something else, which must stay.
    MIXED = auto()
    # A bare value is the first or the last thing that such a call prints.
    FIRST = auto()
    LAST = auto()
    ANY = VARIABLES | FIELDS | BARE


_SAMPLE = re.compile(
    r"example|sample|schema|template|\.(?:dist|tmpl|tpl|defaults?|pub|enc|gpg|age|md)$|public"
)
_CODE = re.compile(r"\.(?:[cm]?[jt]sx?|py|go|rs|rb|php|java|kt|cs|c|h|cpp|swift|html|tf|lock)$")
_VARIABLES_FILE = re.compile(
    r"/(?:\.env(?:[._*-][^/]{0,60})?|(?!process\.|import\.)[\w.*-]{0,60}\.env|\.flaskenv|\.dev\.vars"
    r"|\.secrets|\.npmrc"
    r"|proc/\w{1,9}/environ)$"
)
_FIELDS_FILE = re.compile(
    r"/(?:\.aws/credentials|[._]netrc|\.pypirc|\.my\.cnf|\.s3cfg|\.boto|\.kube/config|\.docker/config\.json"
    r"|[^/]{0,60}kubeconfig(?:\.ya?ml)?|gh/hosts\.yml|\.(?:cargo|gem)/credentials(?:\.toml)?|rclone\.conf"
    r"|\.(?:codex|composer|local/share/opencode)/auth\.json|\.?secrets\.(?:json|toml|tfvars)"
    r"|(?:[^/]{0,60}(?:credentials|_creds|service[_-]account)|client_secret)[^/]{0,90}\.json)$"
)
_BARE_FILE = re.compile(
    r"/(?:id_(?:rsa|dsa|ecdsa|ed25519)[\w-]{0,40}|[^/]{0,60}\.(?:key|p8|ppk|token|secret)"
    r"|[^/]{0,60}(?:key|priv)[^/]{0,60}\.pem|\.pgpass|pgpass\.conf|\.git-credentials|\.htpasswd|etc/shadow"
    r"|\.(?:[\w-]{1,30}[_-])?(?:token|password|pass|api[_-]?key)|huggingface/token|run/secrets/.{1,200}"
    r"|(?:[\w-]{1,30}[_-])?(?:token|password|secret|api[_-]?key)\.txt)$"
)

# Matched at the start of a command's words, which are joined by spaces.
_BARE_COMMAND = re.compile(
    r"gh auth token|gcloud .{0,80}?(?:print-(?:access|identity)-token|secrets versions access)"
    r"|aws .{0,80}?(?:get-login-password|generate-db-auth-token|configure get \S{0,60}(?:secret|token|key))"
    r"|op read|(?:go)?pass (?:show|generate|[\w.@-]{1,60}/)|lpass show|bw (?:get (?:password|totp)|unlock)"
    r"|security find-(?:generic|internet)-password.{0,300} -[a-z]{0,3}w|secret-tool lookup|keyring get"
    r"|(?:heroku|fly|flyctl) (?:auth[: ]token|config:get|tokens create)|vault print token|wg gen(?:key|psk)"
    r"|(?:kubectl|oc) .{0,80}?(?:create token|whoami (?:-t|--show-token))|smith hub key|openssl rand "
    r"|(?:npm|pnpm|yarn) config get \S{0,90}(?:_auth|[tT]oken|_password)"
    r"|(?:terraform|tofu) output -raw \S{0,60}(?:password|secret|token|_key)"
)
_FIELDS_COMMAND = re.compile(
    r"aws .{0,80}?(?:get-secret-value|get-parameter.{0,300}--with-decryption|export-credentials"
    r"|sts (?:get-session-token|assume-role)|create-access-key|get-authorization-token|eks get-token)"
    r"|az .{0,80}?(?:get-access-token|keyvault secret show|keys list|credential (?:show|reset)"
    r"|create-for-rbac)"
    r"|(?:kubectl|oc) (?=.{0,300}(?:-o|--output|--template)(?![ =]?(?:name|wide)))"
    r".{0,80}?get (?:-\S{1,40} (?:\S{1,60} )?)?secrets?(?![\w-])"
    r"|(?:kubectl|oc) .{0,80}?config view.{0,80}--(?:raw|flatten)"
    r"|(?:vault|bao) (?:kv get|read|token create)|op item get|bw get item"
    r"|doppler secrets(?: get| download|$| -)"
    r"|infisical (?:export|secrets(?: get|$))|sops (?:-d|--decrypt|decrypt)|ansible-vault view"
    r"|heroku config(?: |$)|railway variables|git credential(?:-\w{1,20})? (?:fill|get)"
    r"|(?:rails|rake) credentials:show|security find-(?:generic|internet)-password.{0,300} -[a-z]{0,3}g"
)
# Not a variable's length, nor `${NAME:+set}`.
_EXPANSION = re.compile(r"(?<!\\)\$\{?([A-Z_][A-Z\d_]*+)(?!:?\+)")
_SUBSTITUTION = re.compile(r"\$\(([^()]{1,500}+)\)")
# One of these is in every command that shows a secret, and few others need to be read.
_CLUE = re.compile(
    r"env|key|token|secret|pass|cred|rc\b|auth|kube|vault|id_|\.p[8ep]|\.cnf|_pat|_dsn|_url|hosts\.yml|config"
    r"|s3cfg|boto|rclone|shadow|account|\.vars|op |bw |sops|sts |decrypt|infisical|railway|whoami|wg |rbac"
    r"|openssl"
)

_HERE_DOCUMENT = re.compile(r"(?<!<)<<-? ?['\"]?(\w{1,40})['\"]?([^\n]*+)(?s:.*?)(?:\n\t*+\1(?!\w)|\Z)")
_TOKEN = re.compile(
    r"""#[^\n]*+|\d?[<>]++&?|&>|(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\$\([^()]*+\)|\\.|[^\s\\;&|<>()])++|\|\|"""
    r"""|[;&|\n]"""
)
_ASSIGNMENT = re.compile(r"\w++=")
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "!", "{"}
_WRAPPERS = {"sudo", "doas", "time", "command", "exec", "nohup", "env", "timeout", "npx", "rtk"}
_REMOTE = {"ssh", "docker", "podman", "kubectl", "oc"}
_SHELLS = {"sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell"}
_SILENT = {"cd", "pushd", "export", "unset", "set", "source", ".", "true", ":", "test", "[", "[[", "sleep"}
_SILENT |= {"fi", "done", "}", "for", "mkdir", "chmod", "cp", "mv", "rm", "touch", "exit"}
_GREPS = {"grep", "egrep", "fgrep", "rg", "ag", "findstr", "select-string"}
# Their first argument is a pattern or a program, and no file.
_SEARCHERS = _GREPS | {"sed", "awk", "jq", "yq"}
_PRINTERS = _SEARCHERS | {"cat", "head", "tail", "less", "more", "bat", "nl", "tac", "sort", "uniq", "cut"}
_PRINTERS |= {"strings", "base64", "xxd", "od", "diff", "tee", "column", "type", "get-content"}
# These may take the names away.
_RESHAPERS = {"sed", "awk", "jq", "yq", "cut", "base64", "xxd", "od"}
_FILTERS = {"tr", "xargs", "rev", "fold", "paste"}
_INTERPRETERS = {"python", "python3", "node", "ruby", "perl"}
_OPTIONS_WITH_PATTERNS = ("-e", "--exclude", "--exclude-dir", "--ignore", "-x")
_PRINTED_VARIABLE = re.compile(
    r"""(?:print|console\.log|puts|-p)[( ]"""
    r"""(?:os\.environ(?:\.get)?|os\.getenv|process\.env|ENV)[.(\["']{1,2}(\w+)"""
)
_NO_LINES = re.compile(r"-[a-zA-Z]{0,4}[clLq][a-zA-Z]{0,4}|--(?:count|quiet|files.{0,20})")
_DEEPEST = 3


def reveals_secrets(command: str | None, paths: list[str] | None) -> Shown:
    """What a tool call shows of secrets, by its shell `command` or else the `paths` that it reads.

    The answer is false for most calls. Otherwise, give it to `Masker.withheld` with the call's output.
    """
    if command:
        return _of_command(command, 0) if _CLUE.search(command.lower()) else Shown.NOTHING
    return _together([secret_file(path) for path in paths or ()])


def secret_file(path: str) -> Shown:
    """How a file holds its secrets, if holding them is its purpose."""
    path = "/" + path[-300:].replace("\\", "/").lower()
    if _SAMPLE.search(path.rpartition("/")[2]) or _CODE.search(path):
        return Shown.NOTHING
    if path.endswith("/.envrc"):
        return Shown.VARIABLES | Shown.MIXED  # It is a script.
    if _VARIABLES_FILE.search(path):
        return Shown.VARIABLES
    if path.endswith(("/secret.yaml", "/secrets.yaml", "/secrets.yml")):
        return Shown.FIELDS | Shown.MIXED  # Or a template for them.
    if _FIELDS_FILE.search(path):
        return Shown.VARIABLES | Shown.FIELDS
    return Shown.BARE if _BARE_FILE.search(path) else Shown.NOTHING


def _together(outputs: list[Shown]) -> Shown:
    """Of several outputs in a row."""
    shown = Shown.NOTHING
    for output in outputs:
        shown |= output & ~(Shown.FIRST | Shown.LAST)
    if not shown or (all(outputs) and Shown.MIXED not in shown):
        return shown
    for output, end in ((outputs[0], Shown.FIRST), (outputs[-1], Shown.LAST)):
        if output & end or output == Shown.BARE:
            shown |= end
    return shown | Shown.MIXED


def _of_command(command: str, depth: int) -> Shown:
    if depth > _DEEPEST:
        return Shown.NOTHING
    outputs = (_of_pipeline(pipeline, depth) for pipeline in _pipelines(command))
    return _together([output for output in outputs if output is not None])


def _pipelines(command: str) -> Iterator[list[list[str]]]:
    """Each pipeline's commands, as words that still have their quotes."""
    pipeline: list[list[str]] = [[]]
    for token in [*_TOKEN.findall(_HERE_DOCUMENT.sub(r"\2", command).replace("\\\n", " ")), ";"]:
        if token == "|":
            pipeline.append([])
        elif token in (";", "&", "||", "\n"):
            if pipeline[-1]:
                yield pipeline
                pipeline = [[]]
        elif not token.startswith("#"):
            pipeline[-1].append(token)


def _of_pipeline(pipeline: list[list[str]], depth: int) -> Shown | None:
    """None if it prints nothing at all."""
    shown, environment = Shown.NOTHING, False
    for command in pipeline:
        words = _arguments(command)
        if words is None:
            return None
        name = _program(words)
        if not words or (name in _SILENT and len(pipeline) == 1):
            return None
        if name in _GREPS and any(map(_NO_LINES.fullmatch, words)):
            shown = Shown.NOTHING
        elif name in _GREPS and environment and speaks_of_secrets(" ".join(words)):
            shown = Shown.VARIABLES
        elif shown and name in _INTERPRETERS:
            shown |= Shown.BARE | Shown.MIXED
        elif not shown or name not in _PRINTERS | _FILTERS:
            shown = _of_words(words, depth)
        if shown and (name in _RESHAPERS or (name in _GREPS and any(w.startswith("-o") for w in words))):
            shown |= Shown.BARE
        environment |= _program(words[-1:]) in ("env", "printenv", "set", "export")
    return shown


def _arguments(command: list[str]) -> list[str] | None:
    """A command's words from its program on, without redirections. None if its output goes to a file."""
    words, tokens = list[str](), iter(command)
    for token in tokens:
        if token in (">", ">>", "1>", "&>"):
            return None
        if token.lstrip("012").startswith(">"):
            next(tokens, None)
        elif token != "<" and (words or not (token in _KEYWORDS or _ASSIGNMENT.match(token))):
            words.append(token)
    return words


def _of_words(words: list[str], depth: int) -> Shown:
    name, arguments = _program(words), [_unquoted(word) for word in words[1:]]
    line = " ".join([name, *arguments])
    if _BARE_COMMAND.match(line):
        return Shown.BARE
    if _FIELDS_COMMAND.match(line):
        return Shown.ANY
    if name in _SHELLS:
        return _of_command(arguments[-1], depth + 1) if len(arguments) > 1 else Shown.NOTHING
    if name in _WRAPPERS or (name in _REMOTE and (name == "ssh" or "exec" in arguments)):
        # Their own options are not known, so the command may begin at any word.
        starts = range(1, min(len(words), 9)) if depth < _DEEPEST else ()
        inner = (_of_words(words[start:], _DEEPEST - 1 + bool(depth)) for start in starts)
        quoted = _of_command(arguments[-1], depth + 1) if name == "ssh" and arguments else Shown.NOTHING
        return next(filter(None, inner), quoted)
    if name == "printenv":
        return _together([Shown.BARE if _is_secret_variable(each) else Shown.NOTHING for each in arguments])
    if name in ("echo", "printf"):
        return _of_echo(" ".join(word for word in words[1:] if not word.startswith("'")), depth)
    if name == "git" and arguments[:1] in (["show"], ["diff"]):
        return _of_files([each.rpartition(":")[2] for each in arguments[1:] if not each.startswith("HEAD~")])
    if name in _INTERPRETERS and any(map(_is_secret_variable, _PRINTED_VARIABLE.findall(line))):
        return Shown.ANY | Shown.MIXED
    if name == "find" and "-exec" in arguments and not _PRINTERS.isdisjoint(arguments):
        return _together([shown for each in arguments if (shown := secret_file(each))] + [Shown.NOTHING])
    if name in _PRINTERS and not (name == "sed" and any(each.startswith("-i") for each in arguments)):
        return _of_files(_files(arguments, searches=name in _SEARCHERS))
    return Shown.NOTHING


def _files(arguments: list[str], searches: bool) -> list[str]:
    """The arguments that are no options, patterns, counts or separators."""
    files = [
        each
        for earlier, each in zip(["", *arguments], arguments, strict=False)
        if not (each.startswith(("-", "!")) or earlier in _OPTIONS_WITH_PATTERNS or each.isdigit())
        and each not in ("=", ":", ",", " ")
    ]
    return files[1:] if searches and "-e" not in arguments else files


def _of_files(arguments: list[str]) -> Shown:
    return _together([secret_file(each) for each in arguments if not each.startswith("-")])


def _of_echo(text: str, depth: int) -> Shown:
    inner = any(_of_command(command, depth + 1) for command in _SUBSTITUTION.findall(text))
    variables = _EXPANSION.findall(_SUBSTITUTION.sub("", text))
    if not (inner or any(map(_is_secret_variable, variables))):
        return Shown.NOTHING
    if "=" in text:
        return Shown.VARIABLES | Shown.BARE
    return Shown.FIELDS | Shown.BARE if ": " in text else Shown.BARE


def _is_secret_variable(variable: str) -> bool:
    name = names.meaning(variable) if variable != "PWD" else None
    return name.doubt != "much" if name else variable.endswith(("DATABASE_URL", "_DSN"))


def _program(words: list[str]) -> str:
    return _unquoted(words[0]).rpartition("/")[2].lower() if words else ""


def _unquoted(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] == "'":
        return word[1:-1].replace("'\\''", "'").replace("'\"'\"'", "'")
    if len(word) > 1 and word[0] == word[-1] == '"':
        return word[1:-1].replace('\\"', '"').replace("\\$", "$")
    return word.replace('"', "").replace("'", "")
