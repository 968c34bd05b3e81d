"""Commands whose whole purpose is a secret."""

import re
from collections.abc import Iterator

from smithd.masking import names
from smithd.masking.files import CLUES, Shown, searched_file, secret_file, together
from smithd.masking.words import speaks_of_secrets

# Matched at the start of a command's words, which are joined by spaces.
_BARE_COMMAND = re.compile(
    r"(?:gh|glab) auth token|gcloud .{0,80}?(?:print-(?:access|identity)-token|secrets versions access)"
    r"|aws .{0,80}?(?:get-login-password|generate-db-auth-token|configure get \S{0,60}(?:secret|token|key))"
    r"|op read|(?:go)?pass (?:show|generate|[\w.@-]{1,60}/)|lpass show|bw (?:get (?:password|totp)|unlock)"
    r"|security find-(?:generic|internet)-password.{0,300} -[a-z]{0,3}w|secret-tool lookup|keyring get"
    r"|(?:heroku|fly|flyctl) (?:auth[: ]token|config:get|tokens create)|vault print token|wg gen(?:key|psk)"
    r"|(?:kubectl|oc) .{0,80}?(?:create token|whoami (?:-t|--show-token))|smith hub key|openssl rand "
    r"|(?:npm|pnpm|yarn) config get \S{0,90}(?:_auth|[tT]oken|_password)"
    r"|(?:go)?pass (?!(?:ls|list|init|git|help|version|sync)$)\w[\w.@-]{0,60}$"
    r"|dotenvx? (?:-\S{1,9} \S{1,99} )?get \w"
    r"|pulumi .{0,80}?config get .{0,200}--show-secrets|glab config get token|gpg2? .{0,80}--export-secret"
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
    r"|dotenvx? (?:-\S{1,9} \S{1,99} )?(?:list|get)"
    r"|pulumi (?:config|stack output|env) .{0,200}?--show-secrets"
    r"|(?:rails|rake) credentials:show|security find-(?:generic|internet)-password.{0,300} -[a-z]{0,3}g"
)
# Not a variable's length, nor `${NAME:+set}`.
_EXPANSION = re.compile(r"(?<!\\)\$\{?([A-Z_][A-Z\d_]*+)(?!:?\+)")
_SUBSTITUTION = re.compile(r"\$\(([^()]{1,500}+)\)")
# One of these is in every command that shows a secret, and few others need to be read.
_CLUE = re.compile(
    CLUES + r"|vault|_pat|_dsn|_url|op |bw |sops|sts |decrypt|infisical|railway|whoami|wg |rbac|openssl"
)

_HERE_DOCUMENT = re.compile(r"(?<!<)<<-? ?['\"]?(\w{1,40})['\"]?([^\n]*+)(?s:.*?)(?:\n\t*+\1(?!\w)|\Z)")
_TOKEN = re.compile(
    r"""#[^\n]*+|\d?[<>]++&?|&>|(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\$\([^()]*+\)|\\.|[^\s\\;&|<>()])++|\|\|"""
    r"""|[;&|\n]"""
)
_ASSIGNMENT = re.compile(r"\w++=")
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "!", "{"}
_WRAPPERS = {
    "sudo",
    "doas",
    "time",
    "command",
    "exec",
    "nohup",
    "env",
    "timeout",
    "npx",
    "rtk",
    "uv",
    "poetry",
}
_REMOTE = {"ssh", "docker", "podman", "kubectl", "oc"}
_SHELLS = {"sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell"}
_SILENT = {"cd", "pushd", "export", "unset", "set", "source", ".", "true", ":", "test", "[", "[[", "sleep"}
_SILENT |= {"fi", "done", "}", "for", "mkdir", "chmod", "cp", "mv", "rm", "touch", "exit", "read"}
_GREPS = {"grep", "egrep", "fgrep", "rg", "ag", "findstr", "select-string"}
# Their first argument is a pattern or a program, and no file.
_SEARCHERS = _GREPS | {"sed", "awk", "jq", "yq"}
_PRINTERS = _SEARCHERS | {"cat", "head", "tail", "less", "more", "bat", "nl", "tac", "sort", "uniq", "cut"}
_PRINTERS |= {"strings", "base64", "xxd", "od", "diff", "tee", "column", "type", "get-content"}
# These may take the names away.
_RESHAPERS = {"sed", "awk", "jq", "yq", "cut", "base64", "xxd", "od"}
_FILTERS = {"tr", "xargs", "rev", "fold", "paste"}
_INTERPRETERS = {"python", "python3", "node", "ruby", "perl", "php", "bun", "deno"}
_DECRYPTERS = {"gpg", "gpg2", "age"}
_OPTIONS_WITH_PATTERNS = ("-e", "--exclude", "--exclude-dir", "--ignore", "-x")
_PRINTED_VARIABLE = re.compile(
    r"""(?:print|console\.log|puts|-p)[( ]"""
    r"""(?:os\.environ(?:\.get)?|os\.getenv|process\.env|ENV)[.(\["']{1,2}(\w+)"""
)
_PRINTS = re.compile(r"print|console\.log|puts|echo|stdout| -p ")
_OPENED_FILE = re.compile(
    r"""(?:open|Path|read\w{0,12}|file_get_contents|dotenv_values)\(\\?["']([^"'\\]{1,300}+)\\?["']"""
    r"""(?!, ?\\?["'][wa])"""
)
_RECURSIVE = re.compile(r"-[a-zA-Z]{0,4}[rR][a-zA-Z]{0,4}|--recursive")
_NO_LINES = re.compile(r"-[a-zA-Z]{0,4}[clLq][a-zA-Z]{0,4}|--(?:count|quiet|files.{0,20})")
_DEEPEST = 3
_MOST_FILES = 20


def reveals_secrets(command: str | None, paths: list[str] | None) -> Shown:
    """What a tool call shows of secrets, by its shell `command` or else the `paths` that it reads.

    The answer is false for most calls. Otherwise, give it to `Masker.withheld` with the call's output.
    """
    if command:
        return _of_command(command, 0) if _CLUE.search(command.lower()) else Shown.NOTHING
    return together([secret_file(path) for path in paths or ()])


def _of_command(command: str, depth: int) -> Shown:
    if depth > _DEEPEST:
        return Shown.NOTHING
    outputs = (_of_pipeline(pipeline, depth) for pipeline in _with_files(_pipelines(command)))
    return together([output for output in outputs if output is not None])


def _with_files(pipelines: Iterator[list[list[str]]]) -> Iterator[list[list[str]]]:
    """With the files in place that a variable stands for, or that a loop reads and echoes."""
    files, echoes = dict[str, list[str]](), False
    for pipeline in pipelines:
        match pipeline[0]:
            case ["for", variable, "in", *words]:
                files[variable] = words[:_MOST_FILES]
            case [word] if _ASSIGNMENT.match(word):
                variable, _, value = word.partition("=")
                files[variable] = [value]
            case ["while", *_]:
                echoes = False
            case ["done", "<", file] if echoes:
                pipeline[0] = ["cat", file]
            case words:
                echoes |= "echo" in words or "printf" in words
        for words in pipeline if files else ():
            if _program(_arguments(words) or []) in _PRINTERS:
                words[:] = [each for word in words for each in _expanded(word, files)]
        yield pipeline


def _expanded(word: str, files: dict[str, list[str]]) -> list[str]:
    return files.get(word.strip('"${}'), [word]) if "$" in word else [word]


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
        elif name in _GREPS and environment and any(map(_asks_for_secrets, words)):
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
    if "--help" in arguments or arguments[-1:] in (["-h"], ["help"]):
        return Shown.NOTHING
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
        return together([Shown.BARE if _is_secret_variable(each) else Shown.NOTHING for each in arguments])
    if name in ("echo", "printf"):
        return _of_echo(" ".join(word for word in words[1:] if not word.startswith("'")), depth)
    if name == "git" and arguments[:1] in (["show"], ["diff"]):
        return _of_files([each.rpartition(":")[2] for each in arguments[1:] if not each.startswith("HEAD~")])
    if name in _INTERPRETERS and any(map(_is_secret_variable, _PRINTED_VARIABLE.findall(line))):
        return Shown.ANY | Shown.MIXED
    if name in _INTERPRETERS and _PRINTS.search(line):
        # The program may print other things too.
        return together([*map(secret_file, _OPENED_FILE.findall(line)), Shown.NOTHING])
    if name in _DECRYPTERS and not {"-d", "--decrypt", "-qd", "-dq"}.isdisjoint(arguments):
        return _of_decrypted(arguments)
    if name == "find" and "-exec" in arguments and not _PRINTERS.isdisjoint(arguments):
        return together([shown for each in arguments if (shown := secret_file(each))] + [Shown.NOTHING])
    if name in _PRINTERS and not (name == "sed" and any(each.startswith("-i") for each in arguments)):
        files = _files(arguments, searches=name in _SEARCHERS)
        recursive = name in ("rg", "ag") or (name in _GREPS and any(map(_RECURSIVE.fullmatch, arguments)))
        return together([*map(searched_file if recursive else secret_file, files)])
    return Shown.NOTHING


def _of_decrypted(arguments: list[str]) -> Shown:
    if "-o" in arguments or "--output" in arguments:
        return Shown.NOTHING
    file = arguments[-1].rpartition(".")[0]
    return secret_file(file) or (Shown.ANY if speaks_of_secrets(file) else Shown.NOTHING)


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
    return together([secret_file(each) for each in arguments if not each.startswith("-")])


def _of_echo(text: str, depth: int) -> Shown:
    inner = any(_of_command(command, depth + 1) for command in _SUBSTITUTION.findall(text))
    variables = _EXPANSION.findall(_SUBSTITUTION.sub("", text))
    if not (inner or any(map(_is_secret_variable, variables))):
        return Shown.NOTHING
    if "=" in text:
        return Shown.VARIABLES | Shown.BARE
    return Shown.FIELDS | Shown.BARE if ": " in text else Shown.BARE


def _asks_for_secrets(pattern: str) -> bool:
    """Of a search among variables: `TOKEN` does, and `MAX_TOKENS` does not."""
    words = re.findall(r"\w+", pattern)
    return any(names.meaning(word) if "_" in word.strip("_") else speaks_of_secrets(word) for word in words)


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
