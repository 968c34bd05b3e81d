"""A crash is an exception that smith did not expect. Whoever catches one reports it here."""

import os

from smithd.errors import InternalError


def report_crash(error: BaseException, advice: str = "smithd.log has the details") -> InternalError:
    """Append its traceback to the file that SMITH_CRASH_LOG names, if any. Return the error for the user."""
    if path := os.environ.get("SMITH_CRASH_LOG"):
        import traceback

        with open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write("".join(traceback.format_exception(error)) + "\f\n")
    return InternalError(f"a fault in smith ({error!r}); {advice}")
