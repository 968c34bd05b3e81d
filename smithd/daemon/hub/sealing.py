"""Encrypting history, with a key that the hub never sees."""

import base64
import hmac
import os
from typing import Any

import zstandard

from smithd.errors import StorageError, ValidationError


def new_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(32)).decode().rstrip("=")


class Sealer:
    def __init__(self, key: str) -> None:
        try:
            self._secret = base64.b64decode(key.strip().rstrip("=") + "=", altchars=b"-_", validate=True)
        except ValueError:
            self._secret = b""
        if len(self._secret) != 32:
            raise ValidationError(
                "that is no key of a hub; `smith hub key` prints it on a machine that has joined"
            )
        # The hub keeps this, so that a wrong key is noticed before it writes anything.
        self.check = self._derived(b"check").hex()

    def _derived(self, purpose: bytes) -> bytes:
        return hmac.digest(self._secret, purpose, "sha256")

    def tag(self, name: str) -> bytes:
        return self._derived(b"tag " + name.encode())[:16]

    def _cipher(self, tag: bytes) -> Any:
        """Each tag has a key of its own, so random nonces never come near to repeating."""
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # A daemon with no hub does without.

        return AESGCM(self._derived(b"seal " + tag))

    def seal(self, tag: bytes, plain: bytes) -> bytes:
        nonce = os.urandom(12)
        return nonce + bytes(self._cipher(tag).encrypt(nonce, zstandard.compress(plain, 1), None))

    def open(self, tag: bytes, sealed: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return zstandard.decompress(self._cipher(tag).decrypt(sealed[:12], sealed[12:], None))
        except (InvalidTag, ValueError):
            raise StorageError("an entry on the hub was changed, or sealed with another key") from None
