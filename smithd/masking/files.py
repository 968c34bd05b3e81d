"""Files whose whole purpose is a secret, and how they hold it."""

import re
from enum import IntFlag, auto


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


# One of these is in every such path, and few others need to be read.
CLUES = (
    r"env|key|token|secret|pass|cred|rc\b|auth|kube|id_|\.p[8ep]|\.cnf|hosts\.yml|config|s3cfg|boto|rclone"
    r"|shadow|account|\.vars"
)
_CLUE = re.compile(CLUES)
_SAMPLE = re.compile(
    r"example|sample|schema|common.passwords|template|\.(?:dist|tmpl|tpl|defaults?|pub|enc|gpg|age|md)$|public"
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
    r"|(?:[\w-]{1,30}[_-])?(?:token|(?:passw(?:or)?d|secret|cred(?:ential)?|(?:api|private)[_-]?key)s?)"
    r"\.txt|\.?secrets/[\w-]{1,60}\.txt)$"
)
# Without an ending, these may also be folders of code.
_BARE_FILE_OR_FOLDER = re.compile(
    r"/(?:\.?secrets/(?!readme|license|build|owners|[a-z]{1,9}file$)[\w-]{1,60}"
    r"|(?<!bin/)(?!(?:re)?set|change|forgot|gen|get|check|update|rotate)"
    r"(?:[\w-]{1,30}[_.-])?(?:(?:private|preshared)[_-]?key|passwords?))$"
)


def secret_file(path: str) -> Shown:
    """How a file holds its secrets, if holding them is its purpose."""
    path = "/" + path[-300:].replace("\\", "/").lower()
    if not _CLUE.search(path) or _SAMPLE.search(path.rpartition("/")[2]) or _CODE.search(path):
        return Shown.NOTHING
    if path.endswith("/.envrc"):
        return Shown.VARIABLES | Shown.MIXED  # It is a script.
    if _VARIABLES_FILE.search(path):
        return Shown.VARIABLES
    if path.endswith(("/secret.yaml", "/secrets.yaml", "/secrets.yml")):
        return Shown.FIELDS | Shown.MIXED  # Or a template for them.
    if _FIELDS_FILE.search(path):
        return Shown.VARIABLES | Shown.FIELDS
    return Shown.BARE if _BARE_FILE.search(path) or _BARE_FILE_OR_FOLDER.search(path) else Shown.NOTHING


def searched_file(path: str) -> Shown:
    """The same for a search that also goes through folders."""
    code = not path.startswith(("/run/", "/etc/")) and _BARE_FILE_OR_FOLDER.search("/" + path[-300:].lower())
    return Shown.NOTHING if code else secret_file(path)


def together(outputs: list[Shown]) -> Shown:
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
