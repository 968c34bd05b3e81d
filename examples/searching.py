"""Search by words, across sessions and within one, and recall by a question."""

from smithd import AgentHistory, Client

with Client.temporary() as smith:
    monday = AgentHistory("monday", client=smith)
    monday.log_turn("assistant", "Parsing the invoices with a regex lost the umlauts.", success=False)
    monday.log_turn("assistant", "Parsing the invoices with lxml works.", success=True)
    today = AgentHistory("today", client=smith)
    today.log_turn("user", "Now send the invoices by mail.")

    for title, hits in {
        "With a typo": today.search("invoces"),
        "What did not fail": today.search("parsing", success_only=True),
        "In this session": today.search("invoices", this_session=True),
    }.items():
        print(f"{title}:", *(f"  {hit.session}: {hit.snippet}" for hit in hits), "", sep="\n")

    print(today.recall("How did we parse the invoices?", limit=2).text)
