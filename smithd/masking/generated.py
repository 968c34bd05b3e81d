"""Passwords as a password manager makes them, whose signs may look like a template's or like code."""

import re

from smithd.masking.words import odd_pairs, word_share

_LETTERS = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[^\w./-])[!-\[\]-~]{8,128}")
# Random signs hardly ever spell as much as this of a template, a pattern or a hash.
_WRITTEN = re.compile(
    r"\[masked|\[forgotten|://|\.\.\.|\*\*\*|!@#\$|%\d\$s|a-z|A-Z|a-f|0-9|\$\{\w++\}|[$#]\{\w{3,}+[}:]|"
    r"\$\(\w{3,}+\)|\{[a-z_.]{3,}+\}"
    r"|\A(?:\$?\{++[\w.:-]++\}++|<[\w-]++>|[$@%]\w++%?)\Z|\A\$\w{1,9}\$.{20}|\A\{\w{3,9}\}.{20}"
)
# Signs where code seldom has them.
_ODD_SIGN = re.compile(r"[!#$%&*;<>?@^~+=]|[)\]}][A-Za-z\d]|[(\[{.,:/][)\]}.,:/]|\A[)\]},.:]|[(\[{]\Z")


def is_generated(value: str) -> bool:
    if not _LETTERS.fullmatch(value) or _WRITTEN.search(value):
        return False
    odd = odd_pairs(value)[0]
    unpaired = sum(value.count(left) != value.count(right) for left, right in ("()", "[]", "{}"))
    return odd > 0 and odd + unpaired + len(_ODD_SIGN.findall(value)) >= 5 and word_share(value) < 0.5
