"""A made-up Kilo Code database: OpenCode's, with a table of Kilo's own."""

import apsw
from smithd.importers.opencode.kilo import FORMAT as FORMAT

from . import opencode

FILE_NAME = "kilo.db"
LACKS = opencode.LACKS
TOKENS = opencode.TOKENS


def example():
    db = apsw.Connection(":memory:")
    db.deserialize("main", opencode.database((opencode.session(), opencode.messages())))
    db.execute("CREATE TABLE kilo_board (id)")
    return db.serialize("main")


def hard_case():
    return opencode.hard_case(".local/share/kilo", FILE_NAME)
