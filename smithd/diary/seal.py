"""Sealing one entry, and verifying one on its own."""

import base64
import hashlib
import json
import re
import unicodedata
from datetime import UTC, datetime
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

Document = dict[str, Any]

MAX_BYTES = 1 << 20
_MAX_DEPTH, _MAX_ITEMS, _MAX_PARTITIONS = 8, 4096, 64
_HASH = re.compile(r"sha256:[0-9a-f]{64}")
_BASE64URL = re.compile(r"[A-Za-z0-9_-]+")
_TIME = re.compile(r"(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)Z", re.A)
_UST_ID = re.compile(r"ust:(\d{4})(\d\d)(\d\d)\.(\d\d)(?:(\d\d)(\d\d)?)?", re.A)

_FIELD_PRIME = 2**255 - 19
_GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493
_ORDER_8_Y = int.from_bytes(
    bytes.fromhex("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05"), "little"
)
# With a point of small order, one signature would hold for many texts.
_SMALL_ORDER = {0, 1, _FIELD_PRIME - 1, _ORDER_8_Y, _FIELD_PRIME - _ORDER_8_Y}

UNSUPPORTED = "UNSUPPORTED"


class BadSeal(Exception):
    """`code` is E-CANON, E-MALFORMED, E-BOUNDS or E-SIG, or UNSUPPORTED for what smith cannot judge."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(f"{code}: {reason}")
        self.code = code


def canon(value: object) -> bytes:
    """The one spelling of a value that is hashed and signed."""
    try:
        return _canon(value).encode()
    except UnicodeError:
        raise BadSeal("E-CANON", "a text has half of a surrogate pair") from None


def _canon(value: object) -> str:
    if isinstance(value, str):
        if not unicodedata.is_normalized("NFC", value):
            raise BadSeal("E-CANON", "a text is not in Unicode's NFC")
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return f"[{','.join(map(_canon, value))}]"
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be"))
        return "{" + ",".join(f"{_canon(key)}:{_canon(value[key])}" for key in keys) + "}"
    raise BadSeal("E-CANON", "it holds a number, a boolean or null")


def digest(tag: str, data: bytes) -> str:
    return "sha256:" + hashlib.sha256(tag.encode() + b"\0" + data).hexdigest()


def signed_content(document: Document) -> bytes:
    return canon({"ust": document["ust"], "state": document["state"]})


def content_hash(document: Document) -> str:
    return digest("ust:state", signed_content(document))


def encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decoded(text: object, size: int) -> bytes | None:
    """The bytes of unpadded base64url, if it is their only spelling and they are this many."""
    if not isinstance(text, str) or len(text) != len(encoded(bytes(size))) or not _BASE64URL.fullmatch(text):
        return None
    data = base64.urlsafe_b64decode(text + "==")
    return data if encoded(data) == text else None


class Key:
    def __init__(self, seed: bytes) -> None:
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = self._private.public_key().public_bytes_raw()
        self.id = digest("ust:keylog", self.public)

    def sign(self, content: bytes) -> str:
        return encoded(self._private.sign(content))


def seal(key: Key, value: Document, previous: str | None, time: datetime) -> Document:
    time = time.astimezone(UTC)
    id = {
        "domain_shard": key.id,
        "ust_id": f"ust:{time:%Y%m%d.%H%M%S}",
        "key_id": key.id,
        "class": "observation",
    }
    state: Document = {
        "id": id,
        "time": dict.fromkeys(("generated_at", "valid_from", "valid_to"), f"{time:%Y-%m-%dT%H:%M:%SZ}"),
        "data": {"entry": {"kind": "captured", "value": value}},
        "hashes": {"entry": _partition_hash(id, "entry", value)},
    }
    if previous:
        state["provenance"] = {"prev": previous}
    document: Document = {"ust": "1.0", "state": state}
    signature = key.sign(signed_content(document))
    return document | {
        "sig": {"alg": "Ed25519", "key_id": key.id, "pub": encoded(key.public), "sig": signature}
    }


def _partition_hash(id: Document, name: str, value: object) -> str:
    bound = {"domain_shard": id["domain_shard"], "ust_id": id["ust_id"], "partition": name, "value": value}
    return digest("ust:shard", canon(bound))


def parse(data: bytes) -> Document:
    def unique(pairs: list[tuple[str, Any]]) -> Document:
        if len(found := dict(pairs)) < len(pairs):
            raise BadSeal("E-CANON", "a key is repeated")
        return found

    try:
        document = json.loads(data.decode(), object_pairs_hook=unique)
    except RecursionError:
        raise BadSeal("E-BOUNDS", "it is nested too deeply") from None
    except ValueError as error:
        raise BadSeal("E-CANON", f"it is not JSON in UTF-8: {error}") from None
    _need(isinstance(document, dict), "it is not a JSON object")
    _check_bounds(document, -1)
    return dict(document)


def verify(document: Document) -> None:
    """Raise unless it is intact, and signed by the key that it carries."""
    _check_shape(document)
    state, id = document["state"], document["state"]["id"]
    if len(state["data"]) > _MAX_PARTITIONS or len(content := signed_content(document)) > MAX_BYTES:
        raise BadSeal("E-BOUNDS", "it is too large")
    _need(
        bool(state["data"]) and state["data"].keys() == state["hashes"].keys(), "`data` and `hashes` differ"
    )
    for name, partition in state["data"].items():
        if _partition_hash(id, name, partition["value"]) != state["hashes"][name]:
            raise BadSeal("E-CANON", "its content does not match its hash, so it was changed after sealing")
    _check_values(state)
    _check_signature(document["sig"], id["key_id"], content)


def _need(holds: bool, reason: str) -> None:
    if not holds:
        raise BadSeal("E-MALFORMED", reason)


def _supported(holds: bool, what: str) -> None:
    if not holds:
        raise BadSeal(UNSUPPORTED, f"smith cannot judge {what}; that does not make it forged")


def _has(value: object, name: str, keys: str, optional: str = "") -> None:
    if not isinstance(value, dict):
        raise BadSeal("E-MALFORMED", f"{name} is not an object")
    _need(set(keys.split()) <= value.keys(), f"{name} needs {', '.join(keys.split())}")
    _need(value.keys() <= set(f"{keys} {optional}".split()), f"{name} has an unknown key")


def _check_shape(document: Document) -> None:
    version = document.get("ust")
    _need(isinstance(version, str) and bool(re.fullmatch(r"\d+\.\d+", version)), "`ust` is no version")
    _supported(version == "1.0", "another version of the format")
    _supported("proof" not in document, "a `proof`")
    _has(document, "the entry", "ust state sig")
    _has(state := document["state"], "`state`", "id time data hashes", "provenance")
    _has(id := state["id"], "`id`", "domain_shard ust_id key_id class", "parent_ust")
    _need(all(isinstance(value, str) for value in id.values()), "`id` must hold texts")
    _supported(id["class"] == "observation", "another class than `observation`")
    _supported(id["domain_shard"].startswith("sha256:"), "a domain name as the signer")
    objects = (state["time"], state["data"], state["hashes"], state.get("provenance", {}))
    _need(all(isinstance(each, dict) for each in objects), "a part of `state` is not an object")
    _supported(state.get("provenance", {}).keys() <= {"prev"}, "other provenance than `prev`")
    for partition in state["data"].values():
        if isinstance(partition, dict):
            withheld = partition.get("kind") == "absence" or "privacy" in partition
            _supported(not withheld, "an absent or private partition")
        _has(partition, "a partition", "kind value")
        _need(partition["kind"] in ("captured", "computed"), "a partition's `kind` is unknown")


def _check_bounds(value: object, depth: int) -> None:
    if depth > _MAX_DEPTH or (isinstance(value, list) and len(value) > _MAX_ITEMS):
        raise BadSeal("E-BOUNDS", "it is nested too deeply, or has too long a list")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_bounds(item, depth + 1)


def _is_a_time(pattern: re.Pattern[str], text: object) -> bool:
    if not isinstance(text, str) or not (found := pattern.fullmatch(text)):
        return False
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups())
    try:
        datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return False
    return True


def _check_values(state: Document) -> None:
    id, time, previous = state["id"], state["time"], state.get("provenance", {}).get("prev")
    _need(_is_a_time(_UST_ID, id["ust_id"]), "`ust_id` is no real time")
    for name in ("generated_at", "valid_from", "valid_to"):
        _need(_is_a_time(_TIME, time.get(name)), f"`{name}` is no real time in UTC")
    _need(time["valid_from"] <= time["valid_to"], "`valid_from` is after `valid_to`")
    _need(id["domain_shard"] == id["key_id"], "`domain_shard` is not `key_id`")
    _need(
        previous is None or (isinstance(previous, str) and bool(_HASH.fullmatch(previous))),
        "`prev` is no hash",
    )


def _check_signature(sig: Any, key_id: str, content: bytes) -> None:
    if not isinstance(sig, dict) or sig.keys() != {"alg", "key_id", "pub", "sig"} or sig["alg"] != "Ed25519":
        raise BadSeal("E-SIG", "`sig` is not an Ed25519 signature")
    public, signature = decoded(sig["pub"], 32), decoded(sig["sig"], 64)
    if not public or not signature or not key_id == sig["key_id"] == digest("ust:keylog", public):
        raise BadSeal("E-SIG", "its key is not the one that it names")
    if not signature_holds(public, signature, content):
        raise BadSeal("E-SIG", "the signature does not hold, so it was changed after sealing")


def signature_holds(public: bytes, signature: bytes, content: bytes) -> bool:
    """Stricter than the library, which takes weak keys."""
    heights = [int.from_bytes(point, "little") & (2**255 - 1) for point in (public, signature[:32])]
    if any(y >= _FIELD_PRIME or y in _SMALL_ORDER for y in heights):
        return False
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, content)
    except (InvalidSignature, ValueError):
        return False
    return int.from_bytes(signature[32:], "little") < _GROUP_ORDER
