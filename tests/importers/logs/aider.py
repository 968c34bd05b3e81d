"""A made-up aider history. `~` stands for the two spaces that end aider's own lines."""

from smithd.importers.aider import FORMAT as FORMAT

FILE_NAME = ".aider.chat.history.md"

_TEXT = """
# aider chat started at 2026-03-01 09:00:00

> aider --commit~
> Commit 1111111 chore: Tidy~

#### /exit~

# aider chat started at 2026-03-01 10:00:00

> aider --api-key hunter2~
> Main model: quince-1 with diff edit format~

#### weigh the marmalade~
#### in grams~

#### Plan

> Weigh twice.

>>>>>>> REPLACE

> Tokens: 5,244 sent, 604 received. Cost: $0.02 message, $0.02 session.~
> Applied edit to jar.py~
> Commit abc1234 feat: Weigh the jar's contents~
> You can use /undo to undo and discard each aider commit.~

#### /run pytest~
> collected 1 item

>       assert grams
1 failed~

#### /add scale.py~

#### /ask why?~

####  why?~

The scale is off.

> Tokens: 5.1k sent, 1k cache write, 2.5k cache hit, 40 received.
Cost: $0.02 message, $0.04 session.~

#### <blank>~

#### thanks~

Any time.
"""


def example():
    return _TEXT.replace("~", "  ").encode()


THINKING = "thinking-content-" + "0123456789abcdef" * 2
LACKS = {
    "scratch": "the history is one file",
    "title": "runs have no names",
    "folder": "the folder is the file's own",
    "stray": "it is Markdown, with no types",
}
UNDATED = "only a run's start has a time"
TOKENS = (1500, 60, 500, 0)

_FIRST = f"""
# aider chat started at 2026-03-02 10:00:00

> Model: quince-1 with diff edit format~

#### /read-only seen1.md~

#### typed1~

<{THINKING}>

thought1

</{THINKING}>

Yes.

> Tokens: 1k sent, 500 cache hit, 20 received.~

#### # Fix any errors below, if possible.~
#### other1~
> litellm.BadRequestError: seen2~

#### undone1~

undone2

> Tokens: 500 sent, 20 received.~
> Applied edit to undone3.py~
> Commit abc1234 undone4~
"""
_LATER = """
#### /undo~
> Removed: abc1234 feat: Weigh~

#### /ask typed2~

#### typed2~

<think>thought2</think>Because.

> Tokens: 500 sent, 20 received.~
"""


def hard_case():
    return [{FILE_NAME: text.replace("~", "  ").encode()} for text in (_FIRST, _FIRST + _LATER)]
