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
