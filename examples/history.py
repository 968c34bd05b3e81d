"""A small made-up history, in the log formats of Claude Code and Codex. None of it happened."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from log_writers import ClaudeCode, Codex

BILLING = "/home/dev/src/billing"
THUMBNAILER = "/home/dev/src/thumbnailer"
STOREFRONT = "/home/dev/src/storefront"


def write_history(home: Path, now: datetime | None = None) -> None:
    """Write ten sessions of the three weeks before `now`, where the agents keep them under `home`."""
    now = now or datetime.now(UTC)
    for hours_ago, story in (
        (20 * 24 + 3, rounding),
        (17 * 24 + 6, retry_advice),
        (15 * 24 + 1, memory_leak),
        (12 * 24 + 5, flaky_checkout),
        (9 * 24 + 2, slow_invoices),
        (7 * 24 + 4, duplicate_webhooks),
        (5 * 24 + 7, dark_mode),
        (2 * 24 + 3, upgrade_cut_off),
        (26, review),
        (2, arm64_build),
    ):
        story(now - timedelta(hours=hours_ago)).write(home)


def rounding(start: datetime) -> ClaudeCode:
    log = ClaudeCode("Invoice totals off by one cent", BILLING, start)
    log.ask("Some invoice totals are one cent off from the sum of their lines. Find out why and fix it.")
    old = "    return round(sum(line.net * (1 + line.tax_rate) for line in lines), 2)"
    log.read("billing/totals.py", f"def invoice_total(lines):\n{old}")
    log.think("Each printed line is rounded, but the total adds the unrounded amounts.")
    log.create(
        "tests/test_totals.py",
        "def test_total_is_the_sum_of_printed_lines():\n"
        '    lines = [Line(net=Decimal("0.35"), tax_rate=Decimal("0.19"))] * 3\n'
        '    assert invoice_total(lines) == Decimal("1.26")\n',
    )
    log.run(
        "uv run pytest tests/test_totals.py -q",
        "F\nE   AssertionError: assert Decimal('1.25') == Decimal('1.26')\n1 failed in 0.21s",
        1,
    )
    log.edit("billing/totals.py", old, "    return sum(line.gross_in_cents() for line in lines)")
    log.run("uv run pytest -q", "212 passed in 6.48s")
    log.say(
        "The total was rounded once at the end, while each printed line is rounded by itself. "
        "`invoice_total` now adds the **rounded** lines, so the two always agree.\n\n"
        "| | Lines | Total |\n|---|---|---|\n| Before | 3 × 0.42 | 1.25 |\n| After | 3 × 0.42 | 1.26 |"
    )
    log.ask("commit that")
    log.run(
        'git add -A && git commit -m "Sum rounded lines in invoice totals"',
        "[main 4be91c2] Sum rounded lines in invoice totals\n 2 files changed",
    )
    log.say("Committed as `4be91c2`. Invoices that were already sent keep their old totals.")
    return log


def retry_advice(start: datetime) -> ClaudeCode:
    log = ClaudeCode("Retry policy for card payments", BILLING, start)
    log.ask("Should failed card payments be retried with exponential backoff or on a fixed schedule?")
    log.say(
        "Use both, for different failures: backoff for network errors, and a fixed schedule for declines.\n\n"
        "- **Timeouts and 5xx**: retry within seconds, with jitter and the same idempotency key.\n"
        "- **Insufficient funds**: retry on days 1, 3 and 7.\n"
        "- **Stolen or expired card**: never retry; ask for a new card."
    )
    log.ask("why does the jitter matter?")
    log.say(
        "Without jitter, all the requests that failed in one outage return at the same instant and cause "
        "the next one.\n\n```python\ndelay = random.uniform(0, min(60, 2**attempt))\n```"
    )
    return log


def memory_leak(start: datetime) -> Codex:
    log = Codex("Worker runs out of memory", THUMBNAILER, start)
    log.ask("The worker gets OOM-killed after a few hours in production. Can you find the leak?")
    log.run("rg -n 'mem::forget|Box::leak' src", exit_code=1)
    old = "    cache: HashMap<PathBuf, DecodedImage>,"
    log.run("rg -n 'HashMap<' src", f"src/worker.rs:19:{old}")
    log.say("The cache of decoded images never evicts anything. I'll give it a limit.")
    log.edit("src/worker.rs", old, "    cache: LruCache<PathBuf, DecodedImage>,")
    log.run(
        "cargo test",
        "error[E0412]: cannot find type `LruCache` in this scope\n  --> src/worker.rs:19:12\n"
        "error: could not compile `thumbnailer` (lib) due to 1 previous error",
        101,
    )
    log.edit("Cargo.toml", 'image = "0.25"', 'image = "0.25"\nlru = "0.12"')
    log.edit("src/worker.rs", "use std::collections::HashMap;", "use lru::LruCache;")
    log.run("cargo test", "test result: ok. 38 passed; 0 failed; finished in 2.91s")
    log.say(
        "The leak was an unbounded cache of decoded images in `src/worker.rs`. It is now an LRU cache, so "
        "memory levels off. All 38 tests pass; I have not run it under production load."
    )
    return log


def flaky_checkout(start: datetime) -> Codex:
    log = Codex("Flaky checkout test", STOREFRONT, start, "fix/flaky-checkout")
    log.ask("checkout.spec.ts fails about one run in five on CI. Make it reliable and push the branch.")
    test = "npx playwright test checkout --repeat-each 20"
    log.run(test, "TimeoutError: locator.click: Timeout 5000ms exceeded.\n  4 failed\n  16 passed (1.4m)", 1)
    log.edit(
        "e2e/checkout.spec.ts",
        "  await page.waitForTimeout(500);",
        '  await page.waitForResponse("**/api/shipping-rates");',
    )
    log.run(test, "  20 passed (58.2s)")
    subject = "Wait for shipping rates in the checkout test"
    log.run(f"git commit -am '{subject}'", f"[fix/flaky-checkout 91d07af] {subject}\n 1 file changed")
    log.run("git push", "fatal: The current branch fix/flaky-checkout has no upstream branch.", 128)
    log.run("git push -u origin HEAD", " * [new branch]      HEAD -> fix/flaky-checkout")
    log.say(
        "The test slept for 500 ms and then clicked Pay, which stays disabled until the shipping rates "
        "arrive. It now waits for that response, and passed 20 runs out of 20. The branch is pushed."
    )
    return log


def slow_invoices(start: datetime) -> ClaudeCode:
    log = ClaudeCode("Slow invoice list", BILLING, start, "perf/invoice-list")
    log.ask("The invoice list takes 4 seconds for big accounts. What does Postgres do with that query?")
    explain = "psql billing_dev -f scripts/explain_invoice_list.sql"
    log.run(explain, "Seq Scan on invoices\n  Rows Removed by Filter: 2318840\nExecution Time: 3912.4 ms")
    log.say("It scans all 2.3 million invoices, because no index covers `account_id` and `issued_at`.")
    log.ask("add the index")
    migration = "migrations/0042_invoice_list_index.sql"
    log.create(
        migration, "CREATE INDEX CONCURRENTLY invoice_list ON invoices (account_id, issued_at DESC);\n"
    )
    log.run("make migrate", "ERROR:  CREATE INDEX CONCURRENTLY cannot run inside a transaction block", 2)
    log.refused("dropdb billing_dev && createdb billing_dev")
    log.ask("No, don't drop my database. Run that one migration outside a transaction.")
    log.edit(migration, "CREATE INDEX", "-- migrate: no-transaction\nCREATE INDEX")
    log.run("make migrate", "Applied 0042_invoice_list_index (11.2 s)")
    log.run(explain, "Index Scan using invoice_list on invoices\nExecution Time: 2.7 ms")
    log.say(
        "The migration now runs outside a transaction, and the index is built. "
        "The query went from **3,912 ms to 2.7 ms**. Your data is untouched."
    )
    return log


def duplicate_webhooks(start: datetime) -> ClaudeCode:
    log = ClaudeCode("Duplicate receipts from webhooks", BILLING, start, "fix/webhooks")
    log.ask("Customers sometimes get two receipts for one payment. I suspect the webhook handler.")
    helper = log.subagent("Trace receipt senders", "Find each caller of send_receipt. Which can run twice?")
    helper.run("rg -n 'send_receipt\\(' billing", "billing/webhooks.py:57:    send_receipt(event.payment)")
    old = "def on_payment_succeeded(event):"
    helper.read("billing/webhooks.py", f"{old}\n    send_receipt(event.payment)")
    log.report(helper, "Only `on_payment_succeeded` sends receipts, and it never checks the event's id.")
    log.edit("billing/events.py", "class Event:", "class Event(Model):", found=False)
    log.edit("billing/webhooks.py", old, f"{old}\n    if not seen_events.add(event.id):\n        return")
    log.run("uv run pytest tests/test_webhooks.py -q", "17 passed in 1.02s")
    log.say(
        "You were right: the payment provider delivers a webhook again when our reply is slow, and each "
        "delivery sent a receipt. The handler is now idempotent: it skips event ids that it has seen."
    )
    log.slash("commit")
    subject = "Ignore repeated webhook deliveries"
    log.run(f'git commit -am "{subject}"', f"[fix/webhooks c3a58e0] {subject}\n 1 file changed")
    log.say("Committed as `c3a58e0` on `fix/webhooks`.")
    return log


def dark_mode(start: datetime) -> Codex:
    log = Codex("Dark mode for the shop", STOREFRONT, start, "feature/dark-mode")
    log.ask("Add a dark mode that follows the system setting. Leave the e-mail templates for later.")
    steps = ["Move colours into CSS variables", "Add the dark palette", "Check the contrast of sale badges"]
    log.plan(steps, done=0)
    log.edit("src/styles/base.css", "  background: #fff;", "  background: var(--surface);")
    log.edit(
        "src/styles/theme.css",
        ":root { --surface: #fff; }",
        ":root { --surface: #fff; }\n"
        "@media (prefers-color-scheme: dark) {\n  :root { --surface: #16181d; }\n}",
    )
    log.plan(steps, done=2)
    log.run("npm run test:a11y", "Error: .badge-sale has a contrast of 3.1:1, below 4.5:1\n1 of 24 failed", 1)
    log.say(
        "Dark mode now follows `prefers-color-scheme`. One accessibility check still fails: the red sale "
        "badge has too little contrast on the dark background.\n\n"
        "That red is the brand colour. May I use a lighter one in dark mode?"
    )
    return log


def upgrade_cut_off(start: datetime) -> ClaudeCode:
    log = ClaudeCode("Upgrade to React 19", STOREFRONT, start, "chore/react-19")
    log.ask("Upgrade us to React 19 and fix whatever breaks.")
    steps = ["Upgrade react and react-dom", "Replace findDOMNode in Carousel", "Run the end-to-end tests"]
    log.plan(steps, done=0)
    log.run(
        "npm install react@19 react-dom@19",
        'npm error ERESOLVE unable to resolve dependency tree\nnpm error peer react@"^18.0.0" from '
        "@testing-library/react@14.3.1",
        1,
    )
    log.run("npm install react@19 react-dom@19 @testing-library/react@16", "changed 6 packages in 9s")
    log.plan(steps, done=1)
    log.say("React 19 is installed. Next is the carousel, which still calls `findDOMNode`.")
    log.edit("src/components/Carousel.tsx", "findDOMNode(this.track)", "this.trackRef.current")
    log.run("npm run typecheck", output=None)
    return log


def review(start: datetime) -> ClaudeCode:
    log = ClaudeCode("Review of the refunds branch", BILLING, start, "feature/refunds")
    log.slash("review", "the refunds branch, above all for race conditions")
    log.run(
        "git diff main -- billing/refunds.py",
        "@@ -30,0 +31,3 @@ def refund(payment, amount):\n+    if amount <= payment.refundable():\n"
        "+        gateway.refund(payment.id, amount)\n+        payment.record_refund(amount)",
    )
    log.say(
        "## Review\n\nOne problem should block the merge: two refunds at once can both pass the "
        "`refundable()` check, and pay out more than was paid in.\n\n"
        "1. Lock the payment's row with `SELECT ... FOR UPDATE` before the check.\n"
        "2. Send an idempotency key to the gateway, so that a retry cannot refund twice."
    )
    return log


def arm64_build(start: datetime) -> ClaudeCode:
    log = ClaudeCode("Fix the arm64 build", THUMBNAILER, start, "fix/arm64")
    log.ask("The release build fails on arm64 since yesterday, but x86 is fine. Can you take a look?")
    build = "cargo build --release --target aarch64-unknown-linux-gnu"
    log.run(
        build,
        "   Compiling thumbnailer v0.9.2\nerror[E0308]: mismatched types\n  --> src/exif.rs:41:31\n   |\n"
        "41 |     let tag = CStr::from_ptr(buffer.as_ptr());\n"
        "   |               -------------- ^^^^^^^^^^^^^^^ expected `*const u8`, found `*const i8`\n\n"
        "error: could not compile `thumbnailer` (lib) due to 1 previous error",
        101,
    )
    log.think("C's char is unsigned on arm64 Linux and signed on x86, so a buffer of i8 only fits one.")
    log.edit("src/exif.rs", "let mut buffer = [0i8; 256];", "let mut buffer = [0 as c_char; 256];")
    log.edit("src/exif.rs", "use std::ffi::CStr;", "use std::ffi::{c_char, CStr};")
    log.run(build, "   Compiling thumbnailer v0.9.2\n    Finished `release` profile [optimized] in 41.07s")
    log.run("cargo test", "test result: ok. 41 passed; 0 failed; finished in 3.12s")
    log.say(
        "The arm64 build works again. C's `char` is signed on x86 but **unsigned on arm64** Linux, and the "
        "new EXIF reader assumed `i8`.\n\n"
        "```rust\nlet mut buffer = [0 as c_char; 256];\n```\n\n"
        "`c_char` is right on both, and all 41 tests pass."
    )
    log.ask("Add arm64 to CI so that we catch this earlier, then commit.")
    old = "        target: [x86_64-unknown-linux-gnu]"
    log.edit(".github/workflows/ci.yml", old, old.replace("]", ", aarch64-unknown-linux-gnu]"))
    subject = "Use c_char for EXIF buffers and build arm64 in CI"
    log.run(f'git commit -am "{subject}"', f"[fix/arm64 7f2d6b1] {subject}\n 2 files changed")
    log.say("CI now builds both targets on each pull request. Committed as `7f2d6b1`, not yet pushed.")
    return log
