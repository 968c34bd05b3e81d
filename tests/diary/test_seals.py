"""Seals, against the public vectors and stores, and against every change."""

import json
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import START

from smithd.diary import seal
from smithd.diary.chain import Chain
from smithd.diary.seal import BadSeal, Key

KEY = Key(bytes(32))
VALUE = {"text": "Café 🌍", "task": {"ref": "bd-1", "source": "tracker-local"}}


def sealed():
    return seal.seal(KEY, json.loads(json.dumps(VALUE)), "sha256:" + "a" * 64, START)


def verdict(document):
    try:
        seal.verify(seal.parse(document if isinstance(document, bytes) else json.dumps(document).encode()))
    except BadSeal as fault:
        return fault.code
    return "VALID"


def signed_again(document):
    document["sig"]["sig"] = KEY.sign(seal.signed_content(document))
    return document


def test_the_public_vectors(samples):
    published = json.loads((samples / "peers/ust/conformance-subset.json").read_text())
    keys = {name: Key(bytes.fromhex(seed)) for name, seed in published["seeds"].items()}
    for name, pair in published["keypairs"].items():
        assert (seal.encoded(keys[name].public), keys[name].id) == (pair["pub_b64url"], pair["key_id"])
    for vector in published["vectors"]:
        match vector["kind"]:
            case "canon":
                assert seal.canon(vector["input"]).decode() == vector["expect_canon"]
            case "canon-reject":
                with pytest.raises(BadSeal, match=vector["expect"]):
                    seal.canon(vector["input"])
            case "hash":
                assert seal.digest(vector["tag"], seal.canon(vector["input"])) == vector["expect"]
            case "content-hash":
                assert seal.content_hash(vector["doc"]) == vector["expect"]
            case "key_id":
                assert seal.digest("ust:keylog", seal.decoded(vector["pub_b64url"], 32)) == vector["expect"]
            case "signature":
                content, valid = vector["signed_content"].encode(), vector["expect"] == "VALID"
                assert (
                    seal.signature_holds(keys["A"].public, seal.decoded(vector["sig"], 64), content) == valid
                )
                assert (keys["A"].sign(content) == vector["sig"]) == valid
            case kind:
                assert kind == "b64url"
                assert bool(seal.decoded(vector["value"], vector["bytes"])) == vector["expect"]


@pytest.mark.parametrize("store", ["generated", "upstream"])
def test_diarium_s_own_stores_verify(samples, store):
    chain = Chain(samples / "peers/diarium" / store)
    assert chain.entries
    assert chain.bad_seals() == chain.problems() == chain.key_changes() == []
    assert all(entry.name.endswith(f"{entry.hash[7:15]}.ust.json") for entry in chain.entries)


def test_smith_builds_what_diarium_builds(samples):
    for entry in Chain(samples / "peers/diarium/generated").entries:
        key = Key(bytes(32))
        key.id = entry.key_id
        ours = seal.seal(
            key, entry.field("data", "entry", "value"), entry.previous, datetime.fromisoformat(entry.time)
        )
        assert json.dumps(ours["state"]) == json.dumps(entry.document["state"])


def places(value):
    for key, item in value.items():
        yield value, key
        if isinstance(item, dict):
            yield from places(item)


JSON = st.recursive(
    st.text(max_size=8) | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=500)
@given(st.data())
def test_any_change_to_the_content_is_caught(data):
    document = sealed()
    holder, key = data.draw(st.sampled_from(list(places(document))))
    match data.draw(st.sampled_from(["replace", "remove", "add"])):
        case "replace":
            holder[key] = data.draw(JSON)
        case "remove":
            del holder[key]
        case "add":
            holder[data.draw(st.text(max_size=8))] = data.draw(JSON)
    assert (verdict(document) == "VALID") == (document == sealed())


def test_any_changed_byte_is_caught():
    data = json.dumps(sealed(), ensure_ascii=False, separators=(",", ":")).encode()
    assert verdict(data) == verdict(json.dumps(sealed(), indent=1, sort_keys=True).encode()) == "VALID"
    assert all(verdict(data[:n] + bytes([data[n] ^ 1]) + data[n + 1 :]) != "VALID" for n in range(len(data)))


@pytest.mark.parametrize(
    ("code", "path", "value"),
    [
        ("E-MALFORMED", "state.time.valid_to", "2026-02-30T00:00:00Z"),
        ("E-MALFORMED", "state.time.valid_from", "2027-01-01T00:00:00Z"),
        ("E-MALFORMED", "state.time.generated_at", "2026-01-01T00:00:60Z"),
        ("E-MALFORMED", "state.provenance.prev", "sha256:" + "A" * 64),
        ("E-MALFORMED", "state.extra", "x"),
        ("E-CANON", "state.data.entry.value.text", "other"),
        ("E-BOUNDS", "state.data.entry.value.text", [[[[["deep"]]]]]),
        ("E-BOUNDS", "state.data.entry.value.text", [""] * 4097),
        ("E-SIG", "sig.alg", "none"),
        ("UNSUPPORTED", "ust", "2.0"),
        ("UNSUPPORTED", "state.id.class", "attestation"),
        ("UNSUPPORTED", "state.id.domain_shard", "example.test"),
        ("UNSUPPORTED", "state.data.entry.kind", "absence"),
    ],
)
def test_a_signature_does_not_excuse_a_fault(code, path, value):
    holder = document = sealed()
    for key in path.split(".")[:-1]:
        holder = holder[key]
    holder[path.split(".")[-1]] = value
    assert verdict(signed_again(document)) == code


def test_bytes_that_two_readers_could_take_differently_are_refused():
    data = json.dumps(sealed()).encode()
    for bad in (
        b"\xef\xbb\xbf" + data,
        data.replace(b'{"ust"', b'{"ust": "1.0", "ust"'),
        data.replace(b"bd-1", rb"\ud800"),
        data.replace(rb"\u00e9", rb"e\u0301"),
    ):
        assert verdict(bad) == "E-CANON"


def test_a_weak_key_and_a_second_spelling_of_a_signature_are_refused():
    identity = (1).to_bytes(32, "little")
    assert not seal.signature_holds(identity, identity + bytes(32), b"anything")
    signature = seal.decoded(KEY.sign(b"x"), 64)
    raised = int.from_bytes(signature[32:], "little") + 2**252 + 27742317777372353535851937790883648493
    assert seal.signature_holds(KEY.public, signature, b"x")
    assert not seal.signature_holds(KEY.public, signature[:32] + raised.to_bytes(32, "little"), b"x")
