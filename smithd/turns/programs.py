"""What smith knows of programs and their options."""

import re

from smithd.turns.shell import names


def _under(program: str, subcommands: str) -> frozenset[str]:
    return frozenset(f"{program} {name}" for name in subcommands.split())


# Their exit code 1 is an answer: no match, not there, or not the same.
QUESTIONS = (
    names("[ [[ ack ag cmp command diff egrep fgrep grep lsof pgrep pkill rg test type which")
    | _under("git", "check-ignore config diff grep merge-base merge-tree show-ref")
    | _under("gh pr", "checks")
)
# Steps that prepare or narrate the real work.
CHORES = (
    names(". : break case cd continue done echo esac exit export false fi for kill mkdir popd printf pushd")
    | names("pwd read set sleep source touch trap true unset wait")
    | {"", "git add", "git status"}
)
FILTERS = names("awk column comm cut jq od sed sort strings tee tr uniq xargs xxd")
# These change nothing and check nothing.
LOOK_UPS = (
    QUESTIONS
    | FILTERS
    | names("cat curl date df dig du file find head ls nl ping ps readlink realpath stat tail tree uname wc")
    | _under("git", "blame cat-file describe for-each-ref log ls-files ls-remote ls-tree reflog rev-list")
    | _under("git", "rev-parse shortlog show symbolic-ref")
    | _under("go", "doc env list version")
)
LOOKING = re.compile(
    r"^gh (?:api|auth|repo|search)"
    r"|\S (?:audit|diff|info|inspect|list|logs|ls|outdated|plan|ps|show|status|version|view)$"
    r"| --[a-z-]+$"
)
FILE_TOOLS = names("chmod cp ln mv rm rmdir")
FORMATTERS = names("black gofmt gofumpt goimports isort prettier rustfmt") | {
    "cargo fmt",
    "go fmt",
    "ruff format",
}
# What these do lies wholly in their operands.
INTERPRETERS = names("bash node perl php python ruby sh zsh")
# These fetch what their operands name.
FETCHES = re.compile(r" (?:add|clone|get|i|install|pull)$")
# These have one job, whatever they are given.
WHOLE = _under("git", "cherry-pick commit fetch merge pull push rebase revert") | {"gh pr create"}
DELIVERS = re.compile(r"apply|deploy|merge|migrat|publish|push|release|upload")
# With one of these, a program does none of its work.
IDLE = names("--help --dry-run --collect-only")
CHECK = re.compile(
    r"(?<![a-z])(?:py|vi|unit|next|c)?tests?(?![a-z])|check(?!out|point)|lint|build|clippy"
    r"|\b(?:ci|compile|e2e|flake8|jest|mocha|mypy|nox|phpunit|pyright|rspec|rubocop|tox|tsc|validate|verify|vet)\b"
    r"|^make(?: all)?$|^mvnw? (?:install|package)"
)
TESTS = re.compile(r"test|e2e|jest|mocha|phpunit|rspec")
# What else must be in order for a job to pass, or is settled by it.
IMPLIES = {
    "go test": ("go build", "go vet"),
    "go vet": ("go build",),
    "go install": ("go build",),
    "cargo test": ("cargo build", "cargo check"),
    "cargo build": ("cargo check",),
    "cargo clippy": ("cargo check",),
    "cargo run": ("cargo build", "cargo check"),
    "dotnet test": ("dotnet build",),
    "gradle build": ("gradle check", "gradle test"),
    "gradle check": ("gradle test",),
    "mvn install": ("mvn compile", "mvn package", "mvn test", "mvn verify"),
    "mvn verify": ("mvn compile", "mvn package", "mvn test"),
    "mvn package": ("mvn compile", "mvn test"),
    "mvn test": ("mvn compile",),
    "git commit": ("git cherry-pick", "git merge", "git revert"),
}
BUILDS = {"cargo build", "cargo check", "dotnet build", "go build", "go vet", "mvn compile"}
SHORT_OPTIONS = {("make", "-n"): "--dry-run", ("gradle", "-x"): "--exclude-task"}
# Options that choose tests, that choose what is built, and that leave a part of the work out.
SELECTS = names(
    "-Dtest -run -k -m -t -g --grep --filter --test --tests --testNamePattern --test-name-pattern"
)
SETS = names("--target --features --platform --profile --env -tags --tags GOOS GOARCH TARGET")
SKIPS = names(
    "-skip --skip --deselect --ignore --ignore-glob --exclude --disable --enable-only --new-from-rev --select"
    " -exec -target --exclude-task --testPathIgnorePatterns"
)
SKIPS_ALONE = names(
    "-short --no-run --no-verify --exit-zero --ignore-missing-imports --skipLibCheck --abort "
    "-DskipTests -Dmaven.test.skip=true --doc"
)
TAKES_A_VALUE = names(
    "-C -c -j -n -o -bench -benchtime -count -coverprofile -cpu -cpuprofile -fuzz -fuzztime -ldflags"
    " -memprofile -parallel -timeout --config --manifest-path --output"
)
# Options that leave a check as strict as it was. What any other does is not known.
HARMLESS_OPTION = re.compile(
    r"-+(?:|[vqsx]+|[ABcCjnop]\d*|r[a-zA-Z]+|verbose|quiet|silent|count|timeout|race|json|(?:no-?)?colou?r|tb"
    r"|parallel|jobs|cov.*|report.*|out.*|max.*|ci|run|watch(?:All)?|noEmit|release|all.*|workspace|locked|offline"
    r"|(?:no-)?fail-?fast|no-?capture|batch-mode|fix|pretty|strict|durations|no-header|no-cache|no-daemon|shuffle"
    r"|trimpath|ldflags|buildvcs|mod|package|config|manifest-path|stacktrace)"
)
TEMPORARY = re.compile(r"(?:/private)?/(?:tmp|var/folders)\b|\$")
# What `go test` skips without -race.
NO_RACES = "races"
