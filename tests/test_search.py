"""What a query finds, and in which order."""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from support import at, ids

from smithd import Client

NOW = datetime.now(UTC)
_sessions = count()


def store(client, **traces):
    """Store traces by id, each a text or its fields, and by default each in a session of its own."""
    client.traces.add_many(
        [
            {"id": id, "session": f"s{next(_sessions)}", "role": "user"}
            | (trace if isinstance(trace, dict) else {"content": trace})
            for id, trace in traces.items()
        ]
    )


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.highlights]


TEXTS = {
    "dns": "getaddrinfo failed for pve-01",
    "camel": "call fetchInvoiceTotals first",
    "accents": "Le CAFÉ de la Straße, Ångström Łódź",
    "apostrophe": "don't use agents here",
    "path": "look in Downloads/transcripts and src/app.py",
    "todo": "TODO: fix v2.1 of the C++ parser",
    "hash": "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "error": "TypeError: 'NoneType' object is not subscriptable",
    "chinese": "请检查用户身份然后重跑gen-itgc后继续",
    "japanese": "データベースの接続が切れました",
    "korean": "데이터베이스 연결이 끊어졌습니다",
    "russian": "Ошибка СОЕДИНЕНИЯ",
    "long": "the authentication middleware",
    "colour": "\x1b[31mpanicked\x1b[0m at line 3",
    "arrow": "x => y",
    "css": "color: red !important",
    "yaml": "role:admin since:forever",
    "pipe": "ps aux | grep nginx",
    "keyword": "black AND white NOT grey",
}


@pytest.fixture(scope="module")
def texts():
    with Client.temporary() as client:
        store(client, **TEXTS)
        yield client


@pytest.mark.parametrize(
    ("query", "expected", "highlight"),
    [
        ("failed getaddrinfo", "dns", "failed"),
        ("geta", "dns", "geta"),
        ("addrinfo", "dns", "addrinfo"),
        ("pve-01", "dns", "pve-01"),
        ("invoice totals", "camel", "InvoiceTotals"),
        ("fetch_invoice_totals", "camel", "fetchInvoiceTotals"),
        ("cafe", "accents", "CAFÉ"),
        ("strasse", "accents", "Straße"),
        ("angstrom lodz", "accents", "Ångström Łódź"),
        ("don't use agents", "apostrophe", "don't use agents"),
        ("Downloads/transcripts", "path", "Downloads/transcripts"),
        ("src/ap", "path", "src/ap"),
        ("TODO: fix", "todo", "TODO: fix"),
        ("invoce totals", "camel", None),
        ("adrinfo", "dns", "getaddrinfo"),
        ("color: red !important", "css", "color: red !important"),
        ("v2.1", "todo", "v2.1"),
        ("C++", "todo", "C++"),
        ("9fceb02", "hash", "9fceb02"),
        ("TypeError: 'NoneType' object is not subscriptable", "error", TEXTS["error"]),
        ("用户身份", "chinese", "用户身份"),
        ("用户", "chinese", "用户"),
        ("itgc", "chinese", "itgc"),
        ("接続", "japanese", "接続"),
        ("ﾃﾞｰﾀ", "japanese", None),
        ("연결", "korean", "연결"),
        ("соединения", "russian", "СОЕДИНЕНИЯ"),
        ("middlewere", "long", "middleware"),
        ("midleware", "long", "middleware"),
        ("middlewaare", "long", "middleware"),
        ("middlewrae", "long", "middleware"),
        ("autentcation", "long", "authentication"),
        ("teh authnetic", "long", "authentication"),
        ("panicked", "colour", "panicked"),
        ("=>", "arrow", "=>"),
        ("!important", "css", "!important"),
        ("role:admin since:forever", "yaml", "role:admin since:forever"),
        ("ps aux | grep nginx", "pipe", "ps aux | grep nginx"),
        ("AND white NOT", "keyword", "AND white NOT"),
    ],
)
def test_it_finds(texts, query, expected, highlight):
    hit = texts.search(query)[0]
    assert hit.id == expected
    assert highlight is None or highlight in marked(hit)


@pytest.mark.parametrize(
    "query",
    ['"open', "*", "(", "qzxvw", "xkcdqq plugh", "户用", "9fceb03", "v2.2", "getaddrinfo nginx", "§", "\0"],
)
def test_nonsense_finds_nothing(texts, query):
    assert ids(texts.search(query)) == []


def test_a_letter_with_punctuation_is_no_prefix(texts):
    assert ids(texts.search("C++")) == ["todo"]


def test_corrections_are_told(texts):
    assert texts.search("midleware authentication").corrections == {"midleware": ["middleware"]}
    assert texts.search("middleware").corrections == {}


def test_tiers_rank_above_recency(client):
    texts = {
        "literal": "saw retry-limit there",
        "phrase": "the retry limit is low",
        "words": "limit every retry",
        "part": "retrying is unlimited",
        "typo": "the rerty limit",
    }
    store(
        client,
        **{id: {"content": text, "created_at": at(n * 10**6)} for n, (id, text) in enumerate(texts.items())},
    )
    hits = client.search("retry limit")
    assert set(ids(hits)[:2]) == {"literal", "phrase"}
    assert [(hit.id, hit.match) for hit in hits[2:]] == [
        ("words", "words"),
        ("part", "part"),
        ("typo", "typo"),
    ]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert ids(client.search("retry-limit"))[:2] == ["literal", "phrase"]


def test_an_old_exact_match_beats_thousands_of_new_near_ones(client):
    store(
        client, old={"content": "cache invalidation", "role": "tool", "created_at": NOW - timedelta(days=730)}
    )
    store(client, **{f"n{n}": f"invalidation of cache {n}, cached invalidations" for n in range(3000)})
    assert client.search("cache invalidation")[0].id == "old"


def test_what_was_said_comes_before_tools_and_file_reads_come_last(client):
    store(
        client,
        said={"content": "a long remark about the scheduler " + "and more " * 50, "created_at": at(0)},
        ran={"content": "scheduler started", "role": "tool", "name": "Bash", "created_at": at(10**6)},
        read={"content": "scheduler", "role": "tool", "name": "Read"},
    )
    assert ids(client.search("scheduler")) == ["said", "ran", "read"]


def test_relevance_and_recency_order_equals(client):
    store(
        client,
        old={"content": "deadlock one", "created_at": NOW - timedelta(days=300)},
        new={"content": "deadlock two", "created_at": NOW - timedelta(days=1)},
        passing={"content": "deadlock " + "padding " * 500, "created_at": NOW - timedelta(days=299)},
    )
    assert ids(client.search("deadlock")) == ["new", "old", "passing"]


def test_neither_copies_nor_one_session_crowd_a_page(client):
    store(client, **{f"rare{n}": {"content": f"timeout in job {n}", "created_at": at(n)} for n in range(5)})
    store(client, **{f"copy{n}": "timeout" for n in range(300)})
    store(client, **{f"busy{n}": {"content": f"timeout {n}", "session": "busy"} for n in range(2000)})
    page = [id[:4] for id in ids(client.search("timeout", limit=9))]
    assert sorted(page) == ["busy"] * 3 + ["copy"] + ["rare"] * 5
    assert len(set(ids(client.search("timeout", limit=10_000)))) == 2006
    assert len(set(ids(client.search("timeout", "exact", limit=10_000)))) == 2305
    assert len({hit.session for hit in client.search("timeout", per_session=True, limit=1000)}) == 306


def test_pages_fit_together_while_traces_arrive(client):
    texts = ["flaky test", "test is flaky", "flakyness tests", "flaky tset"]
    store(
        client,
        **{f"t{n}": {"content": f"{texts[n % 4]} {n % 50}", "session": f"p{n % 7}"} for n in range(200)},
    )
    for query, mode in (("flaky test", "fuzzy"), ("flaky", "exact"), ("", "fuzzy")):
        expected = ids(client.search(query, mode, limit=1000))
        page = client.search(query, mode, limit=30)
        found = ids(page)
        while page.cursor:
            store(client, **{f"late{next(_sessions)}": "flaky test"})
            page = client.search(query, mode, limit=30, cursor=page.cursor)
            found += ids(page)
        assert found == expected


def test_operators_in_the_box(client):
    client.sessions.create(id="shop", project="/src/shop", source="claude-code")
    client.sessions.create(id="blog", project="/src/my blog", source="codex")
    store(
        client,
        a={"content": "deploy to staging", "session": "shop", "created_at": NOW - timedelta(days=40)},
        b={
            "content": "staging deploy denied",
            "session": "shop",
            "role": "tool",
            "name": "Bash",
            "success": False,
        },
        c={"content": "deploy to production", "session": "blog", "role": "assistant"},
    )
    for query, expected in {
        '"deploy to"': "ac",
        '"depoly"': "",
        "deploy !staging": "c",
        'deploy !"to staging"': "bc",
        "denied | production": "bc",
        "to staging | producton": "ac",
        "deploy project:shop": "ab",
        'deploy project:"my blog"': "c",
        "deploy source:claude": "ab",
        "deploy role:assistant": "c",
        "deploy role:system": "",
        "tool:bash": "b",
        "is:failed deploy": "b",
        "deploy since:3d": "bc",
        "deploy since:last week": "bc",
        "deploy until:yesterday": "a",
        "since:2020-01-01 !denied": "ac",
    }.items():
        assert "".join(sorted(ids(client.search(query)))) == expected, query
    assert client.search("x project:shop", role="user").narrowed == ["role:user", "project:shop"]


def test_titles_are_found(client):
    client.sessions.create(id="s", title="Kubernetes upgrade")
    (hit,) = client.search("kuberntes")
    assert (hit.type, hit.kind, hit.session) == ("summary", "title", "s")
    assert ids(client.search("")) == []


def test_metadata_is_compared_by_value_and_type(client):
    values = {"one": 1, "true": True, "text": "1", "none": None, "object": {"a": 1, "b": 2}}
    store(
        client,
        plain="x",
        **{id: {"content": "x", "metadata": {'k."y': value}} for id, value in values.items()},
    )
    for id, value in (values | {"object": {"b": 2, "a": 1}}).items():
        assert ids(client.search("x", metadata={'k."y': value})) == [id]


def test_a_rare_word_among_thousands_with_its_start_is_not_lost(client):
    store(client, **{f"n{n}": f"prefix{n} prefix{n // 2} shared" for n in range(1500)})
    store(client, rare={"content": "prefixed shared alone", "session": "rare"})
    for query in ("pr alone", "prefi alone", "refix alnoe"):
        assert ids(client.search(query)) == ["rare"]
    assert ids(client.search("pre shared", session="rare")) == ["rare"]
    assert len(client.search("prefix1", limit=10_000)) == sum(
        "prefix1" in f"prefix{n} prefix{n // 2}" for n in range(1500)
    )


def test_the_snippet_shows_the_match_deep_in_a_long_text(client):
    store(client, long="ß filler\n" * 100_000 + "the   needle\tis here " + "tail " * 1000)
    (hit,) = client.search("needle here")
    assert marked(hit) == ["needle", "here"]
    assert "the needle is here" in hit.snippet
    assert len(hit.snippet) < 220


def test_a_burst_in_one_instant_stays_within_its_time_filter(client):
    store(client, **{f"t{n}": {"content": "burst", "created_at": at(0), "session": "s"} for n in range(3000)})
    store(client, later={"content": "burst", "created_at": at(1)})
    store(client, between={"content": "burst", "created_at": at(0.5)})
    assert len(client.search("burst", "exact", until=at(0.001), limit=10_000)) == 3000
    assert ids(client.search("", limit=3)) == ["later", "between", "t2999"]


def test_other_forms_of_a_word_are_found(client):
    store(client, prune="We must not prune there: it means data loss", other="Lunch is at noon")
    assert ids(client.search("pruning data loss")) == ["prune"]


def test_words_may_be_spread_over_a_session(client, smith):
    store(
        client,
        asked={"content": "Why is the gateway flaky?", "session": "one"},
        told={"content": "The socket has a timeout", "session": "one", "role": "assistant"},
    )
    hits = client.search("gateway socket timeout")
    assert (hits[0].id, hits[0].match, hits.dropped) == ("told", "spread", [])
    assert "elsewhere in the session" in smith("search", "gateway socket timeout").stdout


def test_a_name_with_punctuation_is_held_whole_or_not_at_all(client):
    store(client, whole="Writing index.lock was denied", apart="The index has a lock, and writing was denied")
    hits = client.search("index.lock writing denied giraffe")
    assert [(hit.id, hit.dropped) for hit in hits] == [("whole", ["giraffe"])]


def test_one_wrong_word_is_dropped_and_named(client, smith):
    store(client, wanted="The socket has a timeout", other="A giraffe")
    hits = client.search("giraffe socket timeout")
    assert (ids(hits), hits[0].match, hits[0].dropped) == (["wanted"], "most", ["giraffe"])
    assert "(without giraffe)" in smith("search", "giraffe socket timeout").stdout
    assert not client.search("zzqx wwvk timeout").hits
    assert not client.search("zzqx the has").hits


def test_close_words_in_an_answer_come_before_far_ones_in_output(client):
    store(
        client,
        said={"content": "The cache held a stale token", "role": "assistant", "created_at": at(0)},
        output={"content": "token " + "line\n" * 400 + "cache", "role": "tool", "created_at": at(9)},
    )
    assert ids(client.search("token cache")) == ["said", "output"]


def test_lines_that_differ_only_in_their_numbers_appear_once(client):
    store(client, **{f"t{n}": {"content": f"ok pkg/ledger 0.{n}s", "role": "tool"} for n in range(5)})
    assert len(client.search("ledger")) == 1
    assert len(client.search("ledger", "exact")) == 5


def test_an_empty_result_says_what_to_try(client):
    store(client, one="The socket has a timeout")
    assert client.search("socket zzqxv").suggestion == "Try `socket` alone."
    assert client.search('"timeout socket"').suggestion == "Try it without the quotes."
    assert client.search("socket").suggestion is None


def test_marks_stay_in_place_after_letters_that_fold_to_more_or_fewer(client):
    store(client, odd="Straße ﬁne cafe\u0301 then the needle")
    assert marked(client.search("needle")[0]) == ["needle"]
